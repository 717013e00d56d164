from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.drafting.priority import priority_of
from cxrcap.language.claims import claims_in
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED
from cxrcap.language.labeller import Mention, label_report
from train.concepts.levels import RULE_OUT_SENSITIVITY, LabelledCase, choose_levels

from ..test_engine import assert_faithful

LEVELS = ("ruled out", "open", "suggested", "hedged", "sure")


def draft_at(engine, reading, **levels):
    """The draft of a film whose findings have these levels, and are otherwise ruled out."""
    own, reading = engine.model.settings, replace(reading)
    engine.write(reading)
    for name in SCORED:
        engine._analyses[reading].probabilities.update(
            {
                name: {
                    "ruled out": 0.0,
                    "open": own.ruled_out_below[name],
                    "suggested": own.suggested_from[name],
                    "hedged": own.present_from[name],
                    "sure": 0.9,
                }[levels.get(name, "ruled out")],
                "abnormal": 1.0,
            }
        )
    return engine.write(reading)


@settings(max_examples=40)
@given(st.dictionaries(st.sampled_from(list(SCORED)), st.sampled_from(LEVELS)))
def test_the_text_says_just_what_each_level_allows(engine, chest_draft, levels):
    draft = draft_at(engine, chest_draft.reading, **levels)
    assert_faithful(draft)
    said, claims = label_report(draft.findings), claims_in(f"{draft.findings} {draft.impression}")
    calls = {concept.name: concept.call for concept in draft.concepts}
    for name in SCORED:
        level = levels.get(name, "ruled out")
        assert (
            calls[name]
            == ("absent", "absent", "uncertain", "present", "present")[LEVELS.index(level)]
        )
        assert (name in draft.unchecked) == (level == "open")
        assert (name in claims.findings) == (level in ("hedged", "sure"))
        if name in claims.findings:
            assert said[name].call == ("present" if level == "sure" else "uncertain")
        if name in ("cardiomegaly", "opacity", "effusion", "pneumothorax"):
            assert (name in claims_in(draft.findings).denied) == (level == "ruled out")


@pytest.mark.parametrize("name", ACUTE_FINDINGS)
def test_no_acute_finding_needs_everything_acute_ruled_out(engine, chest_draft, name):
    assert draft_at(engine, chest_draft.reading, spine="open").impression.startswith("No acute")
    doubtful = draft_at(engine, chest_draft.reading, **{name: "open"})
    assert doubtful.impression == "No definite acute finding."
    overruled = engine.write(doubtful.reading, [Mention(name, "absent")])
    assert overruled.impression.startswith("No acute")
    assert overruled.unchecked == []


def test_the_worklist_puts_critical_before_acute_and_the_likelier_first(engine, chest_draft):
    films = [
        {"pneumothorax": "sure"},
        {"pneumothorax": "suggested", "effusion": "sure"},
        {"effusion": "sure"},
        {"opacity": "suggested"},
        {"pneumothorax": "open"},
        {"cardiomegaly": "sure"},
    ]
    order = [priority_of(draft_at(engine, chest_draft.reading, **levels)) for levels in films]
    assert order == sorted(set(order), reverse=True)


def films_with(name, probabilities, labels):
    return [
        LabelledCase(dict.fromkeys(SCORED, p), {name: label})
        for p, label in zip(probabilities, labels, strict=True)
    ]


def test_few_real_cases_lie_under_the_rule_out_level():
    random = np.random.default_rng(0)
    probabilities = random.beta(0.4, 4, 4000)
    labels = random.random(4000) < probabilities
    levels = choose_levels(films_with("effusion", probabilities, labels))
    for name in ("effusion", "pneumothorax"):  # the second has no labels, so goes by expectation
        denied = probabilities[labels] < levels.ruled_out_below[name]
        assert denied.mean() == pytest.approx(1 - RULE_OUT_SENSITIVITY, abs=0.025)
        assert (
            levels.ruled_out_below[name] < levels.suggested_from[name] < levels.present_from[name]
        )


def test_one_obvious_case_does_not_loosen_the_rule_out_level():
    probabilities = np.linspace(0.001, 0.9, 100)
    none, one = (films_with("edema", probabilities, probabilities > top) for top in (1, 0.899))
    assert choose_levels(none) == choose_levels(one)


def test_a_model_that_cannot_tell_films_apart_rules_none_out():
    levels = choose_levels(films_with("effusion", [0.08258] * 30, [1] + [0] * 29))
    assert levels.ruled_out_below["effusion"] <= 0.08258
