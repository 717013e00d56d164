"""Drafting ahead. The queue is the films table, so it survives a restart and can be shared."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING

from sqlalchemy import func, select, update

from ..draft import Draft
from ..errors import FilmError, LateralFilmError
from ..language.findings import ACUTE_FINDINGS, CRITICAL_FINDINGS
from .database import Store, StoreError
from .drafts import original_draft, to_row
from .schema import Film
from .worklist import refresh_status

if TYPE_CHECKING:
    from ..engine import Engine

_POLL_SECONDS = 2.0
_log = logging.getLogger(__name__)


def waiting(store: Store) -> int:
    with store.reading() as session:
        return session.scalar(select(func.count(Film.id)).where(Film.state == "queued")) or 0


def retry_failed(store: Store) -> None:
    with store.writing() as session:
        session.execute(update(Film).where(Film.state == "failed").values(state="queued"))


def draft_next(store: Store, engine: Engine) -> bool:
    """Draft the film that has waited longest. False if none waits."""
    with store.reading() as session:
        film = session.scalar(select(Film).where(Film.state == "queued").order_by(Film.id).limit(1))
    if film is None:
        return False

    draft, state, reason = None, "drafted", ""
    try:
        draft = engine.draft(store.archive.read(film.digest))
    except FilmError as error:
        state = "lateral" if isinstance(error, LateralFilmError) else error.status
        reason = str(error)
    except Exception:  # one film must not stop the queue, nor pass for a normal one
        _log.exception("Drafting film %d failed", film.id)
        state, reason = "failed", "The model failed on this film. The server's log says why."

    with store.writing() as session:
        film = session.get_one(Film, film.id)
        if film.state != "queued":  # another process got there first
            return True
        study = film.study
        if draft and original_draft(session, study):
            state = "spare"
        elif draft:
            session.add(to_row(draft, film))
            if study.status != "signed":
                study.summary = draft.impression
        if draft and study.status != "signed":
            study.rank = max(study.rank, _rank(draft))
        film.state, film.reason = state, reason
        refresh_status(study)
    return True


def _rank(draft: Draft) -> int:
    calls = {concept.name: concept.call for concept in draft.concepts}
    if any(calls.get(name, "absent") != "absent" for name in CRITICAL_FINDINGS):
        return 2
    return int(any(calls[name] == "present" for name in ACUTE_FINDINGS))


class Drafter:
    """Works through the queue on a thread of its own."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="drafter", daemon=True)

    def start(self) -> None:
        retry_failed(self._store)
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping:
            self._wake.clear()
            try:
                if draft_next(self._store, self._engine):
                    continue
            except StoreError as error:
                _log.error("Drafting is paused. %s", error)
            self._wake.wait(_POLL_SECONDS)
