"""A DICOM receiver for C-ECHO and C-STORE."""

from __future__ import annotations

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from socketserver import TCPServer
from typing import Any
from weakref import WeakKeyDictionary

from pydicom import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, Association, evt
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer

from ..errors import FilmError, SettingsError
from ..imaging import limits
from ..imaging.syntaxes import SYNTAXES
from ..service.importing import receive
from ..settings import Node, Settings
from ..store.database import Store, StoreError
from ..store.inbox import note_arrivals
from ..store.intake import Source
from ..store.records import Arrival
from ..store.statuses import ImportOutcome
from ..support.background import explain
from .sockets import cut_off, time_out_stalls

# PS3.4 B.2.3
_STORED, _OUT_OF_RESOURCES, _CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
_CALLER_NOT_RECOGNISED = (1, 1, 3)  # PS3.8 9.3.4: result, source, reason
_PDU_BYTES = 2**18
SILENT_SECONDS = 60

_log = logging.getLogger(__name__)


def _is_at(sender: Node, address: str) -> bool:
    with suppress(OSError):  # looked up each time, since a name can move
        return address in socket.gethostbyname_ex(sender.host)[2]
    return False


class _Server(ThreadedAssociationServer):
    senders: tuple[Node, ...] = ()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Nothing is even read from an address that no sender has."""
        if not (is_named := any(_is_at(sender, client_address[0]) for sender in self.senders)):
            _log.warning(
                "Refused a DICOM connection from %s: no sender is there.", client_address[0]
            )
        return is_named


class Receiver:
    """Listens inside a `with` block, and calls `on_film` after each one is stored."""

    def __init__(
        self, store: Store, node: Node, settings: Settings, on_film: Callable[[], None]
    ) -> None:
        self._store, self._node, self._settings, self._on_film = store, node, settings, on_film
        self._senders = settings.senders
        self._pending_bytes: WeakKeyDictionary[Association, int] = WeakKeyDictionary()

    def __enter__(self) -> Receiver:
        entity = AE(self._node.title)
        entity.require_called_aet = True
        entity.network_timeout, entity.acse_timeout = SILENT_SECONDS, SILENT_SECONDS / 2
        entity.maximum_pdu_size = _PDU_BYTES
        entity.add_supported_context(Verification)
        # Any class, as with uploads: many senders give up on a study at the first one refused.
        for context in AllStoragePresentationContexts:
            entity.add_supported_context(str(context.abstract_syntax), list(SYNTAXES))
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, time_out_stalls),
            (evt.EVT_REQUESTED, self._check_sender),
            (evt.EVT_DATA_RECV, self._check_size),
            (evt.EVT_C_STORE, self._receive),
        ]
        try:
            address = (self._node.host, self._node.port)
            server = entity.make_server(address, evt_handlers=handlers, server_class=_Server)
        except OSError as error:
            raise SettingsError(
                f"The DICOM receiver cannot listen on {self._node.host}:{self._node.port}: "
                f"{error.strerror}. Check CXRCAP_DICOM_LISTEN."
            ) from error
        assert isinstance(server, _Server)
        server.senders, self._server = self._senders, server
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        TCPServer.shutdown(self._server)  # pynetdicom's own is for servers that it started
        self._server.server_close()
        for association in self._server.active_associations:
            cut_off(association)  # or a stalled sender would hold up the abort
            association.abort()

    def _check_sender(self, event: evt.Event) -> None:
        caller = event.assoc.requestor
        title = getattr(caller.primitive, "calling_ae_title", "").strip()
        if not any(one.title == title and _is_at(one, caller.address) for one in self._senders):
            event.assoc.acse.send_reject(*_CALLER_NOT_RECOGNISED)
            _log.warning("Refused the DICOM sender %r at %s: not named.", title, caller.address)
            event.assoc.kill()

    def _check_size(self, event: evt.Event) -> None:
        """An object is held in memory until it is whole, so one past the limit is cut off."""
        before = self._pending_bytes.get(event.assoc, 0)
        self._pending_bytes[event.assoc] = pending = before + len(event.data)
        if before <= limits.MAX_FILE_BYTES + _PDU_BYTES < pending:
            megabytes = limits.MAX_FILE_BYTES // 2**20
            self._turn_away(event, "An object", f"It is larger than {megabytes} MB.")
            event.assoc.dul.socket.close()  # type: ignore[union-attr]

    def _receive(self, event: evt.Event) -> int | Dataset:
        """The status for the sender. Success lets it delete its copy, so it means on disk."""
        self._pending_bytes[event.assoc] = 0
        name, content = f"{event.file_meta.MediaStorageSOPInstanceUID}.dcm", event.encoded_dataset()
        sender = f"{event.assoc.requestor.ae_title} (DICOM)"
        source = Source(sender, is_unattended=True, settings=self._settings)
        try:
            arrival = receive(self._store, name, content, source)
        except FilmError as error:
            self._turn_away(event, name, str(error))
            return _failure(_CANNOT_UNDERSTAND, str(error))
        except Exception as error:
            _log.error("A film that was received could not be stored. %s", explain(error))
            return _failure(_OUT_OF_RESOURCES, "cxrcap cannot store the film. Send it again later.")
        if arrival:
            self._note(event, arrival)
            self._on_film()
        return _STORED

    def _turn_away(self, event: evt.Event, name: str, reason: str) -> None:
        _log.warning("Turned away an object from %s. %s", event.assoc.requestor.ae_title, reason)
        self._note(event, Arrival(name, ImportOutcome.REJECTED, reason=reason))

    def _note(self, event: evt.Event, arrival: Arrival) -> None:
        with suppress(StoreError):  # the sender has its answer either way
            note_arrivals(self._store, event.assoc.requestor.ae_title, arrival.file, [arrival])


def _failure(status: int, comment: str) -> Dataset:
    answer = Dataset()
    answer.Status, answer.ErrorComment = status, comment[:64]
    return answer
