"""The pinned model states a mass, suggests an opacity, and leaves a pneumothorax open."""

import re

from playwright.sync_api import expect

from cxrcap.language.claims import claims_in
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED
from cxrcap.store.studies import open_study

from ..pinned import NEVER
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
    text_has(page, "pacit|irspace|onsolid|nfiltrat", IMPRESSION)
    expect(page.locator('[data-suggestion="opacity"]')).to_have_count(0)
    page.keyboard.press("Control+z")
    expect(page.locator(FINDINGS)).to_have_value(drafted)
    expect(page.locator('[data-suggestion="opacity"]')).to_be_visible()
    page.keyboard.press("Alt+x")
    expect(page.locator('[data-suggestion="opacity"]')).to_have_count(0)
    expect(page.locator(FINDINGS)).not_to_have_value(drafted)
    assert "opacity" in claims_in(page.input_value(FINDINGS)).denied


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


def test_a_normal_film_signs_whole_in_two_chords(new_study, read, store, engine, monkeypatch):
    for level in ("present_from", "suggested_from"):
        monkeypatch.setattr(engine.model.settings, level, dict.fromkeys(SCORED, NEVER))
    page = read(uid := new_study(ViewPosition="PA"))
    page.wait_for_selector('#checks [data-level="note"]')
    page.keyboard.press("Alt+o")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#toast")).to_contain_text("Signed")
    findings = open_study(store, uid).sections["findings"]
    assert claims_in(findings).denied >= {"cardiomegaly", *ACUTE_FINDINGS}
    assert "mediastin" in findings and "bone" in findings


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
    page.route("**/rewrite", lambda route: held.append(route), times=1)
    page.click(FINDINGS)
    page.keyboard.press("Control+End")
    with page.expect_request("**/rewrite"):
        page.keyboard.press("Alt+a")
    page.keyboard.type(" Mine.")
    held[0].continue_()
    text_has(page, r"(opacit|airspace|consolid|infiltrat).*Mine\.$")


def test_a_change_of_finding_takes_one_request(new_study, read):
    page, sent = read(new_study()), []
    page.on("request", lambda request: sent.append(request.url.rpartition("/")[2]))
    page.click(FINDINGS)
    page.keyboard.press("Alt+a")
    text_has(page, r"opacit|airspace|consolid|infiltrat")
    assert [name for name in sent if name in ("rewrite", "follow")] == ["rewrite"]
