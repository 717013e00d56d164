"""A signature covers exactly what the reader saw, once."""

import re

import pytest
from playwright.sync_api import expect

from cxrcap.store.erasure import erase
from cxrcap.store.reports import history
from cxrcap.store.studies import open_study

from ..store.helpers import sign
from .conftest import in_both_browsers
from .driver import enter, wait_for_study

FINDINGS, IMPRESSION, TOAST = "#edit-findings", "#edit-impression", "#toast"


@pytest.fixture
def ready(new_study, read):
    """A page whose report signs with no question."""

    def make():
        page = read(uid := new_study())
        for chord in ("Alt+x", "Alt+o"):
            page.keyboard.press(chord)
        expect(page.locator(FINDINGS)).to_have_value(re.compile("otherwise clear"))
        expect(page.locator("#save-state")).to_contain_text("Saved")
        return page, uid

    return make


def drop_reply(route):
    route.fetch()
    route.abort()


def kinds(store, uid):
    return [one.kind for one in history(store, uid).revisions if one.kind != "edit"]


@in_both_browsers
def test_a_second_press_does_not_sign_the_next_study(ready, new_study):
    new_study()
    page, uid = ready()
    signatures = []
    page.on("request", lambda sent: sent.url.endswith("/sign") and signatures.append(sent.url))
    page.evaluate(
        """uid => new MutationObserver((_, watcher) => {
            if (document.querySelector("#cxrcap").dataset.study === uid) return;
            watcher.disconnect();
            setTimeout(() => document.querySelector("#sign").click(), 350);
        }).observe(document.querySelector("#cxrcap"), { attributes: true })""",
        uid,
    )
    page.keyboard.press("Control+Enter")
    expect(page.locator(TOAST)).to_contain_text("This is the next study")
    expect(page.locator("dialog")).to_have_count(0)
    assert len(signatures) == 1


def test_the_search_box_signs_nothing_and_a_trailing_macro_is_shown_first(ready, store):
    page, uid = ready()
    page.fill("#search", "nobody at all")
    page.press("#search", "Control+Enter")
    page.fill(IMPRESSION, f"{page.input_value(IMPRESSION)} .normal-free-air")
    page.press(IMPRESSION, "Control+Enter")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile(r"under the diaphragm\.$"))
    expect(page.locator(TOAST)).to_contain_text("Not signed")
    assert kinds(store, uid) == []


def test_text_typed_while_signing_becomes_an_unsigned_addendum(ready, store):
    (page, uid), held = ready(), []
    page.route("**/sign", lambda route: held.append(route))
    page.click(IMPRESSION)
    page.keyboard.press("Control+End")
    with page.expect_request("**/sign"):
        page.keyboard.press("Control+Enter")
    page.keyboard.type(" Call the ward.")
    held[0].continue_()
    expect(page.locator("#addendum")).to_have_value("Call the ward.")
    assert page.get_attribute("#cxrcap", "data-study") == uid
    assert page.input_value(IMPRESSION) == open_study(store, uid).sections["impression"]


def test_a_signature_whose_reply_is_lost_is_made_once_and_is_no_conflict(ready, store):
    page, uid = ready()
    page.route("**/sign", drop_reply, times=1)
    page.route(f"**/studies/{uid}", lambda route: route.abort())
    page.keyboard.press("Control+Enter")
    expect(page.locator(TOAST)).to_contain_text("will not be signed twice")
    page.keyboard.press("Control+Enter")
    expect(page.locator(TOAST)).to_contain_text("Signed:")
    assert kinds(store, uid) == ["signature"]


def test_an_addendum_whose_reply_is_lost_is_made_once(new_study, read, store):
    sign(store, uid := new_study())
    page = read(uid)
    page.route("**/addendum", drop_reply, times=1)
    page.route(f"**/studies/{uid}", lambda route: route.abort())
    page.fill("#addendum", "Once.")
    page.click("#sign")
    expect(page.locator(TOAST)).to_contain_text("cannot be reached")
    page.click("#sign")
    expect(page.locator("#addendum")).to_be_empty()
    assert kinds(store, uid) == ["signature", "addendum"]


def test_take_theirs_during_a_network_drop_takes_theirs(new_study, read, store):
    one, two = read(uid := new_study()), read(uid)
    one.fill(FINDINGS, "Theirs.")
    expect(one.locator("#save-state")).to_contain_text("Saved")
    two.fill(FINDINGS, "Mine.")
    two.get_by_role("button", name="Compare").click()
    two.route("**/save", lambda route: route.abort(), times=1)
    two.get_by_role("button", name="Take theirs").click()
    expect(two.locator(FINDINGS)).to_have_value("Theirs.")
    expect(two.locator("#save-state")).to_contain_text("Saved")
    texts = [one.sections["findings"] for one in history(store, uid).revisions]
    assert texts == ["Theirs.", "Mine.", "Theirs."]


def test_a_second_tab_copies_only_what_it_shows_and_locks_on_a_signature(new_study, read, store):
    one, two = read(uid := new_study()), read(uid)
    one.fill(FINDINGS, "Changed there.")
    expect(one.locator("#save-state")).to_contain_text("Saved")
    two.click("#copy")
    expect(two.locator(TOAST)).to_contain_text("changed elsewhere")
    expect(two.locator(FINDINGS)).to_have_value("Changed there.")
    sign(store, uid, findings="As signed.")
    expect(two.locator(FINDINGS)).not_to_be_editable()
    expect(two.locator(FINDINGS)).to_have_value("As signed.")


def test_the_critical_flag_stays_and_the_time_told_is_checked_and_local(new_study, read, store):
    uid = new_study()
    new_study()
    page = read(uid, timezone_id="Asia/Tokyo", locale="en-GB")
    page.click("#flag-critical")
    page.locator('#studies [aria-current="false"]').first.click()
    expect(page.locator("#flag-critical")).to_have_attribute("aria-pressed", "false")
    page.evaluate("uid => location.hash = uid", uid)
    wait_for_study(page, uid)
    page.keyboard.press("Control+Enter")
    page.get_by_label("Who was told").fill("Ward doctor")
    page.get_by_label("When").fill("2131-01-01T10:00")
    assert "future" in page.get_by_label("When").evaluate("field => field.validationMessage")
    page.get_by_label("When").fill("2026-03-02T10:00")
    page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator(TOAST)).to_contain_text("Signed")
    assert open_study(store, uid).revisions[0].communication.when == "2026-03-02 01:00 UTC"
    page.wait_for_selector(f'#cxrcap:not([data-study="{uid}"])')
    page.evaluate("uid => location.hash = uid", uid)
    wait_for_study(page, uid)
    page.click("#show-history")
    expect(page.locator("dialog")).to_contain_text("Told: Ward doctor. When: 2 Mar 2026, 10:00")


def test_not_critical_is_an_answer_and_is_recorded(new_study, read, store):
    page = read(uid := new_study())
    page.fill(IMPRESSION, "Tiny chronic pneumothorax.")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Not critical").click()
    expect(page.locator(TOAST)).to_contain_text("Signed")
    (signature,) = open_study(store, uid).revisions
    assert (signature.not_critical, signature.communication) == (["pneumothorax"], None)


def test_a_dead_link_shows_no_other_patient(new_study, read, store, app):
    page, gone = read(new_study()), new_study()
    erase(store, [gone], "admin")
    page.evaluate("uid => location.hash = uid", gone)
    expect(page.locator("#missing")).to_contain_text("not here")
    for link in (gone, "nonsense"):
        enter(page, f"{app.url}#{link}")
        expect(page.locator("#missing")).to_contain_text("not here")
        expect(page.locator("#reporting")).to_be_hidden()


def test_a_late_prior_and_lateral_change_what_the_page_filled_in(new_study, read):
    study = {"number": 720, "StudyInstanceUID": "1.720"}
    page = read(new_study(**study))
    page.fill('[data-section="indication"]', "Cough.")
    expect(page.locator("#save-state")).to_contain_text("Saved")
    new_study(720, StudyDate="20240101")
    new_study(**study, ViewPosition="LL")
    expect(page.locator('[data-section="comparison"]')).to_have_value("")
    expect(page.locator('[data-section="technique"]')).to_have_value(re.compile("and lateral"))
