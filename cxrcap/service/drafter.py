"""Drafts the queued films, ahead of the reader."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from ..drafting.priority import priority_of
from ..errors import ChildFilmError, FilmError, LateralFilmError
from ..store import queue
from ..store.database import Store, StoreError
from ..store.displays import stored_radiograph
from ..store.queue import DraftResult
from ..store.statuses import FilmState
from ..support.background import Worker, explain
from ..support.parallel import WORKERS, in_parallel

if TYPE_CHECKING:
    from ..engine import Engine

_log = logging.getLogger(__name__)


def draft_waiting(store: Store, engine: Engine) -> Iterator[str]:
    """Drafts films in the order that they came until none waits, and yields each one's digest."""
    in_progress: set[str] = set()
    for result in in_parallel(partial(_draft, store, engine), _claimed(store, in_progress)):
        queue.record(store, result)
        in_progress.remove(result.digest)
        yield result.digest


def _claimed(store: Store, in_progress: set[str]) -> Iterator[str]:
    while (digests := queue.claim(store, in_progress, WORKERS)) is not None:
        in_progress.update(digests)
        yield from digests


def _draft(store: Store, engine: Engine, digest: str) -> DraftResult:
    try:
        draft = engine.draft(stored_radiograph(store, digest))
    except StoreError:  # the film stays queued until the store is back
        raise
    except ChildFilmError as error:
        return DraftResult(digest, FilmState.CHILD, str(error))
    except LateralFilmError as error:
        return DraftResult(digest, FilmState.LATERAL, str(error))
    except FilmError as error:
        return DraftResult(digest, FilmState(error.status), str(error))
    except Exception as error:  # one film must not stop the queue, nor pass for a normal one
        _log.error("Drafting film %.8s failed. %s", digest, explain(error))
        reason = "The model failed on this film. The server's log says why."
        return DraftResult(digest, FilmState.FAILED, reason)
    return DraftResult(digest, FilmState.DRAFTED, draft=draft, priority=priority_of(draft))


class Drafter(Worker):
    activity = "Drafting"

    def __init__(self, store: Store, engine: Engine) -> None:
        super().__init__()
        self._store, self._engine = store, engine

    def __enter__(self) -> Drafter:
        queue.retry_failed(self._store)
        return super().__enter__()

    def work(self) -> None:
        for _ in draft_waiting(self._store, self._engine):
            if self.stopping:
                return
