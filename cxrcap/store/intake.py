"""One film into its study, in one transaction."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from sqlalchemy import select

from ..imaging.read import decode_film
from ..settings import Settings
from . import after_signing, audit, details, erased, grouping
from .database import Store, stored_film
from .displays import display_of
from .outbox import queue_on_signing
from .records import Arrival
from .schema import Film, Study, storable
from .statuses import FilmState, ImportOutcome, ReturnCause, StudyStatus
from .worklist import refresh_status

_WAS_ERASED = (
    "Its study was erased, but its file is still in the folder. "
    "To have it back, upload it or use `cxrcap import`."
)

# Gives the name and the content to store in place of a file's own.
Anonymiser = Callable[[bytes], tuple[str, bytes]]


@dataclass(frozen=True)
class Source:
    name: str  # for the audit log
    is_unattended: bool = False  # the receiver or the watched folder
    anonymise: Anonymiser | None = None
    settings: Settings | None = None  # for a study that was signed before it was received
    restores_erased: bool = True  # not so a folder, where a file is met again with nobody asking


def import_film(store: Store, name: str, content: bytes, source: Source) -> Arrival:
    """Returns once the file and its row would outlast a power cut. Raises `FilmError`."""
    file_name, content = (
        source.anonymise(content) if source.anonymise else (Path(name).name, content)
    )
    file_name, received = storable(file_name), source.is_unattended
    digest = hashlib.sha256(content).hexdigest()
    owner = select(Study).join(Film).where(Film.digest == digest)
    with store.reading() as session:
        known = session.scalar(owner)
    if known and store.archive.is_whole(digest) and (known.received or not received):
        return Arrival(name, ImportOutcome.DUPLICATE, known.uid)

    radiograph = decode_film(content)
    identity = asdict(radiograph.identity)
    fingerprints = erased.fingerprints_of_film(digest, identity, radiograph.instance_uid)
    original = None if known else grouping.stored_original(store, radiograph)
    if not original:
        store.archive.cache(digest, radiograph.levels)
    with store.writing() as session:
        known = session.scalar(owner)
        if not (known or source.restores_erased) and (
            uid := erased.study_with(session, fingerprints)
        ):
            store.archive.discard(digest)  # its levels
            # A file's name can be the patient's.
            return Arrival(f"A film of study {uid[:8]}", ImportOutcome.REJECTED, reason=_WAS_ERASED)
        erased.forget(session, fingerprints | erased.fingerprints_of_reports(identity))
        # The original may just have been erased.
        copied = stored_film(session, original) if original and not known else None
        study = known or (copied.study if copied else grouping.study_for(session, radiograph))
        correction = details.correct(session, copied, radiograph, source.name) if copied else None
        if study and received and not study.received:
            study.received = True
            queue_on_signing(session, study, source.settings)
        if not copied:
            store.archive.keep(digest, content)
        if (
            repaired := known and stored_film(session, digest)
        ) and repaired.state == FilmState.FAILED:
            repaired.state = FilmState.QUEUED
            refresh_status(repaired.study)
        if study and (known or copied):
            return Arrival(name, ImportOutcome.DUPLICATE, study.uid, correction)
        study = study or Study(identity=identity, received=received)
        session.add(study)
        film = Film(
            digest=digest,
            file_name=file_name,
            instance_uid=radiograph.instance_uid,
            display=display_of(radiograph),
        )
        study.films.append(film)
        if study.status == StudyStatus.SIGNED:
            film.is_late = True
            after_signing.return_to_worklist(study, ReturnCause.FILM)
        else:
            details.fill_in(study, identity)
        details.refresh_keys(study)
        session.flush()
        refresh_status(study)
        audit.add(session, source.name, "import", study.uid)
        return Arrival(name, ImportOutcome.STORED, study.uid)
