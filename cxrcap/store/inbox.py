"""Bookkeeping for films that arrive with nobody watching."""

from collections.abc import Iterable

from sqlalchemy import delete, func, select

from . import audit, erased
from .database import Store
from .records import Arrival, RejectedFile
from .schema import Rejection, WatchedFile
from .serialisation import fields_of
from .statuses import ImportOutcome

_LISTED = 200


def note_arrivals(store: Store, source: str, name: str, arrivals: Iterable[Arrival]) -> None:
    """Keeps the reasons for what `name` did not bring in, in place of any earlier ones."""
    reasons = {one.file: one.reason for one in arrivals if one.outcome == ImportOutcome.REJECTED}
    within = Rejection.name.startswith(f"{name}/", autoescape=True)  # the files in a zip
    same = Rejection.name.in_([name, *reasons]) | within
    with store.writing() as session:
        session.execute(delete(Rejection).where(Rejection.source == source, same))
        session.add_all(Rejection(source=source, name=x, reason=why) for x, why in reasons.items())


def keep_other_object(store: Store, content: bytes, source: str) -> None:
    """Keeps a DICOM object that is no film, unless it belongs to a study that was erased."""
    fingerprints = erased.fingerprints_of_object(content)
    with store.writing() as session:
        if uid := erased.study_with(session, fingerprints):
            audit.add(session, source, "erase", uid, "an object that came back was not kept")
        else:
            store.archive.keep_other_object(content)


def rejected_names(store: Store, source: str) -> set[str]:
    with store.reading() as session:
        return set(session.scalars(select(Rejection.name).where(Rejection.source == source)))


def rejections(store: Store) -> list[RejectedFile]:
    """The latest, newest first."""
    with store.reading() as session:
        rows = session.scalars(select(Rejection).order_by(Rejection.id.desc()).limit(_LISTED))
        return [RejectedFile(**fields_of(row, RejectedFile)) for row in rows]


def count_rejections(store: Store) -> int:
    with store.reading() as session:
        return session.scalar(select(func.count(Rejection.id))) or 0


def clear_rejections(store: Store, ids: Iterable[int]) -> None:
    with store.writing() as session:
        session.execute(delete(Rejection).where(Rejection.id.in_(list(ids))))


def watched_files(store: Store) -> set[str]:
    with store.reading() as session:
        return set(session.scalars(select(WatchedFile.fingerprint)))


def remember_file(store: Store, fingerprint: str) -> None:
    with store.writing() as session:
        if not session.scalar(select(WatchedFile.id).where(WatchedFile.fingerprint == fingerprint)):
            session.add(WatchedFile(fingerprint=fingerprint))
