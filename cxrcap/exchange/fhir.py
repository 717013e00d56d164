"""A signed report as a FHIR R4 DiagnosticReport that stands alone: what it names is inside it."""

import base64
import re
from typing import Any
from xml.sax.saxutils import escape

from ..draft import NOTICE
from ..imaging.radiograph import Identity
from ..store.measurements import ratio_among
from ..store.records import RevisionRecord, StudyRecord
from .identifiers import PRIVATE_SYSTEM, RATIO_CODE, RATIO_MEANING, iso_date, report_uuid
from .pdf import as_pdf
from .text import TITLE, as_text, paragraphs, patient_line, plain, require_signed

_ADDENDUM_OF = "http://hl7.org/fhir/StructureDefinition/diagnosticReport-addendumOf"
_TERMS = "http://terminology.hl7.org/CodeSystem"
_URI = "urn:ietf:rfc:3986"
_UCUM = "http://unitsofmeasure.org"
_GENDERS = {"M": "male", "F": "female", "O": "other"}


def as_fhir(study: StudyRecord) -> dict[str, Any]:
    require_signed(study)
    *earlier, latest = study.revisions
    identity = study.identity
    authors = list(dict.fromkeys(revision.author for revision in study.revisions))
    readers = [
        {"resourceType": "Practitioner", "id": f"reader-{number}", "name": [{"text": plain(name)}]}
        for number, name in enumerate(authors, 1)
    ]
    imaging, ratio = _imaging_study(identity), _ratio(study)
    conclusion = [study.sections["impression"]]
    conclusion += [f"Addendum: {one.sections['addendum']}" for one in study.revisions[1:]]
    report = {
        "resourceType": "DiagnosticReport",
        "id": str(report_uuid(study, latest)),
        "text": {"status": "additional", "div": _narrative(study)},
        "contained": [_patient(identity), *readers, imaging, ratio],
        "extension": [
            {"url": _ADDENDUM_OF, "valueReference": _reference(study, amended)}
            for amended in earlier[-1:]
        ],
        "identifier": [_reference(study, latest)["identifier"]],
        "basedOn": [{"type": "ServiceRequest", "identifier": one} for one in _accession(identity)],
        "status": "appended" if earlier else "final",
        "category": [_concept(f"{_TERMS}/v2-0074", "RAD", "Radiology")],
        # Not a code for the chest: a reader can report any film by hand.
        "code": _concept("http://loinc.org", "18748-4", "Diagnostic imaging study"),
        "subject": {"reference": "#patient"},
        "effectiveDateTime": iso_date(identity.study_date),
        "issued": latest.created_at,
        "resultsInterpreter": [{"reference": f"#{reader['id']}"} for reader in readers],
        "result": [{"reference": "#ctr"}] if ratio else [],
        "imagingStudy": [{"reference": "#study"}] if imaging else [],
        "conclusion": plain("\n\n".join(conclusion)),
        "presentedForm": [
            _attachment("text/plain; charset=utf-8", as_text(study).encode()),
            _attachment("application/pdf", as_pdf(study)),
        ],
    }
    return dict(_without_blanks(report))


def _reference(study: StudyRecord, revision: RevisionRecord) -> dict[str, Any]:
    uuid = report_uuid(study, revision)
    identifier = {"system": _URI, "value": uuid.urn}
    return {"reference": f"DiagnosticReport/{uuid}", "identifier": identifier}


def _patient(identity: Identity) -> dict[str, Any]:
    record_number = {"type": _concept(f"{_TERMS}/v2-0203", "MR", "Medical record number")}
    patient_id = plain(identity.patient_id)
    return {
        "resourceType": "Patient",
        "id": "patient",
        "identifier": [record_number | {"value": patient_id}] if patient_id else [],
        # DICOM gives up to three spellings: alphabetic, ideographic and phonetic.
        "name": [_name(spelling) for spelling in plain(identity.patient_name).split("=")],
        "gender": _GENDERS.get(identity.sex.upper(), "unknown"),
        "birthDate": iso_date(identity.birth_date),
    }


def _name(spelling: str) -> dict[str, Any]:
    family, given, middle, prefix, suffix, *_ = *map(str.strip, spelling.split("^")), *[""] * 4
    return {"family": family, "given": [given, middle], "prefix": [prefix], "suffix": [suffix]}


def _accession(identity: Identity) -> list[dict[str, Any]]:
    kind = _concept(f"{_TERMS}/v2-0203", "ACSN", "Accession ID")
    return [{"type": kind, "value": value} for value in [plain(identity.accession)] if value]


def _imaging_study(identity: Identity) -> dict[str, Any]:
    if not re.fullmatch(r"[0-9.]+", identity.study_uid):
        return {}
    uid = {"system": "urn:dicom:uid", "value": f"urn:oid:{identity.study_uid}"}
    return {
        "resourceType": "ImagingStudy",
        "id": "study",
        "identifier": [uid, *_accession(identity)],
        "status": "available",
        "subject": {"reference": "#patient"},
    }


def _ratio(study: StudyRecord) -> dict[str, Any]:
    if not (ratio := ratio_among(study.measurements)):
        return {}
    return {
        "resourceType": "Observation",
        "id": "ctr",
        "status": "final",
        "category": [_concept(f"{_TERMS}/observation-category", "imaging", "Imaging")],
        "code": _concept(PRIVATE_SYSTEM.urn, RATIO_CODE, RATIO_MEANING) | {"text": RATIO_MEANING},
        "subject": {"reference": "#patient"},
        "effectiveDateTime": iso_date(study.identity.study_date),
        "performer": [{"reference": "#reader-1"}],
        "valueQuantity": {
            "value": ratio.value,
            "unit": "ratio",
            "system": _UCUM,
            "code": "{ratio}",
        },
        "note": [{"text": ratio.wording}] if ratio.magnified else [],
    }


def _narrative(study: StudyRecord) -> str:
    def paragraph(text: str) -> str:
        return "<p>{}</p>".format(escape(text).replace("\n", "<br/>"))

    body = "".join(f"<h2>{heading}</h2>{paragraph(text)}" for heading, text in paragraphs(study))
    return (
        f'<div xmlns="http://www.w3.org/1999/xhtml"><h1>{TITLE}</h1>'
        f"{paragraph(patient_line(study))}{body}{paragraph(NOTICE)}</div>"
    )


def _concept(system: str, code: str, display: str) -> dict[str, Any]:
    return {"coding": [{"system": system, "code": code, "display": display}]}


def _attachment(content_type: str, content: bytes) -> dict[str, str]:
    return {"contentType": content_type, "data": base64.b64encode(content).decode(), "title": TITLE}


def _without_blanks(value: Any) -> Any:
    """FHIR allows no empty string, list or object."""
    if isinstance(value, dict):
        parts = {name: _without_blanks(part) for name, part in value.items()}
        return {name: part for name, part in parts.items() if part or part == 0}
    if isinstance(value, list):
        return [kept for part in value if (kept := _without_blanks(part))]
    return value
