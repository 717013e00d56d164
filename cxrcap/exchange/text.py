"""A report as headed paragraphs, for every export, and as plain text."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from ..draft import NOTICE
from ..language.checks import SECTIONS
from ..language.claims import denied_findings
from ..language.findings import label_of

DRAFT_MARK = "DRAFT - NOT SIGNED"


def is_signed(study: Mapping[str, Any]) -> bool:
    return bool(study["status"] == "signed")


def identity_line(study: Mapping[str, Any]) -> str:
    identity = study["identity"]
    parts = {
        "ID": identity["patient_id"],
        "Born": _date(identity["birth_date"]),
        "Sex": identity["sex"],
        "Study date": _date(identity["study_date"]),
        "Accession": identity["accession"],
    }
    return ", ".join([study["name"], *(f"{name} {part}" for name, part in parts.items() if part)])


def paragraphs(study: Mapping[str, Any]) -> list[tuple[str, str]]:
    """(heading, text) for a study from `open_study`."""
    sections = study["sections"]
    parts = [(name.title(), sections[name]) for name in SECTIONS if sections[name].strip()]
    if not is_signed(study):
        return parts + _caveats(study)
    for revision in study["revisions"]:
        if revision["kind"] == "addendum":
            parts.append(("Addendum", revision["sections"]["addendum"]))
        if told := revision["communication"]:
            parts.append(
                ("Critical finding", "Told: {who}. When: {when}. How: {how}.".format(**told))
            )
        signed_at = datetime.fromisoformat(revision["created_at"])
        parts.append(("Signed", f"{revision['author']}, {signed_at:%Y-%m-%d %H:%M} UTC"))
    return parts


def as_text(study: Mapping[str, Any]) -> str:
    mark = [] if is_signed(study) else [DRAFT_MARK]
    body = [f"{heading.upper()}: {text}" for heading, text in paragraphs(study)]
    return "\n\n".join([*mark, identity_line(study), *body, NOTICE]) + "\n"


def _caveats(study: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not (draft := study["draft"]):
        return [
            ("No draft", study["films"][0]["reason"] or "The model has not read this film yet.")
        ]
    denied = denied_findings("{findings}\n{impression}".format(**study["sections"]))
    unchecked = ", ".join(label_of(name) for name in draft["unchecked"] if name in denied)
    warnings = [("Warning", warning) for warning in draft["warnings"]]
    return warnings + ([("Not checked by the model", unchecked)] if unchecked else [])


def _date(dicom_date: str) -> str:
    if len(dicom_date) == 8:
        return f"{dicom_date[:4]}-{dicom_date[4:6]}-{dicom_date[6:]}"
    return dicom_date
