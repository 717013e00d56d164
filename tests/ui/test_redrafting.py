import httpx
from playwright.sync_api import expect

from cxrcap.store.studies import open_study

from .driver import wait_for_study
from .test_editing import FINDINGS, saved


def test_a_draft_on_request_for_a_child_and_in_place_of_an_earlier_models(
    new_study, read, store, engine, app
):
    page = read(new_study(PatientAge="004Y"))
    expect(page.locator("#alerts")).to_contain_text("No draft. This looks like a child's film")
    page.keyboard.press("Shift+N")
    expect(page.locator(FINDINGS)).not_to_have_value("")
    expect(page.locator("#alerts")).to_contain_text("learned almost wholly from adults")

    # The earlier model did not take this one for a child's.
    page.goto(f"{app.url}#{(uid := new_study(model='earlier', PatientAge='004Y'))}")
    wait_for_study(page, uid)
    page.fill(FINDINGS, "My own words.")
    page.get_by_role("button", name="Redraft").click()
    page.get_by_role("button", name="Draft anyway").click()
    expect(page.locator("#toast")).to_contain_text("beside your text")
    page.fill(FINDINGS, f"{page.input_value(FINDINGS)} And more.")
    saved(page)
    study = open_study(store, uid)
    assert study.sections["findings"] == "My own words. And more."
    assert study.draft.model == engine.version
    page.click("#show-history")
    expect(page.locator("dialog h2", has_text="Draft by model")).to_have_count(2)

    route = f"{app.url}api/v1/studies/{new_study(PatientAge='004Y')}/draft"
    refusal, reply = (httpx.post(route + x, trust_env=False) for x in ("", "?children=true"))
    assert (refusal.status_code, refusal.json()["is_child"]) == (400, True)
    assert reply.json()["draft"].keys() >= {"findings", "ctr", "ctr_magnified"}
