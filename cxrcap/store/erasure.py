"""Erasing a study with all that derives from it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import delete, select

from . import audit, erased
from .database import Store, find_study, stored_film
from .outbox import is_undelivered
from .schema import Delivery, Film, Link, Outcome, PendingDeletion, Revision, StoredDraft, Study


def erase(store: Store, uids: Iterable[str], by: str) -> None:
    """A study's rows go at once. Its files are listed in that transaction, and go after it."""
    for uid in uids:
        _erase_rows(store, uid, by)
    finish_erasures(store)


def _erase_rows(store: Store, uid: str, by: str) -> None:
    with store.reading() as session:
        study = find_study(session, uid)
    # Most are read before the lock is taken, and the few that came meanwhile after.
    earlier = set(store.archive.others())
    others = _filed_under(store, study, earlier)
    with store.writing() as session:
        study = find_study(session, uid)
        others += _filed_under(store, study, set(store.archive.others()) - earlier)
        detail = "its undelivered report was cancelled" if is_undelivered(session, study) else ""
        audit.add(session, by, "erase", uid, detail)  # without it, a trigger keeps the revisions
        erased.remember(session, study)
        digests = [film.digest for film in study.films] + others
        session.add_all(PendingDeletion(digest=digest) for digest in digests)
        revisions = select(Revision.id).where(Revision.study_id == study.id)
        session.execute(delete(Delivery).where(Delivery.revision_id.in_(revisions)))
        session.execute(delete(Link).where(Link.other_id == study.id))
        for table in (Link, Outcome, Revision, StoredDraft, Film):
            session.execute(delete(table).where(table.study_id == study.id))
        session.execute(delete(Study).where(Study.id == study.id))


def finish_erasures(store: Store) -> None:
    """Also completes one that a crash or a long read held up."""
    with store.reading() as session:
        deletions = session.scalars(select(PendingDeletion)).all()
    if not deletions:
        return
    with store.writing() as session:
        for deletion in deletions:
            # The film may have been imported again.
            if not stored_film(session, deletion.digest):
                store.archive.discard(deletion.digest)
    if store.backend.scrub():
        with store.writing() as session:
            for deletion in deletions:
                session.execute(
                    delete(PendingDeletion).filter_by(id=deletion.id, digest=deletion.digest)
                )


def _filed_under(store: Store, study: Study, others: Iterable[Path]) -> list[str]:
    """Reports and heat maps of this study that a PACS sent back, by digest."""
    fingerprints, found = erased.fingerprints_of_study(study), []
    for path in others if fingerprints else ():
        with store.explaining_failures(), suppress(FileNotFoundError):
            if erased.fingerprints_of_object(path.read_bytes()) & fingerprints:
                found.append(path.stem)
    return found
