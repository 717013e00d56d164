"""The HTTP API's real replies against its OpenAPI schema."""

from dataclasses import replace

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.testclient import TestClient

from cxrcap import Engine
from cxrcap.draft import FilmWarning
from cxrcap.settings import Settings
from cxrcap.store import inbox, reports
from cxrcap.store.database import Store
from cxrcap.store.records import Communication
from ui.access.guard import Guard
from ui.routes import public
from ui.routes.app import build_app
from ui.site import run_site

from ..films import anatomy, patient_film
from ..store.helpers import add, sign

TYPES = {"string": [str], "integer": [int], "number": [int, float], "boolean": [bool]}


def fits(value, schema, named):
    """Stricter than JSON Schema: every value needs a type, and every key a description."""
    if "$ref" in schema:
        return fits(value, named[schema["$ref"].rpartition("/")[2]], named)
    if "anyOf" in schema:
        return any(fits(value, one, named) for one in schema["anyOf"])
    if schema["type"] == "null":
        return value is None
    if "prefixItems" in schema:
        parts = schema["prefixItems"]
        return len(value) == len(parts) and all(map(fits, value, parts, [named] * len(parts)))
    if schema["type"] == "array":
        return isinstance(value, list) and all(fits(one, schema["items"], named) for one in value)
    if schema["type"] == "object":
        if not isinstance(value, dict) or not set(schema.get("required", ())) <= set(value):
            return False
        parts = [
            schema.get("properties", {}).get(x, schema.get("additionalProperties")) for x in value
        ]
        return all(
            part and fits(one, part, named) for one, part in zip(value.values(), parts, strict=True)
        )
    return type(value) in TYPES[schema["type"]] and value in schema.get("enum", [value])


@pytest.fixture
def client(tmp_path, monkeypatch, engine):
    read = engine.read
    monkeypatch.setattr(
        engine,
        "read",
        lambda *given: replace(read(*given), warnings=[FilmWarning.CHILD], anatomy=anatomy()),
    )
    monkeypatch.setattr(Engine, "load", lambda model, device: engine)
    monkeypatch.setattr("cxrcap.connections.sender.Sender.work", lambda self: None)
    monkeypatch.setenv("CXRCAP_HOME", str(tmp_path))
    monkeypatch.setenv("CXRCAP_PACS", "PACS@127.0.0.1:1")
    with run_site(settings := Settings.from_environment()) as site:
        guard = Middleware(Guard, settings, site.authenticator)
        app = Starlette(routes=[Mount("/api/v1", build_app(public.routes))], middleware=[guard])
        yield TestClient(app, "http://localhost/api/v1")


def test_every_json_reply_fits_the_schema(client, tmp_path):
    document, store = client.get("/openapi.json").json(), Store(tmp_path)
    named, asked = document["components"]["schemas"], set()

    def ask(method, path, study="", **body):
        reply = client.request(method, path.format(study=study), **body)
        described = document["paths"][path][method]["responses"][str(reply.status_code)]
        assert fits(reply.json(), described["content"]["application/json"]["schema"], named), (
            reply.text
        )
        asked.add((method, path))
        return reply.json()

    (arrival,) = ask("post", "/studies", content=patient_film(1))
    ask("post", "/studies", content=patient_film(2, Modality="CT"))
    assert ask("post", "/studies/{study}/draft", arrival["study"]) == arrival["report"]
    sign(store, uid := arrival["study"], Communication("Ward", "2026-03-01T11:30", "Telephone"))
    reports.add_addendum(store, uid, 1, "More.", "reader")
    inbox.note_arrivals(store, "Watched folder", "notes", [add(store, b"notes")])
    assert ask("post", "/studies/{study}/send", uid)
    ask("post", "/impression", json={"findings": "A mass."})
    ask("post", "/complete", json={"text": "The he", "study": uid})
    status = ask("get", "/status")
    assert status["unsent"] and status["rejections"]
    assert ask("get", "/studies")["counts"] == {"signed": 1, "refused": 1}
    assert ask("post", "/search", json={"search": "ID001"})["studies"][0]["study"] == uid
    report = ask("get", "/studies/{study}", uid)
    assert report["draft"]["warnings"] == [FilmWarning.CHILD.wording]
    assert (report["signature"]["communication"]["who"], report["addenda"][0]["communication"]) == (
        "Ward",
        {},
    )
    assert None not in [value for one in report["draft"]["concepts"] for value in one.values()]

    routes = {(method, path) for path, methods in document["paths"].items() for method in methods}
    assert routes - asked == {("get", "/studies/{study}/{form}")}  # a file
    for fault in ({"status": "lost"}, {"undescribed": 1}, {"films": [{}]}, {"name": None}):
        assert not fits(report | fault, named["Report"], named)
