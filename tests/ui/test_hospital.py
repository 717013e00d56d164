"""The app between a real Orthanc and a real browser."""

import json
from io import BytesIO

import psutil
import pytest
from playwright.sync_api import expect
from pydicom import dcmread

from ..films import patient_film
from ..peers import Orthanc, eventually, free_port, needs
from ..pinned import pinned_model
from ..service.test_discs import write_disc
from ..store.helpers import sign
from .driver import App, enter, wait_for_study


@pytest.fixture
def hospital(tmp_path):
    orthanc = Orthanc(tmp_path / "orthanc", port := free_port())
    (tmp_path / "inbox").mkdir()
    app = App(
        tmp_path / "home",
        CXRCAP_MODEL=str(pinned_model()),
        CXRCAP_DICOM_LISTEN=str(port),
        CXRCAP_DICOM_SENDERS="ORTHANC@127.0.0.1",
        CXRCAP_PACS=f"ORTHANC@127.0.0.1:{orthanc.dicom_port}",
        CXRCAP_PACS_GETS="sr,dicom-pdf,overlay",
        CXRCAP_WATCH=str(tmp_path / "inbox"),
    )
    try:
        orthanc.start()
        yield app.start(), orthanc
        app.kill()
    finally:
        orthanc.stop()


def sign_in_the_page(page):
    page.wait_for_selector("#checks li", state="attached")
    page.click("#sign")
    page.wait_for_selector('dialog, #cxrcap[data-state="idle"]')
    if page.locator("dialog").count():
        page.get_by_role("button", name="Confirm and sign").click()
    expect(page.locator("#toast")).to_contain_text("Signed")


@needs("Orthanc", "cc")
def test_a_study_comes_from_orthanc_and_its_report_goes_back(hospital, new_page, tmp_path):
    app, orthanc = hospital
    film = patient_film(1, PatientName="Иванов^Иван", AccessionNumber="A77")
    study = orthanc.ask("/instances", film)["ParentStudy"]

    def push():
        assert orthanc.ask("/modalities/cxrcap/store", study.encode())["FailedInstancesCount"] == 0

    def held(modality):
        instances = orthanc.ask(f"/studies/{study}/instances")
        files = [dcmread(BytesIO(orthanc.fetch(f"/instances/{x['ID']}/file"))) for x in instances]
        return sorted((x for x in files if x.Modality == modality), key=lambda x: x.InstanceNumber)

    orthanc.fetch("/modalities/cxrcap/echo", b"{}")
    push()
    page = enter(new_page(), app.url)
    wait_for_study(page, uid := page.get_attribute("#cxrcap", "data-study"))
    expect(page.locator("#studies .status")).to_have_text("Drafted")
    expect(page.locator("#edit-impression")).not_to_be_empty()
    impression = page.input_value("#edit-impression")

    # Signed while the PACS is down.
    orthanc.stop()
    sign_in_the_page(page)
    enter(page, f"{app.url}#{uid}")
    expect(page.locator("#delivery")).to_contain_text("retrying. The PACS at")
    expect(page.locator("#show-connections")).to_contain_text("3 not sent")
    (tmp_path / "inbox" / "<i>notes.txt").write_text("not a film")
    expect(page.locator("#show-connections")).to_contain_text("1 not imported")
    page.click("#show-connections")
    expect(page.locator("#connections")).to_contain_text("Иванов, Иван · DICOM SR")
    expect(page.locator("#connections")).to_contain_text("<i>notes.txtThis is not a DICOM")
    page.get_by_role("button", name="Clear this list").click()
    expect(page.locator("#connections")).not_to_contain_text("notes.txt")
    page.keyboard.press("Escape")

    orthanc.start()
    expect(page.locator("#delivery")).to_contain_text("Stored in the PACS", timeout=120_000)
    (report,) = held("SR")
    assert impression in [x.value for x in report.iterall() if x.keyword == "TextValue"]
    assert (report.PatientName, report.VerificationFlag) == ("Иванов^Иван", "VERIFIED")
    assert len(held("DOC")) == 1 <= len(held("OT"))

    page.fill("#addendum", "On review, a rib fracture.")
    page.click("#sign")
    eventually(lambda: len(held("DOC")) == 2)
    assert report.SOPInstanceUID in str(held("SR")[1].PredecessorDocumentsSequence[0])

    # Sending everything again, both ways, adds nothing on either side.
    before = orthanc.ask("/statistics")
    with page.expect_response("**/send"):
        page.get_by_role("button", name="Send again").click()
    eventually(lambda: not page.request.get(f"{app.url}api/v1/status").json()["waiting"])
    push()
    assert (orthanc.ask("/statistics"), before["CountStudies"]) == (before, 1)
    record = page.request.get(f"{app.url}api/v1/studies/{uid}").json()
    assert len(record["films"]) == 1
    assert all(one["state"] == "sent" and one["attempts"] > 1 for one in record["deliveries"])

    sockets = psutil.Process(app.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
    assert not any(word in app.log.read_text() for word in ("Иван", "ID001", "A77", "Traceback"))


def test_exports_from_the_page(new_study, read, store):
    sign(store, uid := new_study())
    page = read(uid)
    for part in ("#show-connections", "#delivery"):
        expect(page.locator(part)).to_be_hidden()
    page.click("#export")
    with page.expect_download() as download:
        page.get_by_role("button", name="FHIR").click()
    assert download.value.suggested_filename == f"report-{uid[:8]}.fhir.json"
    assert json.loads(download.value.path().read_bytes())["status"] == "final"


def test_a_patient_disc_chosen_as_a_folder(app, clean_page, tmp_path):
    page = enter(clean_page(), app.url)
    page.set_input_files("#folder-input", write_disc(tmp_path / "cd"))
    expect(page.locator("#toast")).to_contain_text("2 added, 3 on the disc skipped")
