import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrcap.language.findings import FINDINGS, SCORED
from cxrcap.language.labeller import Mention, label_report
from cxrcap.language.text import (
    ABBREVIATIONS,
    display_words,
    expand_abbreviations,
    split_sections,
    split_sentences,
)
from train.evaluate import labeller_agreement
from train.studies import read_studies

from ..films import SHARED, needs_shared


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tiny lt PTX.", [Mention("pneumothorax", "present", "small", "left")]),
        ("The heart is not enlarged.", [Mention("cardiomegaly", "absent")]),
        ("The effusion has resolved.", [Mention("effusion", "absent")]),
        ("No change in the effusion.", [Mention("effusion")]),
        ("Pneumonia cannot be excluded.", [Mention("opacity", "uncertain")]),
        (
            "Possible RUL nodule.",
            [Mention("nodule_or_mass", "uncertain", None, "right", "upper_lobe")],
        ),
        ("Free of edema or effusion.", [Mention("edema", "absent"), Mention("effusion", "absent")]),
        ("No edema but some scarring.", [Mention("edema", "absent"), Mention("scarring")]),
        (
            "Left effusion and right atelectasis.",
            [Mention("effusion", side="left"), Mention("atelectasis", side="right")],
        ),
        ("Evaluate for pneumonia.", []),
        ("Pericardial effusion.", []),
    ],
)
def test_labels(text, expected):
    assert set(label_report(text).values()) == set(expected)


@pytest.mark.parametrize("name", sorted(FINDINGS.keys() - {"calcinosis"}))
def test_every_finding_is_recognised_by_its_own_label(name):
    assert label_report(FINDINGS[name].label)[name].call == "present"


@needs_shared
def test_the_labeller_agrees_with_mesh_codes():
    studies = read_studies(SHARED / "openi" / "studies.csv")
    assert (
        labeller_agreement([s for s in studies if s.split == "val" and s.concepts is not None])
        >= 0.9
    )


def test_abbreviations():
    assert len(ABBREVIATIONS) >= 150
    assert expand_abbreviations("s/p CABG; the tips w/o COPD") == (
        "status post coronary artery bypass graft; the tips without "
        "chronic obstructive pulmonary disease"
    )


def test_sections_and_sentences():
    report = "HISTORY: cough\r\nFindings: A 1.5 cm\n nodule. IMPRESSION:\n1. Nodule. 2. No PTX."
    sections = split_sections(report)
    assert sections["indication"] == "cough"
    assert split_sentences(sections["findings"]) == ["a 1.5 cm nodule"]
    assert split_sentences(sections["impression"]) == ["nodule", "no pneumothorax"]


def test_words_are_printed_with_capitals_and_punctuation():
    assert display_words("a opacity, left") == [
        (0, "An", ""),
        (1, "opacity", ","),
        (3, "left", "."),
    ]


PHRASES = [finding.label for finding in SCORED.values()]


@given(
    st.lists(st.sampled_from(PHRASES), min_size=1, unique=True), st.sampled_from([" ", "  ", "\t"])
)
def test_a_denial_covers_its_whole_list_however_it_is_typed(phrases, space):
    text = f"No {', '.join(phrases)}.".upper().replace(" ", space)
    labels = label_report(text)
    assert len(labels) == len(phrases)
    assert {mention.call for mention in labels.values()} == {"absent"}


@given(st.text(), st.text())
def test_any_text_can_be_labelled(before, after):
    assert label_report(f"{before}\nCardiomegaly.\n{after}")["cardiomegaly"].call == "present"
