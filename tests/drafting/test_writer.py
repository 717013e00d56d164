import re

import pytest

from cxrcap.draft import peak_of
from cxrcap.drafting.calls import called_kind
from cxrcap.drafting.writer import DecodingCache
from cxrcap.language.concepts import Detail
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention, affirmed_findings, label_report

from ..test_engine import assert_faithful


@pytest.fixture
def write(engine, chest_draft):
    """With everything else ruled out."""
    absent = [Mention(name, "absent") for name in SCORED]
    return lambda *stated: engine.write(chest_draft.reading, [*absent, *stated])


def test_the_most_pressing_comes_first_and_shares_its_sentence(write):
    opacity = Mention("opacity", side="right", zone="lower")
    effusion = Mention("effusion", "uncertain", "small", "right")
    draft = write(Mention("spine"), Mention("cardiomegaly", severity="mild"), effusion, opacity)
    assert_faithful(draft, ["effusion"])
    for text in (draft.findings, draft.impression):
        first = label_report(text.split(". ")[0])
        assert first == {"opacity": opacity, "effusion": effusion}
    assert "spine" not in affirmed_findings(draft.impression)
    assert "fixed" not in {word.source for word in draft.words}
    assert all(peak_of(word.attention)[0] < 0.5 for word in draft.words if word.text == "right")


def test_nothing_acute_is_said_beside_a_chronic_finding(write):
    assert re.fullmatch(
        r"Cardiomegaly\. No acute [a-z ]+\.", write(Mention("cardiomegaly")).impression
    )
    assert re.fullmatch(
        r"No acute [a-z ]+\.", write(Mention("aorta"), Mention("device")).impression
    )


@pytest.mark.parametrize(
    ("kind", "named"), [("catheter", "catheter"), ("clips", "clips"), (None, "medical device")]
)
def test_a_device_is_named_by_its_kind(engine, chest_draft, kind, named):
    inputs = engine._analyses[chest_draft.reading].cache.inputs
    first, *_ = engine._writer.write(
        DecodingCache(inputs), [Mention("device")], {"device": kind}, []
    )
    assert named in first.text
    assert first.source == "sat"


def test_a_kind_is_called_only_where_it_stands_out():
    catheter, clips = (
        Detail("device", c) for c in ("catheters_indwelling", "surgical_instruments")
    )
    assert called_kind({catheter: 0.6, clips: 0.05}, "device") == "catheter"
    assert called_kind({catheter: 0.3, clips: 0.25}, "device") is None
    assert called_kind({catheter: 0.6}, "device") is None
