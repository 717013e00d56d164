import zipfile
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from ..films import ROOT, patient_film
from ..store.helpers import sign


@pytest.fixture
def api(app):
    with httpx.Client(base_url=f"{app.url}api/v1", timeout=180, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def client(app):
    yield (client := Client(app.url, verbose=False, analytics_enabled=False))
    client.close()


def test_draft_list_and_fetch(api, store):
    (arrival,) = api.post("/studies", content=patient_film(701)).json()
    uid, report = arrival["study"], arrival["report"]
    assert (arrival["outcome"], report["status"], report["signature"]) == (
        "stored",
        "drafted",
        None,
    )
    assert report["sections"]["impression"] == report["draft"]["impression"] != ""
    assert api.get(f"/studies/{uid}").json() == report
    assert [
        one["study"] for one in api.post("/search", json={"search": "ID701"}).json()["studies"]
    ] == [uid]
    assert "DRAFT - NOT SIGNED" in api.get(f"/studies/{uid}/text").text
    assert api.get(f"/studies/{uid}/sr").status_code == 400

    sign(store, uid)
    assert api.get("/studies", params={"show": "signed"}).json()["studies"][0]["study"] == uid
    assert api.get(f"/studies/{uid}").json()["signature"]["author"] == "reader"
    fhir = api.get(f"/studies/{uid}/fhir")
    assert (fhir.json()["status"], fhir.headers["cache-control"]) == ("final", "no-store")
    assert api.get(f"/studies/{uid}/sr").content[128:132] == b"DICM"
    assert zipfile.ZipFile(BytesIO(api.get(f"/studies/{uid}/overlay").content)).namelist()
    assert "No PACS is set" in api.post(f"/studies/{uid}/send").json()["error"]


def test_a_failure_never_looks_like_a_report(api):
    (ct,) = api.post("/studies", content=patient_film(702, Modality="CT")).json()
    assert ct["report"].items() >= {"status": "refused", "sections": None, "draft": None}.items()
    assert ct["report"]["reason"].startswith("This is a CT")
    notes = api.post("/studies", content=b"notes")
    assert (notes.status_code, notes.json()[0]["report"]) == (422, None)
    assert "not a form" in api.post("/studies", files={"film": b"x"}).json()["error"]
    assert api.get("/studies/nothing").status_code == 404
    assert "dicom-pdf" in api.get(f"/studies/{ct['study']}/docx").json()["error"]


@pytest.mark.parametrize("headers", [{"Host": "other.example"}, {"Origin": "http://other.example"}])
def test_every_route_has_the_rules_of_the_page(api, app, headers):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for path, methods in api.get("/openapi.json").json()["paths"].items():
        for method in map(str.upper, methods):
            assert api.request(method, path, headers=headers).status_code == 403
            assert f"`{method} {path.replace('{form}', '{format}')}`" in manual
    for path in ("upload", "queue/join", "call/list"):
        assert api.post(f"{app.url}gradio_api/{path}", headers=headers).status_code == 403


def test_the_gradio_client_example_in_the_manual(app, tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    example = manual.split("```python")[1].split("```")[0]
    (tmp_path / "chest.dcm").write_bytes(patient_film(703))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    exec(example.replace("http://127.0.0.1:7860", app.url), names := {})
    names["client"].close()
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("drafted", "Patient703", "IMPRESSION: "))
    assert names["arrival"]["file"] == "chest.dcm"


def test_uploads_leave_the_cache_even_when_sent_at_once(client, api, app, tmp_path):
    (film := tmp_path / "film").write_bytes(patient_film(704))
    jobs = [client.submit(handle_file(film), api_name="/draft") for _ in range(3)]
    assert sorted(job.result()[0]["outcome"] for job in jobs) == ["duplicate"] * 2 + ["stored"]

    (cached,) = api.post(f"{app.url}gradio_api/upload", files={"files": film.read_bytes()}).json()
    assert api.get(f"{app.url}gradio_api/file={cached}").status_code == 403
    assert client.predict({"path": cached}, api_name="/draft")[0]["outcome"] == "duplicate"
    assert [path for path in Path(cached).parents[1].rglob("*") if path.is_file()] == []


def test_gradio_takes_no_path_or_url_and_explains_mistakes(client, app, tmp_path):
    (film := tmp_path / "film").write_bytes(patient_film(705))
    for given in (str(film), handle_file(f"{app.url}page/static/icon.svg")):
        with pytest.raises(AppError, match="Upload the film itself"):
            client.predict(given, api_name="/draft")
    assert film.exists()
    with pytest.raises(AppError, match="show: Input should be"):
        client.predict(show="everything", api_name="/list")
    with pytest.raises(AppError, match="no such study"):
        client.predict("nothing", api_name="/report")
