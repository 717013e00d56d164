"""What files an object under its patient and study, and makes it the same each time."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from io import BytesIO
from typing import Any

from pydicom import DataElement, Dataset, config, uid
from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset

from ...errors import FilmError
from ...imaging.dicom import MANUFACTURER
from ...imaging.parsing import parse, text_of
from ...store.records import RevisionRecord, StudyRecord
from ..identifiers import dicom_uid, iso_date, report_uuid
from ..text import plain, require_signed

_SERIES = {  # kind: number, description
    "sr": (901, "Radiology report"),
    "dicom-pdf": (902, "Radiology report (PDF)"),
    "overlay": (903, "Model heat maps, not for diagnosis"),
}
_COPIED = ("IssuerOfPatientID", "ReferringPhysicianName", "StudyID", "StudyDescription")
_REFERENCE = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID")
# Optional, and highdicom fills them from the clock.
_CHANGEABLE = ("ContributingEquipmentSequence", "DateOfSecondaryCapture", "TimeOfSecondaryCapture")
_TEXT_VRS = ("LO", "LT", "PN", "SH", "ST", "UC", "UT")
_TIME = r"([01]\d|2[0-3])([0-5]\d([0-5]\d(\.\d{1,6})?)?)?"


class InstanceBuilder:
    """Makes a signed study's objects, from the headers of the films that it had when signed."""

    def __init__(
        self, study: StudyRecord, content_of: Callable[[str], bytes], institution: str
    ) -> None:
        """`content_of` gives a film's file by its digest."""
        require_signed(study)
        self.study = study
        self.institution = _line(institution).replace("\\", " ")[:64].strip()
        *self.earlier, self.latest = study.revisions
        self.study_uid = study.identity.study_uid or dicom_uid(study, "study")
        self.films: dict[str, Dataset] = {}  # by digest; those that can be referred to
        self._copied: dict[str, str] = {}
        for film in sorted(study.films, key=lambda film: (film.added_at, film.digest)):
            if study.identity.study_uid and film.added_at <= self.latest.created_at:
                with suppress(FilmError):  # a report must not be stuck because a file is lost
                    self._add_film(film.digest, parse(content_of(film.digest)))

    def _add_film(self, digest: str, header: Dataset) -> None:
        self._copied = self._copied or {name: text_of(header, name) for name in _COPIED}
        ids = {name: text_of(header, name) for name in _REFERENCE}
        if all(ids.values()):
            self.films[digest] = _dataset(ids)

    def ids(self, kind: str, part: str = "") -> dict[str, Any]:
        """Arguments for highdicom's constructors."""
        return {
            "series_instance_uid": dicom_uid(self.study, kind),
            "series_number": _SERIES[kind][0],
            "sop_instance_uid": self._instance_uid(kind, self.latest, part),
            "instance_number": len(self.earlier) + 1,
            "manufacturer": MANUFACTURER,
            "series_description": _SERIES[kind][1],
        }

    def _instance_uid(self, kind: str, revision: RevisionRecord, part: str = "") -> str:
        """Corrected details make a new object: a PACS keeps the first that it got under a UID."""
        identity = asdict(self.study.identity)
        if not self.study.is_issuer_known:
            del identity["issuer"]
        details = [identity[name] for name in sorted(identity)] if self.study.corrections else []
        return dicom_uid(self.study, kind, str(report_uuid(self.study, revision)), part, *details)

    def refer_to_amended(self, document: Dataset, kind: str, part: str = "") -> None:
        """An addendum holds the whole report, and names the one before it."""
        for revision in self.earlier[-1:]:
            amended = _dataset({name: document.get(name) for name in _REFERENCE})
            amended.SOPInstanceUID = self._instance_uid(kind, revision, part)
            document.PredecessorDocumentsSequence = [self.references([amended])]

    def references(self, instances: Iterable[Dataset]) -> Dataset:
        """PS3.3 C.17.2.1: instances of this study, by series."""
        by_series: dict[str, dict[str, Dataset]] = {}
        for one in instances:
            by_series.setdefault(one.SeriesInstanceUID, {})[one.SOPInstanceUID] = reference(one)
        series = [
            _dataset({"SeriesInstanceUID": name, "ReferencedSOPSequence": list(items.values())})
            for name, items in by_series.items()
        ]
        return _dataset({"StudyInstanceUID": self.study_uid, "ReferencedSeriesSequence": series})

    def patient_and_study(self) -> Dataset:
        """What a PACS matches on stays as the film had it. A bad date, time or sex is left out."""
        identity = self.study.identity
        time, sex = identity.study_time.replace(":", ""), identity.sex.upper()
        issuer = {"IssuerOfPatientID": identity.issuer} if self.study.is_issuer_known else {}
        return _dataset(
            {"ReferringPhysicianName": "", "StudyID": ""}
            | {name: _line(value) for name, value in (self._copied | issuer).items() if value}
            | {
                "PatientName": _line(identity.patient_name),
                "PatientID": _line(identity.patient_id),
                "PatientBirthDate": iso_date(identity.birth_date).replace("-", ""),
                "PatientSex": sex if sex in ("M", "F", "O") else "",
                "StudyInstanceUID": self.study_uid,
                "StudyDate": iso_date(identity.study_date).replace("-", ""),
                "StudyTime": time if re.fullmatch(_TIME, time) else "",
                "AccessionNumber": _line(identity.accession),
            }
        )

    def finish(self, made: Dataset) -> bytes:
        """The object as a file. Its times are the signature's, in local time as a film's are."""
        made.update(self.patient_and_study())
        signed = signed_at(self.latest).astimezone()
        made.ContentDate = made.InstanceCreationDate = f"{signed:%Y%m%d}"
        made.ContentTime = made.InstanceCreationTime = f"{signed:%H%M%S}"
        if self.institution:
            made.InstitutionName = self.institution
        for name in _CHANGEABLE:
            made.pop(name, None)
        _choose_character_set(made)
        made.file_meta = FileMetaDataset()
        made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        made.save_as(stream := BytesIO(), enforce_file_format=True)
        return stream.getvalue()


def signed_at(revision: RevisionRecord) -> datetime:
    return datetime.fromisoformat(revision.created_at)


def reference(instance: Dataset) -> Dataset:
    names = ("SOPClassUID", "SOPInstanceUID")
    return _dataset({f"Referenced{name}": instance.get(name) for name in names})


def person_name(name: str) -> str:
    """A reader's name is free text, so all of it goes in the first component."""
    return re.sub(r"[\\^=]", " ", _line(name))[:63].strip() + "^"


def _line(text: str) -> str:
    return plain(text).replace("\n", " ")


def _dataset(values: Mapping[str, Any]) -> Dataset:
    dataset = Dataset()
    for name, value in values.items():
        dataset.add(DataElement(name, dictionary_VR(name), value, validation_mode=config.IGNORE))
    return dataset


def _choose_character_set(made: Dataset) -> None:
    """The narrowest that holds the text: many a PACS predates UTF-8."""
    text = "".join(str(element.value) for element in made.iterall() if element.VR in _TEXT_VRS)
    if not text.isascii():
        made.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
