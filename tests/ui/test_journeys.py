import psutil
import pytest
from playwright.sync_api import expect

from cxrcap.imaging.read import decode_film
from cxrcap.store import accounts
from cxrcap.store.database import Store
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from ..films import CHEST, patient_film
from .driver import enter, log_in, upload, wait_for_study

HEAT = "#main-viewer .heat"
HEAT_PIXELS = "canvas => canvas.toDataURL()"


def look_and_edit(page, draft):
    expect(page.locator("#edit-findings")).to_have_value(draft.findings)
    expect(page.locator('[data-draft="impression"]')).to_have_text(draft.impression)

    page.click('[data-finding="opacity"]')
    expect(page.locator("#main-viewer .caption")).to_contain_text("Grad-CAM: airspace opacity")
    expect(page.locator(HEAT)).to_be_visible()
    grad_cam = page.eval_on_selector(HEAT, HEAT_PIXELS)
    page.locator('.word[data-source="gpt"]').first.hover()
    expect(page.locator("#main-viewer .caption")).to_contain_text("computed afterwards")
    assert page.eval_on_selector(HEAT, HEAT_PIXELS) != grad_cam

    page.fill("#edit-impression", "Several large lung masses.")
    expect(page.locator("#save-state")).to_contain_text("Saved")


@pytest.mark.parametrize("browser", ["firefox"], indirect=True)
def test_upload_draft_overlays_edit(app, clean_page, engine):
    page, film = enter(clean_page(), app.url), patient_film(4100)
    upload(page, film=film)
    page.fill("#search", "ID4100")
    page.locator("#studies button", has_text="Patient4100").click()
    look_and_edit(page, engine.draft(decode_film(film)))


def test_upload_draft_overlays_edit_restart(own_app, new_page, engine):
    page = enter(new_page(), own_app.url)
    expect(page.get_by_text("Drop chest X-rays here")).to_be_visible()
    expect(page.get_by_text("not a medical device")).to_be_visible()
    page.set_input_files("#file-input", CHEST)
    look_and_edit(page, draft := engine.draft(CHEST))
    own_app.kill()
    own_app.start()

    page = enter(new_page(), own_app.url)
    expect(page.locator("#edit-impression")).to_have_value("Several large lung masses.")
    expect(page.locator('[data-draft="findings"]')).to_have_text(draft.findings)

    page.route("**/save", lambda route: route.abort())
    page.fill("#edit-impression", "Typed as the first account is added.")
    accounts.add(Store(own_app.home), "Ann", "admin", "a password", "test")
    page.get_by_role("button", name="Log in").click()
    page.wait_for_url("**/login*")
    page.unroute("**/save")
    log_in(page, "Ann", "a password")
    expect(page.locator("#save-state")).to_contain_text("Saved")
    expect(page.locator("#edit-impression")).to_have_value("Typed as the first account is added.")


@pytest.mark.slow
def test_the_example_then_a_hundred_studies_from_the_keyboard(own_app, new_page):
    page = enter(new_page(), own_app.url)
    page.click("#try-example")
    expect(page.locator(".word").first).to_be_visible()
    upload(page, **{f"{number}.dcm": patient_film(number) for number in range(99)})
    expect(page.locator("#progress")).to_be_visible()
    expect(page.locator("#total")).to_have_text("100 studies", timeout=120_000)
    expect(page.locator("#progress")).to_be_hidden(timeout=400_000)

    expect(page.locator("#page")).to_have_text("1 / 2")
    page.click("#page-on")
    expect(page.locator("#page")).to_have_text("2 / 2")
    page.click("#page-back")
    expect(page.locator("#page")).to_have_text("1 / 2")

    server, memory, typed = psutil.Process(own_app.process.pid), [], {}
    for number in range(100):
        uid = page.get_attribute("#cxrcap", "data-study")
        wait_for_study(page, uid)
        page.wait_for_selector('#checks [data-level="note"]')
        page.keyboard.press("Alt+x")
        page.keyboard.press("Alt+o")
        expect(page.locator("#open-items")).to_be_hidden()
        page.keyboard.press("e")
        page.keyboard.press("Control+End")
        typed[uid] = f" Read {number}."
        page.keyboard.insert_text(typed[uid])
        page.keyboard.press("Control+Enter")
        page.wait_for_selector(f'#cxrcap:not([data-study="{uid}"])')
        memory.append(server.memory_info().rss)

    expect(page.get_by_text("No study open")).to_be_visible()
    store = Store(own_app.home)
    assert {study.uid for study in all_studies(store, "signed")} == typed.keys()
    for uid, text in typed.items():
        study = open_study(store, uid)
        assert study.sections["impression"] == study.draft.impression + text
    assert max(memory[20:]) - memory[20] < 30 * 2**20
