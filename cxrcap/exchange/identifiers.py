"""Ids and dates for exports. An id follows from what it names, so a second export repeats it."""

import json
import uuid

from ..store.dates import date_of
from ..store.records import RevisionRecord, StudyRecord

# DICOM's own context groups have no code for this ratio on a radiograph, so it has a private one.
RATIO_CODE, RATIO_MEANING = "CTR", "Cardiothoracic ratio"
PRIVATE_SCHEME = "99CXRCAP"
PRIVATE_SYSTEM = uuid.uuid5(uuid.NAMESPACE_OID, PRIVATE_SCHEME)  # names it in FHIR, and as a UID


def _derived(study: StudyRecord, *parts: object) -> uuid.UUID:
    return uuid.uuid5(uuid.UUID(study.uid), json.dumps(parts, sort_keys=True))


def report_uuid(study: StudyRecord, revision: RevisionRecord) -> uuid.UUID:
    """Not by number alone: a store restored from a backup can give that number to other words."""
    # Only where there is one, so that earlier releases' reports keep their ids.
    ratio = [one.value for one in study.measurements if one.kind == "ctr"]
    return _derived(study, revision.number, revision.created_at, revision.sections, *ratio)


def dicom_uid(study: StudyRecord, *parts: str) -> str:
    """PS3.5 B.2: any UUID is a UID under the root 2.25."""
    return f"2.25.{_derived(study, *parts).int}"


def iso_date(dicom_date: str) -> str:
    """Empty if it is no date. Old equipment writes 1950.01.02."""
    return str(date_of(dicom_date) or "")
