"""A report as headed paragraphs, for every export, and as plain text."""

import re
from datetime import datetime

from ..draft import NOTICE
from ..errors import CxrcapError
from ..language.checks import SECTIONS
from ..language.claims import denied_findings
from ..language.editing import body_of
from ..language.open_items import item_label
from ..store.measurements import ratio_among
from ..store.records import Communication, StudyRecord
from ..store.statuses import RevisionKind

TITLE = "Radiology report"
DRAFT_MARK = "DRAFT - NOT SIGNED"
_NOT_TEXT = re.compile("[\x00-\x09\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    """Without the control characters of a paste, which XML, DICOM and fonts do not allow."""
    return _NOT_TEXT.sub(" ", "\n".join(text.splitlines())).strip()


def require_signed(study: StudyRecord) -> None:
    if not study.is_signed:
        raise CxrcapError("Only a signed report can be exported as DICOM or FHIR. Sign it first.")


def communication_line(told: Communication) -> str:
    return plain(f"Told: {told.who}. When: {told.when}. How: {told.how}.")


def patient_line(study: StudyRecord) -> str:
    parts = [_full_name(study), *filter(None, [study.identity_line])]
    return plain(", ".join(parts)).replace("\n", " ")


def _full_name(study: StudyRecord) -> str:
    """A DICOM name can have ideographic and phonetic spellings after its first."""
    spellings = [one.replace("^", " ").strip() for one in study.identity.patient_name.split("=")]
    others = [spelling for spelling in spellings if spelling][1:]
    return f"{study.name} ({', '.join(others)})" if others else study.name


def paragraphs(study: StudyRecord) -> list[tuple[str, str]]:
    """Each is a heading and its text."""
    return [(heading, plain(text)) for heading, text in _paragraphs(study)]


def _paragraphs(study: StudyRecord) -> list[tuple[str, str]]:
    sections = study.sections
    parts = [(name.title(), sections[name]) for name in SECTIONS if sections[name].strip()]
    if ratio := ratio_among(study.measurements):
        parts.append(("Measurements", ratio.wording))
    if not study.is_signed:
        return parts + _caveats(study)
    for revision in study.revisions:
        if revision.kind == RevisionKind.ADDENDUM:
            parts.append(("Addendum", revision.sections["addendum"]))
        if told := revision.communication:
            parts.append(("Critical finding", communication_line(told)))
        signed_at = datetime.fromisoformat(revision.created_at)
        parts.append(("Signed", f"{revision.author}, {signed_at:%Y-%m-%d %H:%M} UTC"))
    return parts


def as_text(study: StudyRecord) -> str:
    mark = [] if study.is_signed else [DRAFT_MARK]
    body = [f"{heading.upper()}: {text}" for heading, text in paragraphs(study)]
    return "\n\n".join([*mark, patient_line(study), *body, NOTICE]) + "\n"


def _caveats(study: StudyRecord) -> list[tuple[str, str]]:
    if not (draft := study.draft):
        return [("No draft", study.films[0].reason or "The model has not read this film yet.")]
    denied = denied_findings(body_of(study.sections)) & denied_findings(body_of(draft.sections))
    lists = {
        "Not checked by the model": [name for name in draft.unchecked if name in denied],
        "Suggested by the model": study.suggestions,
        "Still open": study.open_items,
    }
    return [("Warning", warning.wording) for warning in draft.warnings] + [
        (heading, ", ".join(map(item_label, names))) for heading, names in lists.items() if names
    ]
