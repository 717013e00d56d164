import re
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.language.checks import DraftCalls
from cxrcap.language.claims import COMPARISON, denied_findings
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention, affirmed_findings
from train.scoring.keys import keys_to_type

NORMAL = "Heart size is normal. Both lungs are clear. No effusion or pneumothorax."
CAVITY = "thick-walled 3.2 cm cavity in the left upper lobe, suspicious for tuberculosis."


def test_the_impression_puts_the_acute_first_and_keeps_what_it_does_not_know(engine):
    findings = (
        f"The heart is mildly enlarged. There is a {CAVITY} A small right pneumothorax is seen. "
        "No effusion. Degenerative changes of the spine."
    )
    assert engine.impression(findings) == (
        f"Small right pneumothorax. {CAVITY.capitalize()} Mild cardiomegaly."
    )


def test_nothing_acute_is_concluded_only_as_far_as_the_findings_go(engine):
    assert re.fullmatch(r"(?:No|Negative for) .*(?:acute|active)[^.]*\.", engine.impression(NORMAL))
    assert engine.impression("Heart enlarged. Lungs clear.").startswith("Cardiomegaly. N")
    assert engine.impression("Heart size is normal.") == "No definite acute finding."
    assert engine.impression("The left lung is clear.") == "No definite acute finding."
    assert engine.impression("Left lung hyperlucent. No opacity.") == "Left lung hyperlucent."
    assert "active" not in engine.impression("Diffuse pulmonary fibrosis. No consolidation.")
    assert engine.impression(" \n") == ""


def test_only_the_heart_and_lungs_are_cleared_beside_a_finding_elsewhere(engine):
    broken = engine.impression("Lungs clear. Acute fracture of the left clavicle.")
    assert re.fullmatch(r"Acute fracture of the left clavicle\. .*cardiopulmonary[^.]*\.", broken)
    for said in ("Gas in the soft tissues.", "Destroyed rib at the left apex.", "Bulky hila."):
        assert engine.impression(f"Lungs clear. {said}") == said


def test_findings_longer_than_gpt_can_read_lose_nothing(engine):
    findings = f"{NORMAL} " * 40 + f"There is a {CAVITY} The heart is "
    assert CAVITY.capitalize() in engine.impression(findings)
    assert engine.complete(findings)
    assert engine.complete("Lungs clear." + "\n" * 50_000 + "No pneumot").startswith("horax")


@pytest.mark.parametrize(
    ("typed", "offer"),
    [
        ("No pneumot", "horax"),
        ("No pleural", " effusion"),
        ("NO PNEUMOT", "HORAX"),
        ("Lungs clear.\nImpression: No acute cardiop", "ulmonary"),
    ],
)
def test_an_offer_goes_on_from_any_character(engine, typed, offer):
    assert engine.complete(typed).startswith(offer)


def test_offers_save_most_of_the_keys_of_a_usual_report(engine):
    assert keys_to_type(NORMAL, engine.complete) < 0.4 * len(NORMAL)


def test_the_calls_steer_the_offer(engine):
    for side in ("left", "right"):
        calls = DraftCalls(present=[Mention("effusion", severity="small", side=side)])
        assert engine.complete("There is a small ", calls).startswith(side)


@pytest.mark.parametrize(
    "calls",
    [
        DraftCalls(present=[Mention("effusion"), Mention("cardiomegaly")], suggested=["opacity"]),
        DraftCalls(changes=[Mention("opacity")], unchecked=["effusion", "cardiomegaly"]),
    ],
)
def test_no_offer_denies_what_is_not_ruled_out(engine, calls):
    for sentence in (*NORMAL.split(". "), "The lungs are otherwise clear", "No acute disease"):
        for typed in list(accumulate(sentence, initial=""))[::2]:
            whole = (typed + engine.complete(typed, calls)).replace("otherwise ", "")
            added = denied_findings(whole) - denied_findings(typed.replace("otherwise ", ""))
            assert not added & {"effusion", "cardiomegaly", "opacity"}, whole


def test_a_sentence_that_the_reader_has_not_begun_states_nothing_new(engine):
    for typed in ("The heart is not significantly enl", "Heart size is normal. Lungs clear. "):
        assert not affirmed_findings(typed + engine.complete(typed))
    assert engine.complete("Atherosclerotic calcifications of the a").startswith("ort")


def test_a_readers_call_or_text_outranks_the_models(engine, chest_draft):
    calls = DraftCalls(unchecked=list(SCORED), changes=[Mention("pneumothorax", "absent")])
    assert engine.complete("No pneumot", calls).startswith("horax")
    assert engine.complete("Large left pneumothorax. No pneumot") == ""
    assert "clear" not in engine.complete("The lungs are ", chest_draft)


@pytest.mark.parametrize(
    "typed",
    ["A nodule measuring ", "A nodule of 5 ", "Cardiomegaly is unch", "Stab", "Since the ", "No "],
)
def test_no_offer_measures_or_compares(engine, typed):
    offer = engine.complete(typed)
    assert not re.search(r"\d|\b[cm]m\b|xxxx", offer, re.IGNORECASE)
    assert not COMPARISON.search((typed.split(" ")[-1] + offer).lower())


def test_one_readers_text_changes_nothing_for_another(engine):
    texts = ["There is a ", "Seen with Dr Quib", "The heart is ", "The heart is mildly enlarged. "]
    alone = [(engine.complete(text), engine.impression(text)) for text in texts]
    for typed in ("Seen with Dr Quibble today. ", "There is a zygomycosis. ", "The heart is odd. "):
        engine.complete(typed * 3)
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(
            lambda text: (engine.complete(text), engine.impression(text)), texts * 2
        )
    assert list(together) == alone * 2
    assert "ble" not in alone[1][0]


@settings(max_examples=15)
@given(st.text(max_size=30))
def test_any_text_gets_an_answer(engine, text):
    assert isinstance(engine.complete(text) + engine.impression(text), str)
