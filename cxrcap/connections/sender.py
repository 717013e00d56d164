"""Empties the outbox into the PACS."""

import logging

from ..errors import PacsError
from ..exchange.formats import export
from ..settings import Node, Settings
from ..store import outbox
from ..store.database import Store, StoreError
from ..support.background import Worker, explain
from .pacs import SOP_CLASSES, associate, store_in

_log = logging.getLogger(__name__)


class Sender(Worker):
    """A parcel is marked sent only after the PACS says so, so a crash can at worst repeat it."""

    activity = "Sending to the PACS"
    pause_seconds = 1.0

    def __init__(self, store: Store, pacs: Node, settings: Settings) -> None:
        super().__init__()
        self._store, self._pacs, self._settings = store, pacs, settings
        self._last_logged = ""

    def work(self) -> None:
        parcels, held_back = outbox.take_due(self._store), dict[tuple[str, str], str]()
        for position, parcel in enumerate(parcels):
            if self.stopping:
                return
            if problem := held_back.get((parcel.study, parcel.kind)):
                self._record([parcel], "waiting", problem)  # an addendum waits for its report
                continue
            try:
                self._send(parcel)
            except PacsError as error:
                if not error.is_reachable:
                    self._record(parcels[position:], "waiting", str(error))
                    return
                held_back[parcel.study, parcel.kind] = str(error)
                self._record([parcel], "waiting", str(error))
            except StoreError:
                raise
            except Exception as error:  # one report must not hold up the others
                self._record([parcel], "failed", explain(error))
            else:
                self._record([parcel], "sent")

    def _send(self, parcel: outbox.Parcel) -> None:
        settings = self._settings
        with associate(settings.title, self._pacs, SOP_CLASSES[parcel.kind]) as association:
            files = export(
                self._store, parcel.study, parcel.kind, parcel.revision, settings.institution
            )
            for file in files:
                store_in(association, file)

    def _record(self, parcels: list[outbox.Parcel], state: str, problem: str = "") -> None:
        outbox.record(self._store, parcels, str(self._pacs), state, problem)
        if problem and problem != self._last_logged:
            _log.warning("A report was not sent. %s", problem)
        self._last_logged = problem
