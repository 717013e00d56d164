import re

import httpx
from playwright.sync_api import expect

from cxrcap.store.reports import history

from ..peers import eventually
from .conftest import in_both_browsers
from .test_editing import FINDINGS, IMPRESSION, saved

OFFER = ".offer"


def hold_offers(page):
    """Returns what answers the oldest request, and gives the text that it asked about."""
    held = []
    page.route("**/complete", lambda route: held.append(route))

    def answer(completion):
        eventually(lambda: page.wait_for_timeout(1) or held)
        (route := held.pop(0)).fulfill(json={"completion": completion})
        return route.request.post_data_json["text"]

    return answer


@in_both_browsers
def test_the_model_completes_a_word_and_concludes_from_the_readers_findings(new_study, read):
    page = read(new_study())
    drafted = page.input_value(IMPRESSION)
    page.fill(FINDINGS, "There is a small left pleural eff")
    expect(page.locator(OFFER)).to_have_text(re.compile("^usion"))
    page.keyboard.press("ArrowRight")
    expect(page.locator(FINDINGS)).to_have_value(re.compile(r"pleural effusion\.?$"))
    page.keyboard.press("Alt+i")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile("left pleural effusion", re.I))
    page.keyboard.press("Control+z")
    expect(page.locator(IMPRESSION)).to_have_value(drafted)
    page.fill(IMPRESSION, "Chest CT is recommended for further evaluation.")
    page.keyboard.press("Alt+i")
    expect(page.locator(IMPRESSION)).to_have_value(re.compile(r"effusion.*Chest CT", re.S))


def test_an_offer_is_never_stale_stored_or_in_the_way(new_study, read, store):
    page = read(uid := new_study())
    answer, offer = hold_offers(page), page.locator(OFFER)
    page.fill(FINDINGS, "The h")
    page.keyboard.type("ilum is")
    saved(page)  # while a request is unanswered
    assert answer("eart is normal.") == "The h"
    expect(offer).to_have_count(0)
    assert answer(" not enlarged today.") == "The hilum is"
    page.keyboard.type(" n")
    expect(offer).to_have_text("ot enlarged today.")
    page.keyboard.press("ArrowRight")
    saved(page)
    assert not any("enlarged" in str(one.sections) for one in history(store, uid).revisions)
    page.keyboard.press("Tab")
    expect(page.locator(FINDINGS)).to_have_value("The hilum is not enlarged today.")
    answer("")
    answer(" More.")
    expect(offer).to_have_text(" More.")

    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "に", "selectionStart": 1, "selectionEnd": 1})
    expect(offer).to_have_count(0)
    keyboard.send("Input.insertText", {"text": "日"})
    assert answer(" Next.").endswith("today.日")
    expect(offer).to_have_text(" Next.")
    page.keyboard.press("ArrowLeft")
    expect(offer).to_have_count(0)

    page.keyboard.press("Home")
    page.keyboard.type(" ")
    page.keyboard.press("Home")
    page.keyboard.type("No")
    answer("")
    answer(" mass. And more.")
    expect(page.locator(".offer.below")).to_have_text(" mass.Tab")
    page.keyboard.press("Alt+g")
    expect(offer).to_have_count(0)
    page.reload()
    expect(page.locator("#toggle-offers")).to_have_attribute("aria-pressed", "false")


def test_the_api_writes_within_its_limits_and_logs_no_text(app, new_study):
    with httpx.Client(base_url=f"{app.url}api/v1", trust_env=False) as api:
        text = "Patient001 has a large right pneumothorax."
        reply = api.post("/impression", json={"findings": text}).json()
        assert "right pneumothorax" in reply["impression"].lower()
        for study in (None, new_study()):
            reply = api.post("/complete", json={"text": "Small left pleural eff", "study": study})
            assert reply.json()["completion"].startswith("usion")
        assert api.post("/complete", json={"text": text, "study": "none"}).status_code == 404
        assert "empty" in api.post("/impression", json={"findings": " "}).json()["error"]
        assert "Divide" in api.post("/impression", json={"findings": "mass, " * 99}).json()["error"]
        for path, key in (("/complete", "text"), ("/impression", "findings")):
            assert "5,000 characters" in api.post(path, json={key: "a" * 5001}).json()["error"]
            odd = f'{{"{key}": "Patient001 \\ud800 \\u0000 <report> th"}}'
            assert api.post(
                path, content=odd, headers={"Content-Type": "application/json"}
            ).is_success
