"""Two processes on one PostgreSQL store, one of them over HTTPS, with accounts."""

import re
import ssl
from contextlib import closing

import gradio as gr
import httpx
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from cxrcap.settings import Node, Settings
from cxrcap.store import accounts, audit, logins, outbox
from cxrcap.store.database import Store
from cxrcap.store.queue import waiting
from cxrcap.store.studies import open_study
from ui.routes import page as page_routes
from ui.routes import public

from ..films import patient_film
from ..peers import eventually, run
from ..pinned import pinned_model
from ..store.helpers import add, sign, sql
from .driver import App, enter, log_in, upload, wait_for_study

PASSWORD = "correct horse"
ANN, BO = "Ann <i>Müller</i>", "Bo"


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgresql):
    folder, database = tmp_path_factory.mktemp("site"), postgresql.new_database()
    certificate, key = folder / "certificate", folder / "key"
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-nodes", *subject, "-out", certificate, "-keyout", key)
    model = ("--model", pinned_model())
    with closing(Store(folder / "home", database)) as store:
        accounts.add(store, ANN, "reader", PASSWORD, "test")
        accounts.add(store, BO, "admin", PASSWORD, "test")
        plain = App(store.home, *model, "--database", database).start(wait=False)
        flags = (*model, "--tls-certificate", certificate, "--tls-key", key)
        secure = App(store.home, *flags, CXRCAP_DATABASE=database)
        secure.url = secure.environment["CXRCAP_URL"] = secure.url.replace("http", "https")
        with secure:
            secure.trust = ssl.create_default_context(cafile=certificate)
            yield store, plain.wait(), secure
        plain.kill()
    assert not re.search(
        "Patient[0-9]|Traceback|horse", plain.log.read_text() + secure.log.read_text()
    )


def client_of(app, name=None):
    client = httpx.Client(
        base_url=app.url, verify=getattr(app, "trust", True), trust_env=False, timeout=60
    )
    if name:
        client.post("/login", data={"username": name, "password": PASSWORD}).raise_for_status()
    return client


def logged_in(page, app, name, uid=""):
    page.goto(f"{app.url}#{uid}")
    log_in(page, name, PASSWORD)
    page.wait_for_selector("#cxrcap[data-ready]")
    return page


def drafted(store, number):
    uid = add(store, patient_film(number)).study
    eventually(lambda: not waiting(store))
    return uid


def gradio_routes():
    with gr.Blocks(analytics_enabled=False) as page:
        gr.HTML()
    paths = gr.routes.App.create_app(page).openapi()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


@pytest.mark.filterwarnings("ignore:Duplicate Operation ID")
def test_without_a_login_no_route_answers(site):
    _, app, _ = site
    own = [
        (method, prefix + route.path)
        for prefix, module in (("/page", page_routes), ("/api/v1", public))
        for route in module.routes.routes
        for method in route.methods
    ]
    stranger = client_of(app)
    stranger.cookies["cxrcap_login"] = "made up"
    answers = {
        (method, path): stranger.request(method, re.sub("{.*?}", "x", path)).status_code
        for method, path in [*own, *gradio_routes()]
    }
    assert len(answers) > 90
    answering = {path for (_, path), status in answers.items() if status not in (401, 403, 303)}
    assert answering == {"/favicon.ico", "/gradio_api/startup-events", "/logout"}
    checks = {"database": True, "disk": True, "drafting": True}
    assert stranger.get("/health").json() == {"status": "ok", "checks": checks}


def test_even_an_admin_gets_no_file_through_gradio(site):
    store, app, _ = site
    film = store.archive.path(open_study(store, drafted(store, 1)).films[0].digest)
    admin = client_of(app, BO)
    climb = "%2e%2e/" * 20
    for start in (
        "gradio_api/file=",
        "gradio_api/file/",
        "gradio_api/proxy=",
        "file=",
        *(f"{x}/{climb}" for x in ("assets", "static", "svelte", "page/static")),
    ):
        assert admin.get(f"/{start}{film}").status_code in (403, 404)


def test_log_in_edit_sign_and_out(site, new_page):
    store, _, secure = site
    uid, page = drafted(store, 2), new_page()
    page.goto(f"{secure.url}#{uid}")
    log_in(page, '"><u>Ann', "a wrong guess")
    expect(page.get_by_role("alert")).to_have_text("The name or the password is wrong.")
    expect(page.locator("[name=username]")).to_have_value('"><u>Ann')
    log_in(page, ANN.lower(), PASSWORD)
    wait_for_study(page, uid)
    expect(page.locator("#reader")).to_have_text(ANN)
    expect(page.locator("#show-audit")).to_be_hidden()
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)

    page.fill("[data-section=indication]", "Cough.")
    expect(page.locator("#save-state")).to_contain_text("Saved")
    with page.expect_download():
        page.click("#pdf")
    page.keyboard.press("Control+Enter")
    page.get_by_role("button", name="Confirm and sign").click()
    page.wait_for_selector(f'#cxrcap:not([data-study="{uid}"])')
    assert open_study(store, uid).revisions[0].author == ANN
    actions = [event.action for event in audit.events(store, uid, ANN)]
    assert actions == ["view", "edit", "export", "sign"]
    kept = "async () => JSON.stringify([localStorage, sessionStorage, await indexedDB.databases()])"
    assert page.evaluate(kept) == "[{},{},[]]"

    page.click("#log-out")
    expect(page.locator("[name=password]")).to_be_visible()
    replay = client_of(secure).get(
        "/page/setup", headers={"Cookie": f"cxrcap_login={cookie['value']}"}
    )
    assert replay.status_code == 401


def test_text_outlasts_a_login_and_is_never_saved_in_anothers_name(site, new_page):
    store, app, _ = site
    uid = drafted(store, 3)
    page = logged_in(new_page(), app, ANN, uid)
    page.context.request.post(f"{app.url}login", form={"username": BO, "password": PASSWORD})
    # By script, since the next poll may already have put up the request to log in.
    typing = "(box, text) => { box.value = text; box.dispatchEvent(new InputEvent('input')); }"
    page.eval_on_selector("#edit-impression", typing, "Ann's words.")
    page.get_by_role("button", name="Log in").click()
    for name, authors in ((BO, []), (ANN, [ANN])):
        page.wait_for_url("**/login*")
        page.goto("about:blank")
        page.goto(f"{app.url}login#{uid}")
        log_in(page, name, PASSWORD)
        wait_for_study(page, uid)
        expect(page.locator("#save-state")).to_contain_text("Saved" if authors else "Unsigned")
        assert [one.author for one in open_study(store, uid).revisions] == authors
        page.click("#log-out")
        expect(page.locator("[name=password]")).to_be_visible()
    assert open_study(store, uid).sections["impression"] == "Ann's words."


def test_only_an_admin_erases_and_it_leaves_every_screen(site, new_page):
    _, app, secure = site
    admin = logged_in(new_page(), secure, BO)
    upload(admin, **{"<img src=x>.dcm": patient_film(4)})
    expect(admin.locator("#main-viewer .identity")).to_contain_text("Patient004")
    uid = admin.get_attribute("#cxrcap", "data-study")
    reader = logged_in(new_page(), app, ANN, uid)
    reader.click("#show-history")
    ann = client_of(app, ANN)
    assert (
        ann.post(f"/page/studies/{uid}/erase").status_code
        == 403
        == ann.get("/page/audit").status_code
    )

    admin.click("#show-history")
    admin.get_by_role("button", name="Erase study").click()
    admin.get_by_label("to confirm").fill("erase")
    admin.keyboard.press("Enter")
    for page in (admin, reader):
        expect(page.locator("#cxrcap")).not_to_contain_text("Patient004", use_inner_text=True)
    admin.click("#show-audit")
    expect(admin.locator(".audit tr").nth(1)).to_contain_text(f"BoErase{uid[:8]}")
    expect(admin.locator(".audit")).to_contain_text(ANN)


def test_programs_log_in_too(site, tmp_path):
    store, app, _ = site
    with pytest.raises(ValueError, match=r"[Cc]redentials|login"):
        Client(app.url, verbose=False, analytics_enabled=False)
    client = Client(app.url, auth=(ANN, PASSWORD), verbose=False, analytics_enabled=False)
    (film := tmp_path / "film").write_bytes(patient_film(5))
    (arrival,) = client.predict(handle_file(film), api_name="/draft")
    client.predict(arrival["study"], form="text", api_name="/report")
    client.close()
    events = [(one.actor, one.action) for one in audit.events(store, arrival["study"])]
    assert events == [(ANN, "import"), (ANN, "view"), (ANN, "export")]


def test_guessing_is_throttled_across_processes(site):
    _, *apps = site
    guess = {"username": "nobody", "password": "a guess"}
    answers = [
        client_of(app).post("/login", data=guess, headers={"X-Forwarded-For": f"192.0.2.{turn}"})
        for turn, app in enumerate(apps * 3)
    ]
    assert [answer.status_code for answer in answers] == [401] * 5 + [429]


def test_both_processes_draft_one_queue(site):
    store, *apps = site
    clients = [client_of(app, ANN) for app in apps]
    for number in range(100, 116):
        clients[number % 2].post("/api/v1/studies?wait=0", content=patient_film(number))
    eventually(lambda: not waiting(store))
    assert sql(store, "SELECT count(*) FROM drafts") == sql(store, "SELECT count(*) FROM studies")
    assert clients[0].get("/api/v1/studies").json() == clients[1].get("/api/v1/studies").json()


@pytest.mark.parametrize(
    "waits",
    [pytest.param(True, marks=pytest.mark.slow), False],
    ids=["tab left open", "tab closed"],
)
def test_logging_out_offline_clears_every_tab_and_ends_the_login(site, new_page, waits):
    store, app, _ = site
    page = logged_in(new_page(), app, ANN, uid := drafted(store, 6 + waits))
    other = enter(page.context.new_page(), f"{app.url}#{uid}")
    for tab in (page, other):
        wait_for_study(tab, uid)
    (cookie,) = page.context.cookies()
    page.context.set_offline(True)
    page.click("#log-out")
    expect(page.get_by_role("heading")).to_have_text("You are logged out")
    assert "Patient0" not in page.content() + other.inner_text("body")

    other.goto("about:blank")
    if not waits:
        page.close()
    page.context.set_offline(False)
    if not waits:
        (page := other).goto(f"{app.url}#{uid}")
    expect(page.locator("[name=password]")).to_be_visible()
    assert logins.user_of(store, cookie["value"]) is None
    log_in(page, BO, PASSWORD)
    expect(page.locator("#reader")).to_have_text(BO)


def test_the_page_says_what_erasing_means_for_the_pacs(site, new_page):
    store, app, _ = site
    settings = Settings(store.home, "reader", pacs=Node("PACS", "127.0.0.1", 1), auto_send="all")
    sign(store, uid := drafted(store, 8), settings=settings)
    page = logged_in(new_page(), app, BO, uid)
    for words in ("has not reached the PACS. Erasing cancels it.", "and the PACS, keep"):
        page.click("#show-history")
        page.get_by_role("button", name="Erase study").click()
        expect(page.locator("dialog")).to_contain_text(words)
        page.get_by_role("button", name="Keep it").click()
        outbox.record(store, outbox.take_due(store), "PACS", "sent")
        outbox.queue_study(store, uid, settings, BO)
    expect(page.locator("#delivery")).to_contain_text(re.compile("Stored .* Sending again"))
