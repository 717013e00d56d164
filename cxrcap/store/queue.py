"""Drafting ahead. The queue is the films table, so it survives a restart and can be shared."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import func, select, update

from ..draft import Draft
from ..drafting.priority import priority_of
from ..errors import FilmError, LateralFilmError
from ..imaging.radiograph import GATE_TAGS, Radiograph
from ..support.background import Worker, explain
from ..support.parallel import WORKERS, in_parallel
from .database import Store, stored_film
from .drafts import original_draft, to_row
from .schema import Film, Study
from .worklist import refresh_status

if TYPE_CHECKING:
    from ..engine import Engine

_log = logging.getLogger(__name__)


def waiting(store: Store, studies: Collection[str] | None = None) -> int:
    """How many films have yet to be drafted: of these studies, or of all."""
    query = select(func.count(Film.id)).where(Film.state == "queued")
    if studies is not None:
        query = query.join(Study).where(Study.uid.in_(studies))
    with store.reading() as session:
        return session.scalar(query) or 0


def retry_failed(store: Store) -> None:
    with store.writing() as session:
        session.execute(update(Film).where(Film.state == "failed").values(state="queued"))


def draft_waiting(store: Store, engine: Engine) -> Iterator[str]:
    """Drafts films in the order that they came until none waits, and yields each one's digest."""
    in_hand: set[str] = set()

    def attempt(film: Film) -> tuple[str, Draft | None, str, str]:
        try:
            return film.digest, engine.draft(_radiograph(store, film)), "drafted", ""
        except FilmError as error:
            state = "lateral" if isinstance(error, LateralFilmError) else error.status
            return film.digest, None, state, str(error)
        except Exception as error:  # one film must not stop the queue, nor pass for a normal one
            _log.error("Drafting film %.8s failed. %s", film.digest, explain(error))
            reason = "The model failed on this film. The server's log says why."
            return film.digest, None, "failed", reason

    for outcome in in_parallel(attempt, _claimed(store, in_hand)):
        _record(store, *outcome)
        in_hand.remove(outcome[0])
        yield outcome[0]


def _claimed(store: Store, in_hand: set[str]) -> Iterator[Film]:
    """A few studies at a time, the least claimed first.

    So processes share the work, and a dead one's films are taken up with no timeout to wait for.
    A study goes whole to one process, which keeps its first frontal film the drafted one.
    """
    while True:
        free = (Film.state == "queued", Film.digest.not_in(in_hand))
        first = select(Film.study_id).where(*free).order_by(Film.claims, Film.id).limit(WORKERS)
        with store.reading() as session:  # an idle drafter takes no lock
            if session.scalar(first) is None:
                return
        with store.writing() as session:
            query = select(Film).where(Film.study_id.in_(session.scalars(first).all()))
            films = [
                film
                for film in session.scalars(query.order_by(Film.id))
                if film.state == "queued" and film.digest not in in_hand
            ]
            for film in films:
                film.claims += 1
        in_hand.update(film.digest for film in films)
        yield from films


def _radiograph(store: Store, film: Film) -> Radiograph:
    """From the levels that the import decoded, where the row says enough to do without the file."""
    shown = film.display
    if not shown.keys() >= set(GATE_TAGS):
        return store.archive.read(film.digest)
    levels = np.frombuffer(store.archive.levels(film.digest), "<u2")
    tags = {name: shown[name] for name in GATE_TAGS}
    return Radiograph(levels.reshape(shown["rows"], -1), tuple(shown["window"]), **tags)


def _record(store: Store, digest: str, draft: Draft | None, state: str, reason: str) -> None:
    with store.writing() as session:
        # By digest, since SQLite gives an erased film's id to the next one.
        film = stored_film(session, digest)
        if film is None or film.state != "queued":  # erased, or another process got there first
            return
        study = film.study
        if draft and original_draft(session, study):
            state = "spare"
        elif draft:
            session.add(to_row(draft, film))
            if study.status != "signed":
                study.summary = draft.impression
        if draft and (study.status != "signed" or film.is_late):
            study.rank, study.urgency = max((study.rank, study.urgency), priority_of(draft))
        film.state, film.reason = state, reason
        refresh_status(study)


class Drafter(Worker):
    activity = "Drafting"

    def __init__(self, store: Store, engine: Engine) -> None:
        super().__init__()
        self._store, self._engine = store, engine

    def __enter__(self) -> Drafter:
        retry_failed(self._store)
        return super().__enter__()

    def work(self) -> None:
        for _ in draft_waiting(self._store, self._engine):
            if self.stopping:
                return
