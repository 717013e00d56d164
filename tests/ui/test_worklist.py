from http.client import HTTPConnection

import psutil
import pytest
from playwright.sync_api import expect

from cxrcap.imaging.limits import MAX_ZIP_BYTES
from ui.routes.examples import example_films

from ..films import patient_film, zipped
from .driver import enter, upload, wait_for_study


def test_a_mixed_upload_keeps_going(app, clean_page):
    page = enter(clean_page(), app.url)
    ct, film = (
        patient_film(801, Modality="CT", AccessionNumber="MIXED"),
        patient_film(802, AccessionNumber="MIXED"),
    )
    upload(page, **{"a.dcm": ct, "b.txt": b"notes", "c.zip": zipped(d=film, e=film)})
    expect(page.locator("dialog")).to_contain_text(
        "2 added, 1 already here.b.txtThis is not a DICOM"
    )
    page.keyboard.press("Escape")
    page.fill("#search", "mixed")
    expect(page.locator("#studies .status")).to_have_text(["Drafted", "No draft"])
    expect(page.locator("#studies b")).to_have_text(["Test, Patient802", "Test, Patient801"])

    page.select_option("#filter", "no_draft")
    expect(page.locator("#total")).to_have_text("1 study")
    page.click("#studies button")
    expect(page.locator("#alerts")).to_contain_text("No draft. This is a CT.")
    expect(page.locator("#main-viewer .film")).to_be_visible()
    expect(page.locator("#edit-findings")).to_be_empty()
    expect(page.locator("#edit-findings")).to_be_editable()


def test_a_chosen_folder_a_dropped_folder_and_a_dropped_file(app, clean_page, tmp_path):
    for number, folder in ((811, "chosen"), (812, "dropped")):
        (tmp_path / folder / "inner").mkdir(parents=True)
        (tmp_path / folder / "inner" / "film").write_bytes(patient_film(number))
        (tmp_path / folder / ".DS_Store").write_text("clutter")
    (tmp_path / "film").write_bytes(patient_film(813))
    page = enter(clean_page(), app.url)
    page.fill("#search", "id81")
    page.set_input_files("#folder-input", tmp_path / "chosen")
    data = {
        "items": [],
        "files": [str(tmp_path / "dropped"), str(tmp_path / "film")],
        "dragOperationsMask": 1,
    }
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 300, "data": data})
    expect(page.locator("#total")).to_have_text("3 studies")
    expect(page.locator("dialog")).to_have_count(0)


def test_keys_move_through_the_list(new_study, read):
    first, second = (new_study(AccessionNumber="KEYS") for _ in range(2))
    page = read(second)
    page.keyboard.press("/")
    page.keyboard.type("keys\n")
    wait_for_study(page, first)
    page.keyboard.press("j")
    wait_for_study(page, second)
    page.keyboard.press("f")
    page.keyboard.press("Alt+ArrowUp")
    expect(page.locator("#cxrcap")).to_have_attribute("data-study", first)


def test_markup_stays_text(new_study, read):
    markup = "<u>underlined</u> ${1+1} {{value}}"
    page = read(new_study(PatientName=markup))
    page.fill("#edit-findings", markup)
    expect(page.locator("#main-viewer .identity b")).to_have_text(markup)
    expect(page.locator(".marks").first).to_contain_text(markup)
    assert page.locator("#cxrcap u").count() == 0


def status_of(app, method, path, headers=None):
    connection = HTTPConnection("127.0.0.1", app.port)
    connection.request(method, path, headers=headers or {})
    return connection.getresponse().status


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_sites_are_refused(app, headers):
    assert status_of(app, "GET", "/page/setup") == 200
    assert status_of(app, "GET", "/page/setup", headers) == 403


def test_the_server_is_private_and_limited(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
    assert status_of(app, "GET", f"/gradio_api/file={app.home}/cxrcap.sqlite") == 403
    assert status_of(app, "GET", "/monitoring") == 403
    assert status_of(app, "POST", "/page/macros", {"Content-Length": str(2**21)}) == 400
    too_long = {"X-File-Name": "big", "Content-Length": str(MAX_ZIP_BYTES + 1)}
    assert status_of(app, "POST", "/page/films", too_long) == 400


def test_analytics_and_run_history_are_off(app, clean_page):
    config = enter(clean_page(), app.url).evaluate("window.gradio_config")
    assert (config["analytics_enabled"], config["run_history"]) == (False, False)


def test_an_operators_folder_replaces_the_example(tmp_path):
    (tmp_path / "ours.dcm").write_bytes(patient_film(1))
    assert example_films(tmp_path) == [str(tmp_path / "ours.dcm")]


def test_an_upload_says_how_many_films_got_no_draft(app, clean_page):
    page = enter(clean_page(), app.url)
    upload(page, **{f"{n}.dcm": patient_film(8800 + n, Modality="CT") for n in range(2)})
    expect(page.locator("#toast")).to_contain_text("2 added. No draft for 2. This is a CT")
