import re

import pytest
from playwright.sync_api import expect

from cxrcap.store.reports import history
from cxrcap.store.studies import open_study

from ..store.helpers import sign
from .conftest import in_both_browsers
from .driver import wait_for_study

FINDINGS, IMPRESSION, STATE = "#edit-findings", "#edit-impression", "#save-state"


def saved(page):
    expect(page.locator(STATE)).to_contain_text("Saved")


def go_to(page, store, uid):
    page.fill("#search", open_study(store, uid).patient_id)
    page.click(f'#studies [data-study="{uid}"]')
    wait_for_study(page, uid)


def test_the_word_diff_is_live(new_study, read):
    page = read(new_study())
    first, rest = page.input_value(FINDINGS).split(" ", 1)
    page.fill(FINDINGS, f"{rest} Extra")
    expect(page.locator(".word.removed")).to_have_text([first])
    expect(page.locator(".marks ins")).to_have_text(["Extra"])


@in_both_browsers
def test_changing_a_finding_rewrites_the_draft_and_keeps_the_readers_words(new_study, read):
    page = read(new_study())
    page.fill(FINDINGS, page.input_value(FINDINGS) + "\nMy own 2.5 cm remark")
    page.click('[data-finding="pneumothorax"]')
    page.keyboard.press("a")
    page.keyboard.press("Shift+L")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile("left pneumothorax", re.I))
    text = page.input_value(FINDINGS)
    assert text.count("pneumothora") == 1
    assert "My own 2.5 cm remark" in text

    saved(page)
    page.reload()
    expect(page.locator('[data-finding="pneumothorax"]')).to_contain_text("left✓ present")
    page.click('[data-finding="pneumothorax"]')
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(IMPRESSION)).not_to_have_value(re.compile("pneumothorax"))
    assert "My own 2.5 cm remark" in page.input_value(FINDINGS)


def test_a_rewrite_does_not_bring_back_a_denial_that_the_reader_removed(new_study, read):
    page = read(new_study())
    assert "effusion" in page.input_value(FINDINGS)
    page.fill(FINDINGS, "All my own.")
    for finding, key in (("pneumothorax", "x"), ("edema", "a")):
        page.click(f'[data-finding="{finding}"]')
        page.keyboard.press(key)
    expect(page.locator(FINDINGS)).to_have_value(re.compile("edema"))
    assert "effusion" in page.inner_text('[data-draft="findings"]')
    assert "effusion" not in page.input_value(FINDINGS)


def test_text_typed_offline_survives_a_reload(new_study, read, store):
    page = read(uid := new_study())
    page.route("**/save", lambda route: route.abort())
    page.fill(FINDINGS, "Typed offline.")
    expect(page.locator(STATE)).to_contain_text("Not saved")
    page.reload()
    expect(page.locator(FINDINGS)).to_have_value("Typed offline.")
    page.unroute("**/save")
    saved(page)
    assert open_study(store, uid).sections["findings"] == "Typed offline."
    assert "Typed" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_a_lost_reply_is_not_a_conflict(new_study, read, store):
    page = read(uid := new_study())
    page.route("**/save", lambda route: (route.fetch(), route.abort()), times=1)
    page.fill(FINDINGS, "One.")
    expect(page.locator(STATE)).to_contain_text("Not saved")
    page.fill(FINDINGS, "One. Two.")
    saved(page)
    assert open_study(store, uid).sections["findings"] == "One. Two."


def test_late_replies_and_undo_never_cross_studies(new_study, read, store):
    first, second = new_study(), new_study()
    page, held = read(first), []
    page.route(re.compile("/(save|rewrite)$"), lambda route: held.append(route))
    page.fill(IMPRESSION, "Only for the first.")
    page.click('[data-finding="pneumothorax"]')
    page.keyboard.press("a")
    go_to(page, store, second)
    expect(page.locator("#main-viewer .heat")).to_be_hidden()
    page.unroute_all()
    page.click(IMPRESSION)
    page.keyboard.press("Control+z")
    go_to(page, store, first)
    expect(page.locator(IMPRESSION)).to_have_value(re.compile(r"neumothorax.*Only for the first"))
    saved(page)
    assert len(held) == 2
    assert history(store, second).revisions == []


@pytest.mark.parametrize(
    ("choice", "outcome"), [("Keep mine", "Second."), ("Take theirs", "First.")]
)
def test_two_readers_get_a_conflict_and_lose_nothing(new_study, read, store, choice, outcome):
    uid = new_study()
    one, two = read(uid), read(uid)
    one.fill(FINDINGS, "First.")
    saved(one)
    two.fill(FINDINGS, "Second.")
    expect(two.locator(STATE)).to_contain_text("Conflict")
    assert open_study(store, uid).sections["findings"] == "First."
    two.get_by_role("button", name="Compare").click()
    two.get_by_role("button", name=choice).click()
    expect(two.locator(FINDINGS)).to_have_value(outcome)
    saved(two)
    texts = [revision.sections["findings"] for revision in history(store, uid).revisions]
    assert (set(texts), texts[-1]) == ({"First.", "Second."}, outcome)


def test_text_for_a_report_that_was_signed_meanwhile_can_become_an_addendum(new_study, read, store):
    page = read(uid := new_study())
    page.route("**/save", lambda route: route.abort())
    page.fill(FINDINGS, "Too late.")
    sign(store, uid)
    page.unroute_all()
    page.get_by_role("button", name="Compare").click()
    page.get_by_role("button", name="Move mine to an addendum").click()
    expect(page.locator("#addendum")).to_have_value("Too late.")


@in_both_browsers
def test_macros_the_normal_template_and_help(new_study, read):
    page = read(new_study())
    page.click("#show-macros")
    page.get_by_label("Name", exact=True).fill("wires")
    page.get_by_label("Text", exact=True).fill("Sternal wires are intact.")
    page.get_by_role("button", name="Save macro").click()
    expect(page.locator("dialog code").last).to_have_text(".wires")
    page.get_by_label("Name", exact=True).fill(".Wires")
    page.get_by_label("Text", exact=True).fill("Something else.")
    page.get_by_role("button", name="Save macro").click()
    expect(page.get_by_role("button", name="Replace it")).to_be_visible()
    page.reload()
    page.click(FINDINGS)
    page.keyboard.press("Control+End")
    page.keyboard.type(" .wires ")
    page.keyboard.press("Alt+n")
    expect(page.locator(FINDINGS)).to_have_value(
        re.compile(r"^The heart size.*abnormality\. Sternal wires are intact\.$")
    )
    expect(page.locator(IMPRESSION)).to_have_value("No acute cardiopulmonary abnormality.")
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_contain_text("Sign and next")


@pytest.mark.parametrize("section", ["indication", "findings"])
def test_a_late_draft_fills_an_empty_report_and_never_replaces_text(new_study, read, section):
    study = {"number": 700, "StudyInstanceUID": f"1.700.{len(section)}"}
    page = read(new_study(**study, ViewPosition="LL"))
    page.fill(f'[data-section="{section}"]', "Typed first.")
    saved(page)
    new_study(**study)
    expect(page.locator(".word").first).to_be_visible()
    expect(page.locator(f'[data-section="{section}"]')).to_have_value("Typed first.")
    assert bool(page.input_value(IMPRESSION)) == (section == "indication")


def test_the_text_follows_zone_and_degree_and_a_recommendation_waits_for_its_key(new_study, read):
    page = read(new_study())
    page.click('[data-finding="nodule_or_mass"]')
    for key in ("x", "Shift+R", "z", "d", "d"):
        page.keyboard.press(key)
    for section in (FINDINGS, IMPRESSION):
        stated = re.compile(r"(?=[^.]*large)(?=[^.]*right)(?=[^.]*upper)[^.]*(nodule|mass)", re.I)
        expect(page.locator(section)).to_have_value(stated)
    page.get_by_label("Zone").select_option("lower_lobe")
    expect(page.locator(FINDINGS)).to_have_value(re.compile("right lower lobe", re.I))
    expect(page.locator("#recommendations li").first).to_contain_text("Chest CT")
    assert "CT" not in page.input_value(IMPRESSION)
    page.keyboard.press("Alt+u")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile(r"Chest CT is recommended.*\.$"))
    page.keyboard.press("Control+z")
    expect(page.locator(IMPRESSION)).not_to_have_value(re.compile("CT"))
