"""Empties the outbox into the PACS."""

import logging

from pydicom.uid import EnhancedSRStorage

from ..errors import PacsError
from ..service.export import render
from ..settings import Node, Settings
from ..store import outbox
from ..store.database import Store, StoreError
from ..store.statuses import DeliveryState
from ..support.background import Worker, explain
from .pacs import SOP_CLASSES, associate, store_in, takes

_log = logging.getLogger(__name__)


class Sender(Worker):
    """A delivery is marked sent only after the PACS says so, so a crash can at worst repeat it."""

    activity = "Sending to the PACS"
    pause_seconds = 1.0

    def __init__(self, store: Store, pacs: Node, settings: Settings) -> None:
        super().__init__()
        self._store, self._pacs, self._settings = store, pacs, settings
        self._last_logged = ""

    def work(self) -> None:
        pending, held_back = outbox.take_due(self._store), dict[tuple[str, str], str]()
        for position, item in enumerate(pending):
            if self.stopping:
                return
            if problem := held_back.get((item.study, item.kind)):
                self._record(
                    [item], DeliveryState.WAITING, problem
                )  # an addendum waits for its report
                continue
            try:
                self._send(item)
            except PacsError as error:
                if not error.is_reachable:
                    self._record(pending[position:], DeliveryState.WAITING, str(error))
                    return
                held_back[item.study, item.kind] = str(error)
                self._record([item], DeliveryState.WAITING, str(error))
            except StoreError:
                raise
            except Exception as error:  # one report must not hold up the others
                self._record([item], DeliveryState.FAILED, explain(error))
            else:
                self._record([item], DeliveryState.SENT)

    def _send(self, item: outbox.PendingDelivery) -> None:
        settings = self._settings
        with associate(settings.title, self._pacs, SOP_CLASSES[item.kind]) as association:
            is_text_only = not takes(association, EnhancedSRStorage)
            files = render(
                self._store,
                item.study,
                item.kind,
                item.revision,
                settings.institution,
                is_text_only,
            )
            for file in files:
                store_in(association, file)

    def _record(
        self, pending: list[outbox.PendingDelivery], state: DeliveryState, problem: str = ""
    ) -> None:
        outbox.record(self._store, pending, str(self._pacs), state, problem)
        if problem and problem != self._last_logged:
            _log.warning("A report was not sent. %s", problem)
        self._last_logged = problem
