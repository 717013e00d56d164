"""The connections that the settings ask for, and how they stand. With none, nothing is loaded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from ..settings import Settings
from ..store import inbox, outbox
from ..store.database import Store
from ..store.records import RejectedFile, UnsentCounts, UnsentDelivery
from ..store.serialisation import fields_of
from ..support.background import Worker


@dataclass(frozen=True)
class ConnectionSummary(UnsentCounts):
    turned_away: int
    problems: list[str]


@dataclass(frozen=True)
class ConnectionStatus(ConnectionSummary):
    receiver: str | None
    senders: list[str]
    folder: str | None
    pacs: str | None
    pacs_gets: list[str]
    auto_send: str
    unsent: list[UnsentDelivery]
    rejections: list[RejectedFile]


class Connections:
    """The connections run inside a `with` block. `on_film` hears of each film that they store."""

    def __init__(
        self, store: Store, settings: Settings, on_film: Callable[[], None] = lambda: None
    ) -> None:
        self._store, self._settings, self._on_film = store, settings, on_film
        self._workers: list[Worker] = []

    def __enter__(self) -> Connections:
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

    def summary(self) -> ConnectionSummary:
        return ConnectionSummary(
            **fields_of(outbox.count_unsent(self._store)),
            turned_away=inbox.count_rejections(self._store),
            problems=[f"{w.activity} is paused. {w.problem}" for w in self._workers if w.problem],
        )

    def status(self) -> ConnectionStatus:
        settings = self._settings
        return ConnectionStatus(
            **fields_of(self.summary()),
            receiver=str(settings.receiver) if settings.receiver else None,
            senders=list(map(str, settings.senders)),
            folder=str(settings.watch) if settings.watch else None,
            pacs=str(settings.pacs) if settings.pacs else None,
            pacs_gets=list(settings.pacs_gets),
            auto_send=settings.auto_send,
            unsent=outbox.unsent(self._store),
            rejections=inbox.rejections(self._store),
        )
