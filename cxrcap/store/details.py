"""A study's patient details: the columns that follow from them, and corrections to them."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy.orm import Session

from ..errors import ConflictError
from ..imaging.radiograph import Radiograph
from . import audit
from .after_signing import return_to_worklist
from .database import Store, find_study
from .dates import real_date, real_time
from .outbox import queue_again
from .person import Match, Person, compare_names, listed, real_id
from .schema import Film, Study, now
from .search import search_text
from .statuses import ReturnCause, StudyStatus

Header = Mapping[str, str]

_INDEXED_CHARACTERS = 256  # DICOM allows 64; PostgreSQL cannot index thousands
# For each detail that can be corrected: what a reader calls it, and what a header says of it.
_DETAILS: dict[str, tuple[str, Callable[[Header], object]]] = {
    "patient_name": ("name", lambda x: Person.of(x).names),
    "patient_id": ("ID", lambda x: real_id(x["patient_id"]) and x["patient_id"]),
    "issuer": ("ID's issuer", lambda x: Person.of(x).issuer),
    "birth_date": ("birth date", lambda x: real_date(x["birth_date"])),
    "sex": ("sex", lambda x: x["sex"].upper()[:1].replace("U", "")),
    "study_date": ("study date", lambda x: real_date(x["study_date"])),
    "study_time": ("study time", lambda x: real_time(x["study_time"])),
    "accession": ("accession", lambda x: real_id(x["accession"]) and x["accession"]),
}


def keys_of(identities: Sequence[Header], file_names: Iterable[str] = ()) -> dict[str, str]:
    """The columns that a study is looked up by. Search also knows its former details."""
    person, study_uid = Person.of(identities[0]), identities[0]["study_uid"]
    return {
        "study_key": study_uid and hashlib.sha256(ascii(study_uid).encode()).hexdigest()[:32],
        "id_key": person.id[:_INDEXED_CHARACTERS],
        "name_key": person.name_key,
        "search_text": search_text(identities, file_names),
    }


def refresh_keys(study: Study) -> None:
    """Call it whenever the study's details or films change."""
    file_names = [film.file_name for film in study.films]
    family, *given = study.identity["patient_name"].lstrip("=^ ").split("=")[0].split("^")
    study.name = f"{family}, {' '.join(filter(None, given))}".strip(", ") or file_names[0]
    study.patient_id = study.identity["patient_id"][:_INDEXED_CHARACTERS]
    for column, value in keys_of(study.identities, file_names).items():
        setattr(study, column, value)


def fill_in(study: Study, header: Header) -> None:
    """Takes from a further film what the first did not say."""
    blanks = [key for key in _changes_in(header, study.identity) if not study.identity.get(key)]
    study.identity = study.identity | {key: header[key] for key in blanks}


def correct(session: Session, film: Film, resent: Radiograph, by: str) -> str | None:
    """Takes the details of a film that was sent again. Says what changed, if anything did."""
    study, header = film.study, asdict(resent.identity)
    # A copy that still has the former details must not undo their correction.
    if not all(_changes_in(header, identity) for identity in study.identities):
        return None
    changes = {key: header[key] for key in _changes_in(header, study.identity)}
    if changes.keys() == {"issuer"} and "issuer" not in study.identity:  # an earlier release's row
        return None
    for one in study.films if resent.age_years is not None else ():
        one.display = one.display | {"age_years": resent.age_years}
    _replace(session, study, study.identity | changes, by)
    return correction_notice(study)


def undo_correction(store: Store, uid: str, corrections: int, by: str) -> None:
    """Goes back to the details before the latest of this many corrections."""
    with store.writing() as session:
        study = find_study(session, uid)
        if not corrections or corrections != len(study.corrections):
            raise ConflictError("This study's details have changed again. Look at them first.")
        _replace(session, study, study.corrections[-1]["former"], by)


def correction_notice(study: Study) -> str:
    return f"This study's {_named(study.corrections[-1]['changed'])} changed after it first came."


def _named(keys: Iterable[str]) -> str:
    return listed([_DETAILS[key][0] for key in keys])


def _changes_in(header: Header, identity: Header) -> list[str]:
    """A blank, a placeholder or another way to write the same thing is no change."""
    changes = [
        key for key, (_, value_in) in _DETAILS.items() if value_in(header) != value_in(identity)
    ]
    if compare_names(Person.of(header), Person.of(identity)) == Match.AGREES:
        changes = [key for key in changes if key != "patient_name"]
    return [key for key in changes if _DETAILS[key][1](header)]


def _replace(session: Session, study: Study, identity: dict[str, Any], by: str) -> None:
    changed = [key for key in _DETAILS if identity.get(key) != study.identity.get(key)]
    correction = {"at": now(), "former": study.identity, "changed": changed}
    study.identity, study.corrections = identity, [*study.corrections, correction]
    refresh_keys(study)
    audit.add(session, by, "correct", study.uid, _named(changed))
    if study.status == StudyStatus.SIGNED:
        return_to_worklist(study, ReturnCause.DETAILS)
        queue_again(session, study)
