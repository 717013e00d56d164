"""The app under a Space's environment variables, and nothing else to tell it to be a demo."""

import re
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import httpx
import pytest
from playwright.sync_api import expect

from ..films import patient_film
from ..peers import eventually
from ..pinned import pinned_model
from ..store.helpers import contents_of
from .driver import App, enter, upload

SPACE = {"SYSTEM": "spaces", "SPACE_ID": "someone/cxrcap", "SPACE_HOST": "someone-cxrcap.hf.space"}


class Scheduler(BaseHTTPRequestHandler):
    """ZeroGPU's, which hears that the Space has started and then has no GPU to lend."""

    def do_POST(self):
        path, _, query = self.path.partition("?")
        self.server.asked.append((path, *parse_qs(query).get("token", ())))
        self.send_response(200 if path == "/startup-report" else 503)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    (folder / "tmp").mkdir()
    (folder / "cgroup").write_text("0::/space\n")
    with HTTPServer(("127.0.0.1", 0), Scheduler) as scheduler:
        scheduler.asked = []
        threading.Thread(target=scheduler.serve_forever, daemon=True).start()
        variables = SPACE | {
            "GRADIO_SERVER_NAME": "127.0.0.1",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": f"http://127.0.0.1:{scheduler.server_port}",
            "ZEROGPU_OFFLOAD_DIR": str(folder / "offload"),
            "ZEROGPU_PROC_SELF_CGROUP_PATH": str(folder / "cgroup"),
            "CXRCAP_MODEL": str(pinned_model()),
            "TMPDIR": str(folder / "tmp"),
        }
        with App(folder / "home", **variables) as app:
            app.asked = scheduler.asked
            yield app
        scheduler.shutdown()
    assert "Traceback" not in app.log.read_text()


def test_two_browsers_cannot_see_each_others_films(space, new_page):
    first, second = (enter(new_page(), space.url) for _ in range(2))
    expect(first.locator("#demo-banner")).to_contain_text("do not upload patient data")
    tags = {"StudyInstanceUID": "1.2.3456", "InstitutionName": "Saint Elsewhere"}
    films = {f"Patient001-{x}.dcm": patient_film(1, ViewPosition=x, **tags) for x in ("PA", "LL")}
    upload(first, **films)
    expect(first.locator("#edit-impression")).not_to_be_empty()
    expect(first.locator("#studies b")).to_have_text(["Study 1"])
    stored = b"".join(filter(None, contents_of(space.home.parent).values()))
    for identifier in ("Patient001", "ID001", "19500102", "20260301", *tags.values()):
        assert identifier.encode() not in stored
    assert b"Study 1" in stored and not space.home.exists()

    uid = first.get_attribute("#cxrcap", "data-study")
    film = first.get_attribute("#main-viewer", "data-film")
    expect(
        enter(second, f"{space.url}#{uid}").get_by_text("Drop chest X-rays here")
    ).to_be_visible()
    status = (
        "path => fetch(path, {headers: {'X-Visitor': localStorage.visitor}}).then(r => r.status)"
    )
    for path in (f"/page/studies/{uid}", f"/page/films/{film}", f"/api/v1/studies/{uid}/pdf"):
        assert [page.evaluate(status, path) for page in (first, second)] == [200, 404]
    upload(second, **films)
    expect(second.locator("#toast")).to_have_text("2 added.")

    enter(first, space.url).wait_for_selector("#checks li", state="attached")
    first.keyboard.press("Control+Enter")
    first.get_by_role("button", name="Confirm and sign").click()
    expect(first.locator("#toast")).to_have_text("Signed: Study 1")
    expect(second.locator("#studies .status")).to_have_text(["Drafted"])


def test_it_answers_its_own_host_and_only_the_hub_may_frame_it(space):
    host = {
        "Host": SPACE["SPACE_HOST"],
        "Sec-Fetch-Site": "cross-site",
        "X-Forwarded-Proto": "https",
    }
    page = httpx.get(space.url, headers=host, trust_env=False)
    assert f'"root":"https://{SPACE["SPACE_HOST"]}"' in page.text
    assert page.headers["content-security-policy"].endswith("ancestors https://huggingface.co")
    upload = httpx.post(f"{space.url}gradio_api/upload", files={"files": b"x"}, trust_env=False)
    assert upload.status_code == 403


def test_the_weights_are_placed_at_the_start_and_each_visitor_asks_on_their_own_quota(
    space, new_page
):
    assert space.asked[0] == ("/startup-report",)
    assert re.search(r"ZeroGPU tensors packing: 100%", space.log.read_text())
    for name in ("ann", "bo"):  # that the first was refused does not stop the second from asking
        token = f"{name}.e30.signature"  # as the Hub's proxy adds it
        page = new_page()
        page.route("**/queue/join*", partial(add_token, token))
        before = len(space.asked)
        upload(enter(page, space.url), **{"a.dcm": patient_film(2)})
        expect(page.locator("#edit-impression")).not_to_be_empty()
        assert space.asked[before:] == [("/schedule", token)]


def add_token(token, route):
    route.continue_(headers=route.request.headers | {"x-ip-token": token})


def test_without_an_event_the_cpu_drafts(space):
    before, visitor = len(space.asked), {"X-Visitor": "a" * 32}
    with httpx.Client(base_url=space.url, headers=visitor, trust_env=False, timeout=60) as client:
        (arrival,) = client.post("/api/v1/studies", content=patient_film(3)).json()
        assert arrival["report"]["status"] == "drafted"
        (arrival,) = client.post("/page/films", content=patient_film(4)).json()
        eventually(lambda: client.get(f"/page/studies/{arrival['study']}").json()["draft"])
    assert space.asked[before:] == []
