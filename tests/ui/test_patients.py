from playwright.sync_api import expect

from cxrcap.store import audit

from ..films import patient_film
from ..store.helpers import add, sign
from ..store.test_patients import PIXELS
from .driver import wait_for_study


def test_a_reader_links_studies_and_chooses_the_prior(new_study, read, store):
    outside = new_study(710, PatientID="OUT710", StudyDate="20250506", StudyTime="0930")
    renamed = new_study(
        710, PatientID="X710", PatientName="<u>Maiden</u>^Name", StudyDate="20200101"
    )
    page = read(uid := new_study(710))
    expect(page.locator("[data-section=comparison]")).to_have_value("")
    page.keyboard.press("p")
    expect(page.locator("#side-viewer[data-film] mark")).to_have_text("Possible prior")

    page.get_by_role("button", name="Patient · 1 in doubt").click()
    expect(page.locator(f'[data-other="{outside}"]')).to_contain_text("The ID differs.")
    page.get_by_role("button", name="Same patient").click()
    expect(page.locator("#related")).to_contain_text("Prior 2025-05-06 09:30")
    expect(page.locator("#beside")).to_be_hidden()
    page.fill("dialog input", "x710")
    row = page.locator(f'[data-other="{renamed}"]')
    row.get_by_role("button", name="Same patient").click()
    row.get_by_role("button", name="Use as prior").click()
    expect(page.locator("#related")).to_contain_text("Prior 2020-01-01")
    assert page.locator("#cxrcap u").count() == 0
    page.locator(f'[data-other="{outside}"]').get_by_role("button", name="View").click()
    expect(page.locator("#side-viewer[data-film] mark")).to_have_text("Same patient")
    assert [one.action for one in audit.events(store, uid)][-3:] == ["link", "link", "prior"]


def test_the_tools_act_on_the_pane_that_was_clicked(new_study, read):
    new_study(711, StudyDate="20250101")
    page = read(new_study(711))
    page.keyboard.press("p")
    page.hover("#side-viewer[data-film] .port")
    page.click("#invert")
    expect(page.locator("#main-viewer.active .readout")).to_contain_text("Inverted")
    page.click("#side-viewer .port")
    page.hover("#main-viewer .port")
    page.keyboard.press("i")
    expect(page.locator("#side-viewer.active .readout")).to_contain_text("Inverted")
    page.click("#reset")
    expect(page.locator("#side-viewer .readout")).not_to_contain_text("Inverted")
    expect(page.locator("#main-viewer .readout")).to_contain_text("Inverted")


def test_a_signed_study_is_found_returns_and_is_marked_as_seen(new_study, read, store):
    uids = {"StudyInstanceUID": "1.712", "SOPInstanceUID": "1.712.1"}
    sign(store, uid := new_study(712, PatientID="71042", **uids))
    page = read(other := new_study(713, PatientID="887104255"))
    page.fill("#search", "7104")
    page.press("#search", "Enter")
    expect(page.locator("#toast")).to_contain_text("No study has exactly that number")
    wait_for_study(page, other)
    page.fill("#search", "71042")
    page.press("#search", "Enter")
    wait_for_study(page, uid)

    status = page.locator(f'#studies [data-study="{uid}"] .status')
    new_study(712, PatientID="71042", StudyInstanceUID="1.712", ViewPosition="LL")
    expect(status).to_have_text("New film")
    page.get_by_role("button", name="New film: mark as seen").click()
    expect(status).to_have_text("Signed")

    new_study(712, PatientID="71042", AccessionNumber="NEW712", **uids)
    expect(page.locator("#main-viewer .identity")).to_contain_text("Accession NEW712")
    page.get_by_role("button", name="Details corrected: review").click()
    expect(page.locator("dialog")).to_contain_text("accession from blank to NEW712")
    page.get_by_role("button", name="Mark as seen").click()
    expect(status).to_have_text("Signed")


def test_a_new_list_starts_at_its_top(new_study, read, store):
    for number in range(720, 732):
        add(store, patient_film(number, stored=PIXELS, AccessionNumber="SCROLL"))
    page = read(new_study(), 1366, 600)
    page.eval_on_selector("#studies", "list => list.scrollTop = 150")
    page.fill("#search", "scroll")
    expect(page.locator("#total")).to_have_text("12 studies")
    assert page.eval_on_selector("#studies", "x => [x.scrollTop, x.scrollHeight > 600]") == [
        0,
        True,
    ]
