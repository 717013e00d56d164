import base64
import json
from xml.etree import ElementTree

from fhir.resources.R4B.diagnosticreport import DiagnosticReport as R4BReport
from fhirclient.models.diagnosticreport import DiagnosticReport as R4Report

from cxrcap.service.export import render
from cxrcap.store.studies import open_study

from ..films import chest_png
from ..store.helpers import add, sign


def valid_report(store, study, revision=None):
    """fhirclient has R4's elements and cardinalities; fhir.resources adds each type's pattern."""
    report = json.loads(render(store, study, "fhir", revision)[0].content)
    assert R4Report(report, strict=True).as_json().keys() == report.keys()
    R4BReport.model_validate(report)
    return report


def test_a_report_and_its_addendum(store, signed):
    original, addendum = (valid_report(store, signed, revision) for revision in (1, 2))
    study = open_study(store, signed)
    assert (original["status"], addendum["status"]) == ("final", "appended")
    assert original["conclusion"] == study.sections["impression"]
    assert addendum["conclusion"].endswith("Addendum: On review, a rib fracture.")
    (link,) = addendum["extension"]
    assert link["valueReference"]["reference"] == f"DiagnosticReport/{original['id']}"
    assert addendum["id"] != original["id"]

    patient, *readers, imaging, ratio = addendum["contained"]
    assert ratio["resourceType"] == "Observation"
    assert [name["family"] for name in patient["name"]] == ["Yamada", "山田"]
    assert (patient["birthDate"], patient["identifier"][0]["value"]) == ("1950-01-02", "ID001")
    assert [reader["name"][0]["text"] for reader in readers] == ["reader", "Second Reader"]
    assert imaging["identifier"][0]["value"] == f"urn:oid:{study.identity.study_uid}"
    text, pdf = (base64.b64decode(form["data"]) for form in addendum["presentedForm"])
    assert study.sections["findings"].encode() in text
    assert pdf.startswith(b"%PDF")

    narrative = ElementTree.fromstring(addendum["text"]["div"])
    assert "<b>Size</b> < 5 &" in "".join(narrative.itertext())
    assert {node.tag.split("}")[1] for node in narrative.iter()} == {"div", "h1", "h2", "p", "br"}


def test_a_film_with_no_identity(store):
    sign(store, study := add(store, chest_png()).study, findings="Clear.", impression="Normal.")
    report = valid_report(store, study)
    assert report["contained"][0] == {
        "resourceType": "Patient",
        "id": "patient",
        "gender": "unknown",
    }
    assert "imagingStudy" not in report
