"""Who is let in under which settings, with the real guard and routes in this process."""

import os
import sys
from contextlib import ExitStack

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.testclient import TestClient

from cxrcap import Engine
from cxrcap.settings import Settings
from cxrcap.store import accounts, macros
from cxrcap.store.archive import Archive
from cxrcap.store.database import Store
from ui import server
from ui.access.guard import Guard
from ui.demo import rates as demo_rates
from ui.demo.run import run_demo
from ui.routes import page
from ui.routes.app import build_app
from ui.site import run_site

from ..films import patient_film, zipped
from ..peers import eventually

PROXIED = {"URL": "https://cxr.example", "PROXY": "10.0.0.0/24", "PROXY_HEADER": "Remote-User"}


@pytest.fixture
def caller(tmp_path, monkeypatch, engine):
    """Takes settings, and gives a maker of clients by their address."""
    monkeypatch.setattr(Engine, "load", lambda model, device: engine)
    monkeypatch.setenv("CXRCAP_HOME", str(tmp_path))

    def start(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"CXRCAP_{name}", value)
        settings = Settings.from_environment()
        running = stack.enter_context((run_demo if settings.demo else run_site)(settings))
        routes = [*running.routes, Mount("/page", build_app(page.routes))]
        app = Starlette(
            routes=routes, middleware=[Middleware(Guard, settings, running.authenticator)]
        )
        url = settings.url or "http://localhost"
        return lambda address, headers=None: TestClient(
            app, url, headers=headers, client=(address, 1)
        )

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize(
    "flags", [["--host", "0.0.0.0"], ["--url", "https://cxr.example"], ["--proxy", "::1"]]
)
def test_a_shared_page_does_not_start_without_accounts(flags, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["app", "--home", str(tmp_path), *flags])
    monkeypatch.setattr(server, "_launch", None)
    with pytest.raises(SystemExit, match="cxrcap users add"):
        server.main()


def test_the_first_account_locks_the_page_and_removing_it_does_not_open_it(caller, tmp_path):
    client, store = caller()("127.0.0.1"), Store(tmp_path)
    assert client.get("/page/setup").json()["is_admin"]
    accounts.add(store, "Ann", "reader", None, "test")
    assert client.get("/page/setup").status_code == 401
    accounts.remove_all(store, "test")
    assert client.get("/page/setup").status_code == 401


def test_only_abandoned_uploads_of_its_own_are_cleared(caller, tmp_path):
    for name in ("cxrcap-cache-killed", "thesis"):
        (tmp_path / "uploads" / name).mkdir(parents=True)
        os.utime(tmp_path / "uploads" / name, (0, 0))
    caller()
    eventually(lambda: not (tmp_path / "uploads" / "cxrcap-cache-killed").exists())
    assert (tmp_path / "uploads" / "thesis").exists()


def test_a_name_counts_only_from_the_trusted_proxy(caller, tmp_path):
    client, name = caller(**PROXIED), {"Remote-User": "Zoë".encode()}
    setup = client("10.0.0.7", name).get("/page/setup").json()
    assert (setup["reader"], setup["is_admin"], setup["can_log_out"]) == ("Zoë", False, False)
    accounts.add(Store(tmp_path), "Zoë", "admin", "a password", "test")
    assert client("10.0.0.7", name).get("/page/audit").status_code == 200
    for address, headers in [
        ("10.0.1.7", name | {"X-Forwarded-For": "10.0.0.7"}),
        ("127.0.0.1", name),
        ("10.0.0.7", {}),
        ("10.0.0.7", name | {"remote-user": "Bo"}),
        ("10.0.0.7", name | {"Host": "other.example"}),
        ("10.0.0.7", name | {"Origin": "https://other.example"}),
    ]:
        assert client(address, headers).get("/page/setup").status_code == 403
    login = {"username": "Zoë", "password": "a password"}
    assert client("10.0.1.7").post("/login", data=login).status_code == 400


def test_a_failure_is_logged_without_its_message_and_health_tells_of_it(
    caller, monkeypatch, caplog
):
    monkeypatch.setattr(Archive, "has_space", lambda self: False)
    monkeypatch.setattr(macros, "macros_of", lambda store, reader: {}["Patient001"])
    client = caller()("127.0.0.1")
    assert client.get("/page/setup").status_code == 500
    assert "KeyError" in caplog.text and "Patient001" not in caplog.text
    health = client.get("/health", headers={"Host": "10.0.0.9"})
    assert (health.status_code, health.json()["checks"]["disk"]) == (503, False)


def visitor(client, number, *hops):
    return client("10.0.0.1", {"X-Visitor": f"{number:032}", "X-Forwarded-For": ", ".join(hops)})


def test_a_demo_limits_uploads_by_visitor_and_by_real_address(caller, monkeypatch):
    rates = {"films from one visitor": "2/hour", "films from one address": "3/hour"}
    monkeypatch.setattr(demo_rates, "RATES", demo_rates.RATES | rates)
    client, films = caller(DEMO="on"), {str(x): patient_film(x) for x in range(4)}
    *_, rest = arrivals = (
        visitor(client, 1, "9.9.9.9").post("/page/films", content=zipped(**films)).json()
    )
    assert [one["outcome"] for one in arrivals] == ["stored", "stored", "turned away"]
    assert "2 films from one visitor per hour" in rest["reason"]
    others = [(2, "9.9.9.9", "10.1.1.1"), (3, "8.8.8.8", "9.9.9.9"), (4, "8.8.8.8")]
    answers = [visitor(client, *x).post("/page/films", content=films["0"]) for x in others]
    assert [answer.status_code for answer in answers] == [200, 429, 200]
    assert client("10.0.0.1").get("/page/setup").status_code == 403


def test_a_visit_expires_with_its_files(caller, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    client = visitor(caller(DEMO="on", DEMO_MINUTES="0.03"), 1)
    (arrival,) = client.post("/page/films", content=patient_film(1)).json()
    assert list(tmp_path.rglob("films/*/*"))
    eventually(lambda: not list(tmp_path.glob("*/*")))
    assert client.get(f"/page/studies/{arrival['study']}").status_code == 404
