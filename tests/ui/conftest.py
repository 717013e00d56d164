from functools import cache
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from cxrcap.imaging.read import decode_film
from cxrcap.store.database import Store

from ..films import patient_film
from ..store.helpers import Replay, add, draft_all
from .driver import LAUNCHERS, App, enter, wait_for_study

expect.set_options(timeout=30_000)
_patients = count(1)
_READ_BY_THE_MODEL = {"stored", "Modality", "PatientAge", "PatientBirthDate", "ViewPosition"}


in_both_browsers = pytest.mark.parametrize("browser", LAUNCHERS, indirect=True)


@pytest.fixture(scope="package")
def launch():
    with sync_playwright() as playwright:
        yield cache(lambda name: LAUNCHERS[name](playwright))


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium")) or pytest.skip("not installed: Firefox")


@pytest.fixture
def new_page(browser):
    """Pages that fail their test if a script throws or anything is asked of another host."""
    contexts, faults = [], []

    def make(width=1366, height=768, **options):
        if browser.browser_type.name == "chromium":
            options["permissions"] = ["clipboard-read", "clipboard-write"]
        context = browser.new_context(
            viewport={"width": width, "height": height},
            ignore_https_errors=True,
            **options,
        )
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        local = ("http://127.0.0.1:", "https://127.0.0.1:", "blob:", "data:")
        # Every request, also one that the page's security policy then blocks.
        context.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        page.expose_function("blocked", lambda address: faults.append(address))
        page.add_init_script(
            "addEventListener('securitypolicyviolation', e => blocked(e.blockedURI))"
        )
        return page

    yield make
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    running = App(tmp_path_factory.mktemp("page") / "home").start()
    yield running
    running.kill()
    assert "Patient0" not in running.log.read_text()
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def own_app(tmp_path):
    running = App(tmp_path / "home").start()
    yield running
    running.kill()


@pytest.fixture(scope="package")
def store(app):
    return Store(app.home)


@pytest.fixture(scope="package")
def usual_draft(engine):
    return engine.draft(decode_film(patient_film(0)))


@pytest.fixture
def new_study(store, engine, usual_draft):
    """The model reads only a film whose pixels or tags could change what it says."""

    def make(number=None, model=None, reading=None, **tags):
        is_usual = model or reading or not tags.keys() & _READ_BY_THE_MODEL
        # No outlines unless a test gives some, so that no drag takes hold of a line by chance.
        replay = Replay(usual_draft, model, **reading or {"anatomy": None})
        uid = add(store, patient_film(number or next(_patients), **tags)).study
        draft_all(store, replay if is_usual else engine)
        return uid

    return make


@pytest.fixture
def read(app, new_page):
    def open_in_new_page(uid, *size, **options):
        page = enter(new_page(*size, **options), f"{app.url}#{uid}")
        wait_for_study(page, uid)
        return page

    return open_in_new_page
