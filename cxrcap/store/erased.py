"""Knows a film or a report of an erased study when it comes back, by digests alone."""

import hashlib
import json
from collections.abc import Collection, Mapping
from itertools import product

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..imaging.parsing import parse, text_of
from .schema import Erasure, Study

_IDENTIFYING = ("study_uid", "patient_id", "patient_name", "birth_date", "accession")


def _fingerprint(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def fingerprints_of_film(digest: str, identity: Mapping[str, str], instance_uid: str) -> set[str]:
    """Its file, and the same image in another syntax. A corrected header makes another film."""
    if not (identity["study_uid"] and instance_uid):
        return {digest}
    return {digest, _fingerprint(instance_uid, *(identity[name] for name in _IDENTIFYING))}


def fingerprints_of_reports(identity: Mapping[str, str]) -> set[str]:
    """What any object that is filed under this study has."""
    study_uid = identity["study_uid"]
    return {_fingerprint(study_uid, identity["patient_id"])} if study_uid else set()


def fingerprints_of_study(study: Study) -> set[str]:
    """A report may have gone out before the patient's id was corrected."""
    return set().union(*map(fingerprints_of_reports, study.identities))


def fingerprints_of_object(content: bytes) -> set[str]:
    dataset = parse(content)
    study_uid, patient_id = text_of(dataset, "StudyInstanceUID"), text_of(dataset, "PatientID")
    return fingerprints_of_reports({"study_uid": study_uid, "patient_id": patient_id})


def remember(session: Session, study: Study) -> None:
    fingerprints = fingerprints_of_study(study)
    for identity, film in product(study.identities, study.films):
        fingerprints |= fingerprints_of_film(film.digest, identity, film.instance_uid)
    session.add_all(Erasure(mark=one, study=study.uid) for one in sorted(fingerprints))


def forget(session: Session, fingerprints: Collection[str]) -> None:
    """When someone brings a film back on purpose."""
    session.execute(delete(Erasure).where(Erasure.mark.in_(fingerprints)))


def study_with(session: Session, fingerprints: Collection[str]) -> str | None:
    """The id that the erased study had."""
    return session.scalar(select(Erasure.study).where(Erasure.mark.in_(fingerprints)).limit(1))
