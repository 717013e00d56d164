"""The connections that the settings ask for, and how they stand. With none, nothing is loaded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from ..settings import Settings
from ..store import inbox, outbox
from ..store.database import Store
from ..support.background import Worker


class Hub:
    """The connections run inside a `with` block. `on_film` hears of each film that they store."""

    def __init__(
        self, store: Store, settings: Settings, on_film: Callable[[], None] = lambda: None
    ) -> None:
        self._store, self._settings, self._on_film = store, settings, on_film
        self._workers: list[Worker] = []

    def __enter__(self) -> Hub:
        store, settings = self._store, self._settings
        with ExitStack() as running:
            if settings.receiver:
                from .receiver import Receiver

                running.enter_context(Receiver(store, settings.receiver, settings, self._on_film))
            if settings.watch:
                from .folder import Watcher

                self._workers.append(Watcher(store, settings.watch, settings, self._on_film))
            if settings.pacs:
                from .sender import Sender

                outbox.retry_unsent(store)  # the settings may have been put right
                self._workers.append(Sender(store, settings.pacs, settings))
            for worker in self._workers:
                running.enter_context(worker)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def summary(self) -> dict[str, Any]:
        return outbox.count_unsent(self._store) | {
            "turned_away": inbox.count_rejections(self._store),
            "problems": [
                f"{w.activity} is paused. {w.problem}" for w in self._workers if w.problem
            ],
        }

    def status(self) -> dict[str, Any]:
        settings = self._settings
        return self.summary() | {
            "receiver": settings.receiver and str(settings.receiver),
            "senders": list(map(str, settings.senders)),
            "folder": settings.watch and str(settings.watch),
            "pacs": settings.pacs and str(settings.pacs),
            "pacs_gets": list(settings.pacs_gets),
            "auto_send": settings.auto_send,
            "unsent": outbox.unsent(self._store),
            "rejections": inbox.rejections(self._store),
        }
