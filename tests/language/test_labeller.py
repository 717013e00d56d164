import csv
import textwrap
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.language.findings import CRITICAL_FINDINGS, FINDINGS, SCORED, label_of
from cxrcap.language.labeller import Mention, label_report
from cxrcap.language.text import (
    ABBREVIATIONS,
    display_words,
    expand_abbreviations,
    split_sections,
    split_sentences,
)
from train.data.studies import read_studies
from train.scoring.evaluate import labeller_agreement

from ..films import SHARED, needs_shared
from .sentence_sets import FOLDER, read_set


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
        ("Pulmonary oedema.", [Mention("edema")]),
        ("No degenerative changes.", [Mention("spine", "absent")]),
        ("A non-calcified nodule.", [Mention("nodule_or_mass")]),
        ("Effusion: small, left.", [Mention("effusion", "present", "small", "left")]),
        ("No comparison, pneumothorax.", [Mention("pneumothorax")]),
        ("No longer a tension pneumothorax.", [Mention("pneumothorax")]),
        ("History of pneumothorax, with recurrence today.", [Mention("pneumothorax")]),
        ("Lack of pneumothorax.", [Mention("pneumothorax", "absent")]),
        (
            "The pneumothorax has resolved, with a small residual effusion.",
            [Mention("pneumothorax", "absent"), Mention("effusion", "present", "small")],
        ),
        # Drafts use these wordings.
        ("there may be a left pleural effusion", [Mention("effusion", "uncertain", side="left")]),
        ("possible pneumothorax", [Mention("pneumothorax", "uncertain")]),
        ("no definite acute finding", []),
        ("the lungs are otherwise clear", []),
        ("there is no free air under the diaphragm", [Mention("pneumoperitoneum", "absent")]),
        ("there are no lines or tubes", [Mention("device", "absent")]),
        ("any lines and tubes are in the expected position", []),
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
        >= 0.93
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


def critical_in(text):
    labels = label_report(text)
    return [name for name in CRITICAL_FINDINGS if name in labels and labels[name].call != "absent"]


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.stem)
def test_critical_findings_are_told_from_mentions_of_them(path):
    reports = read_set(path)
    assert [text for text, name in reports if name and name not in critical_in(text)] == []
    needless = [text for text, name in reports if not name and critical_in(text)]
    assert len(needless) <= 1, needless


@needs_shared
def test_the_reports_that_were_once_misread():
    with (SHARED.parent / "cases" / "sentences.csv").open(newline="", encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            assert "".join(map(label_of, critical_in(row["text"]))) == row["critical"], row


STATEMENTS = ["large left pneumothorax", "there is a pneumothorax", "a pneumothorax is present"]
OTHER_NEWS = ["no effusion", "no edema or fracture", "the effusion has resolved", "heart normal"]
OTHER_NEWS += ["history of asthma", "tube removed", "a nodule is not seen", "effusion: none"]


@given(
    st.lists(st.sampled_from(OTHER_NEWS), max_size=3),
    st.sampled_from(STATEMENTS),
    st.lists(st.sampled_from(OTHER_NEWS), max_size=3),
    st.sampled_from([", ", "; ", ". ", "\n", " and ", " - ", " "]),
    st.sampled_from([str, str.upper, str.capitalize]),
)
@settings(max_examples=500)
def test_no_neighbour_hides_a_stated_pneumothorax(before, statement, after, separator, case):
    assert critical_in(case(separator.join([*before, statement, *after]))) == ["pneumothorax"]


@given(st.integers(50, 100), st.sampled_from(["\n", "\r\n"]), st.integers(0, 60))
def test_wrapping_a_paragraph_changes_no_label(width, newline, indent):
    text = (
        f"The heart is{' very' * (indent // 5)} large. There is no focal consolidation, pleural "
        "effusion or pneumothorax. The nodule that was described last year is no longer seen."
    )
    assert label_report(newline.join(textwrap.wrap(text, width))) == label_report(text)


@given(st.sampled_from(["No pneumothorax.", "Left PTX."]), st.data())
def test_invisible_characters_change_nothing(text, data):
    place = data.draw(st.integers(0, len(text)))
    unseen = data.draw(st.sampled_from("\xad\u200b\u200c\u200d\u200e\u2060\ufeff"))
    assert split_sentences(text[:place] + unseen + text[place:]) == split_sentences(text)


@pytest.mark.parametrize(
    "piece", ["no effusion, ", "tube in the ", "air ", "is ", "a", "no effusion\n", "? ", "hydro"]
)
def test_a_long_text_without_a_full_stop_is_read_promptly(piece):
    start = time.process_time()
    assert critical_in(f"Pneumothorax {piece * (20_000 // len(piece))} left pneumothorax")
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    ("place", "zone"),
    [
        ("left lower zone", "lower"),
        ("left lower lung", "lower"),
        ("right midlung", "middle"),
        ("right upper zone", "upper"),
        ("left lower lobe", "lower_lobe"),
        ("right middle and lower lobes", "middle_lobe"),
    ],
)
def test_a_third_of_a_lung_is_not_a_lobe(place, zone):
    assert label_report(f"Opacity in the {place}.")["opacity"].zone == zone
