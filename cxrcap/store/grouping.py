"""Which stored study a film belongs to. A study UID is not enough: anonymisers reuse them."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session, selectinload

from ..imaging.radiograph import Radiograph
from .archive import level_bytes
from .database import Store
from .dates import real_date
from .details import keys_of
from .displays import display_of, refresh_displays
from .patients import MOST_COMPARED, age_in
from .person import Match, Person, compare, compare_names
from .schema import Film, Study
from .spelling import bare_id, words_of


def study_for(session: Session, film: Radiograph) -> Study | None:
    """None for the first film of a study, and for any film with no study UID."""
    if not film.identity.study_uid:
        return None
    query = select(Study).where(_under_its_uid(film)).options(selectinload(Study.films))
    studies = session.scalars(query.order_by(Study.id.desc()).limit(MOST_COMPARED)).all()
    return next((study for study in reversed(studies) if _belongs(film, study)), None)


def stored_original(store: Store, film: Radiograph) -> str | None:
    """The digest of this film, if it is stored with another header or syntax."""
    if not film.identity.study_uid:
        return None
    same_uids = _under_its_uid(film) & (Film.instance_uid == film.instance_uid)
    refresh_displays(store, same_uids)
    query = select(Film).join(Study).where(same_uids).order_by(Film.id.desc()).limit(MOST_COMPARED)
    with store.reading() as session:
        digests = [
            stored.digest
            for stored in session.scalars(query)
            if _without_age(stored.display) == _without_age(display_of(film))
            and (_belongs(film, stored.study) or _is_corrected(film, stored.study))
        ]
    archive = store.archive
    for digest in filter(archive.is_whole, digests):
        if archive.levels(digest) == level_bytes(film.levels):
            return digest
    return None


def study_digest(film: Radiograph) -> str:
    """For a caller that may keep no details: films with one digest are of one study and patient."""
    if not film.identity.study_uid:
        return ""
    header = asdict(film.identity)
    person = Person.of(header, film.age_years)
    parts = (header["study_uid"], bare_id(header["patient_id"]), *vars(person).values())
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _under_its_uid(film: Radiograph) -> ColumnElement[bool]:
    return Study.study_key == keys_of([asdict(film.identity)])["study_key"]


def _without_age(display: Mapping[str, Any]) -> dict[str, Any]:
    return {**display, "age_years": None}  # it follows from the birth date


def _belongs(film: Radiograph, study: Study) -> bool:
    """For a film with the study's UID. It may still have details that were corrected since."""
    header = asdict(film.identity)
    person, day = Person.of(header, film.age_years), real_date(header["study_date"])
    for identity in study.identities:
        other, other_day = Person.of(identity, age_in(study)), real_date(identity["study_date"])
        comparison = compare(person, other)
        is_another_day = day and other_day and abs((day - other_day).days) > 1
        if comparison.is_contradicted or is_another_day:
            continue
        # Placeholders say nothing, but a study's films at least have the same ones.
        is_alike = bare_id(header["patient_id"]) == bare_id(identity["patient_id"]) and (
            compare_names(person, other) == Match.AGREES
            or words_of(header["patient_name"]) == words_of(identity["patient_name"])
        )
        if comparison.verdict != "different" or is_alike:
            return True
    return False


def _is_corrected(film: Radiograph, study: Study) -> bool:
    """For a film with the study's UIDs and pixels: the id still holds, or else all but the id."""
    person, other = Person.of(asdict(film.identity)), Person.of(study.identity)
    return bool(person.id and person.id == other.id) or compare(person, other).verdict == "doubt"
