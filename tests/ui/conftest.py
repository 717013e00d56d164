from collections import defaultdict
from functools import cache
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from cxrcap.store.database import Store

from ..films import patient_film
from ..pinned import chest_draft, engine, pinned_model
from ..store.helpers import Replay, add, draft_all
from .driver import LAUNCHERS, App, wait_for_study

__all__ = ["chest_draft", "engine"]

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


def _watched_page(browser, width=1366, height=768, **options):
    """Its `faults` hear when a script throws, or anything is asked of another host."""
    if browser.browser_type.name == "chromium":
        options["permissions"] = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(
        viewport={"width": width, "height": height}, ignore_https_errors=True, **options
    )
    page = context.new_page()
    faults = page.faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    local = ("http://127.0.0.1:", "https://127.0.0.1:", "blob:", "data:")
    # Every request, also one that the page's security policy then blocks.
    context.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    page.expose_function("blocked", lambda address: faults.append(address))
    page.add_init_script("addEventListener('securitypolicyviolation', e => blocked(e.blockedURI))")
    return page


@pytest.fixture
def new_page(browser):
    """Pages that share nothing, and fail their test if they have a fault."""
    pages = []

    def make(*size, **options):
        pages.append(_watched_page(browser, *size, **options))
        return pages[-1]

    yield make
    for page in pages:
        page.context.close()
    assert [fault for page in pages for fault in page.faults] == []


@pytest.fixture(scope="package")
def idle_pages(launch):
    return defaultdict(list)


@pytest.fixture
def clean_page(browser, idle_pages, app):
    """Like `new_page`, for `app`. It is used again, as a warm page loads in half of the time."""
    pages, idle = [], idle_pages[browser]

    def take():
        pages.append(idle.pop() if idle else _watched_page(browser))
        return pages[-1]

    yield take
    for page in pages:
        assert page.faults == []
        page.unroute_all(behavior="ignoreErrors")
        if browser.browser_type.name == "chromium":
            page.context.set_offline(False)
        page.goto(f"{app.url}page/static/icon.svg")
        page.evaluate("localStorage.clear(); sessionStorage.clear()")
        page.mouse.move(0, 0)
        page.faults.clear()  # Firefox reports the requests that leaving cut off
        idle.append(page)


@pytest.fixture(scope="package")
def app(tmp_path_factory):
    running = App(tmp_path_factory.mktemp("page") / "home", "--model", pinned_model()).start()
    yield running
    running.kill()
    assert "Patient0" not in running.log.read_text()
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def own_app(tmp_path):
    running = App(tmp_path / "home", "--model", pinned_model()).start()
    yield running
    running.kill()


@pytest.fixture(scope="package")
def store(app):
    return Store(app.home)


@pytest.fixture
def new_study(store, engine, chest_draft):
    """The model reads only a film whose pixels or tags could change what it says."""

    def make(number=None, model=None, reading=None, **tags):
        is_usual = model or reading or not tags.keys() & _READ_BY_THE_MODEL
        # No outlines unless a test gives some, so that no drag takes hold of a line by chance.
        replay = Replay(chest_draft, model, **reading or {"anatomy": None})
        uid = add(store, patient_film(number or next(_patients), **tags)).study
        draft_all(store, replay if is_usual else engine)
        return uid

    return make


@pytest.fixture
def read(app, new_page, clean_page):
    def open_in_new_page(uid, *size, **options):
        page = new_page(*size, **options) if size or options else clean_page()
        page.goto(f"{app.url}#{uid}")
        page.wait_for_selector("#cxrcap[data-ready]")
        wait_for_study(page, uid)
        return page

    return open_in_new_page
