"""RG1's draft states masses, suggests an opacity, and leaves a pneumothorax open."""

import re

from playwright.sync_api import expect

from cxrcap.store.studies import open_study
from train.data.studies import read_studies

from ..films import SHARED, needs_shared
from ..store.helpers import add, draft_all
from .conftest import in_both_browsers

FINDINGS, IMPRESSION = "#edit-findings", "#edit-impression"


def text_has(page, words, field=FINDINGS):
    expect(page.locator(field)).to_have_value(re.compile(words))


@in_both_browsers
def test_a_suggestion_has_a_map_and_one_key_writes_it_in_or_dismisses_it(new_study, read):
    page = read(new_study())
    drafted = page.input_value(FINDINGS)
    assert not re.search("opacity|consolidation|pneumothorax|bon[ey]|mediastin", drafted)
    for item in ('[data-suggestion="opacity"]', '[data-open="pneumothorax"]'):
        page.locator(f"{item} button").first.hover()
        expect(page.locator("#main-viewer .caption")).to_contain_text(item.split('"')[1])
    page.click(FINDINGS)
    page.keyboard.press("Alt+a")
    text_has(page, "airspace opacity", IMPRESSION)
    expect(page.locator('[data-suggestion="opacity"]')).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator(FINDINGS)).to_have_value(drafted)
    expect(page.locator('[data-suggestion="opacity"]')).to_be_visible()
    page.keyboard.press("Alt+x")
    text_has(page, "no focal consolidation")


@in_both_browsers
def test_one_key_closes_the_open_items_but_never_an_acute_suggestion(new_study, read, store):
    page = read(uid := new_study())
    page.keyboard.press("Control+Enter")
    expect(page.locator("dialog")).to_contain_text("says nothing of: pneumothorax")
    page.get_by_role("button", name="Back to the report").click()
    page.keyboard.press("Alt+o")
    text_has(page, "no pneumothorax.*no acute bone")
    expect(page.locator("#toast")).to_contain_text("airspace opacity")
    assert "clear" not in page.input_value(FINDINGS)
    for chord in ("Alt+x", "Alt+o"):
        page.keyboard.press(chord)
    text_has(page, "lungs are otherwise clear")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("Signed")
    signed = open_study(store, uid)
    assert (signed.suggestions, signed.open_items) == ([], [])


@needs_shared
def test_a_normal_film_signs_whole_in_two_chords(read, store, engine):
    films = (s.frontal for s in read_studies(SHARED / "openi" / "studies.csv") if s.split == "val")
    film = next(f for f in films if f and engine.draft(f).impression.startswith("No acute"))
    uid = add(store, film.read_bytes(), "normal.jpg").study
    draft_all(store, engine)
    page = read(uid)
    page.wait_for_selector('#checks [data-level="note"]')
    page.keyboard.press("Alt+o")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("Signed")
    findings = open_study(store, uid).sections["findings"]
    for part in ("heart", "mediastin", "lungs are clear", "effusion", "pneumothorax", "bone"):
        assert part in findings


def test_an_edited_sentence_that_a_call_contradicts_is_marked_and_asked_about(new_study, read):
    page = read(new_study())
    page.fill(FINDINGS, "The heart is normal. Several masses, the largest 4 cm.")
    page.click('[data-finding="nodule_or_mass"]')
    page.keyboard.press("x")
    expect(page.locator(".marks u").first).to_have_text("Several")
    assert "the largest 4 cm" in page.input_value(FINDINGS)
    page.keyboard.press("Control+Enter")
    expect(page.locator("dialog")).to_contain_text("is rejected, but the report states it")


def test_typing_during_a_rewrite_is_kept(new_study, read):
    page, held = read(new_study()), []
    page.route("**/follow", lambda route: held.append(route), times=1)
    page.click(FINDINGS)
    page.keyboard.press("Control+End")
    with page.expect_request("**/follow"):
        page.keyboard.press("Alt+a")
    page.keyboard.type(" Mine.")
    held[0].continue_()
    text_has(page, r"opacity.*Mine\.$")
