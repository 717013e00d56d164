"""Whether a store is whole."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session, aliased

from ..errors import CxrcapError, FilmError
from ..support.parallel import in_parallel
from ..support.progress import progress
from . import stored_tables
from .archive import state_of
from .database import Store
from .schema import TRIGGERS, Film, Outcome, Revision, StoredDraft, Study
from .statuses import FilmState, RevisionKind, StudyStatus


def _has(
    table: type[Film | Outcome | Revision | StoredDraft], **values: str
) -> ColumnElement[bool]:
    tests = (getattr(table, name) == value for name, value in values.items())
    return exists().where(table.study_id == Study.id, *tests)


_SIGNED = Study.status == StudyStatus.SIGNED
_HAS_NO_GAP = func.max(Revision.number) == func.count(Revision.id)
_FAULTS = {
    "has no film": ~_has(Film),
    "has lost its draft": _has(Film, state=FilmState.DRAFTED) & ~_has(StoredDraft),
    "has lost its edits": (Study.status == StudyStatus.EDITING) & ~_has(Revision),
    "has lost a revision": Study.id.in_(
        select(Revision.study_id).group_by(Revision.study_id).having(~_HAS_NO_GAP)
    ),
    "has lost its signature": _SIGNED & ~_has(Revision, kind=RevisionKind.SIGNATURE),
    "has a signature, but is not marked signed": ~_SIGNED
    & _has(Revision, kind=RevisionKind.SIGNATURE),
    "has an outcome, but no signature": ~_SIGNED & _has(Outcome),
}
_REWRITE = aliased(StoredDraft)
_LATER_FAULTS = {  # an older store lacks the columns
    "has lost a redraft": exists().where(
        _REWRITE.study_id == Study.id,
        _REWRITE.original_id.is_not(None),
        ~exists().where(StoredDraft.id == _REWRITE.original_id),
    ),
}


def faults_of(store: Store) -> Iterator[str]:
    """Changes nothing. No line names a patient."""
    with store.reading() as session:
        yield from _faults_in_tables(store, session)
        films = session.execute(select(Film.digest, Study.uid).join(Study)).all()

    states = in_parallel(state_of, (store.archive.path(digest) for digest, _ in films))
    for (digest, uid), state in zip(progress(films, "Checking"), states, strict=True):
        if state and _is_still_stored(store, digest):
            yield f"Study {uid[:8]}: the file of film {digest[:8]} {state}."
    for path in store.archive.others():
        if (state := state_of(path)) and path.exists():
            yield f"others/{path.name} {state}."


def require_whole_films(store: Store, study: Study) -> None:
    """Call it in the transaction that signs."""
    try:
        for film in study.films:
            store.archive.content(film.digest)
    except FilmError as error:
        raise CxrcapError(f"Not signed. {error}") from None


def orphaned_films(store: Store) -> list[Path]:
    """Films of no study, as an import or a restore leaves when it is cut short."""
    digests = set(store.archive.digests())
    with store.reading() as session:
        digests -= set(session.scalars(select(Film.digest)))
    return sorted(map(store.archive.path, digests))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, TypeError):
        return False
    return True


def _faults_in_tables(store: Store, session: Session) -> Iterator[str]:
    connection = session.connection()
    yield from (f"The database is damaged. {x}" for x in store.backend.damage(connection))
    triggers = set(connection.exec_driver_sql(store.backend.list_triggers).scalars())
    tables = stored_tables.tables_in(session)
    wanted = [name for table in tables for name in TRIGGERS.get(table.name, ())]
    for name in sorted({*wanted, *store.backend.own_triggers} - triggers):
        yield f"The trigger {name} is gone."
    for table in tables:
        if columns := [
            x
            for x in stored_tables.columns_in(session, table)
            if x in stored_tables.json_columns(table)
        ]:
            owner = "id" if table.name == "studies" else "study_id"
            for row in chain.from_iterable(
                stored_tables.batches(session, table, [owner, *columns])
            ):
                if not all(_is_json(row[name]) for name in columns):
                    uid = session.scalar(select(Study.uid).where(Study.id == row[owner]))
                    yield f"Study {uid!s:.8}: a row of {table.name} is damaged."
    for fault, test in (_FAULTS | (_LATER_FAULTS if store.version >= "0006" else {})).items():
        for uid in session.scalars(select(Study.uid).where(test)):
            yield f"Study {uid[:8]} {fault}."


def _is_still_stored(store: Store, digest: str) -> bool:
    """By the id alone: an older store lacks some of a film's columns."""
    with store.reading() as session:
        return session.scalar(select(Film.id).where(Film.digest == digest)) is not None
