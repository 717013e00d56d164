"""cxrcap status"""

import json
from argparse import Namespace
from collections.abc import Iterable

from ..connections.manager import Connections, ConnectionStatus
from ..settings import Settings
from ..store.database import Store
from ..store.records import UnsentDelivery
from ..store.serialisation import as_json
from .console import say


def run(options: Namespace, settings: Settings) -> int:
    status = Connections(Store.of(settings), settings).status()
    lines = [
        *setup_lines(status),
        *unsent_lines(status.unsent),
        *(f"Not imported from {x.source}: {x.name}. {x.reason}" for x in status.rejections),
    ]
    for line in [json.dumps(as_json(status))] if options.json else lines:
        say(line)
    return int(bool(status.delayed or status.failed))


def setup_lines(status: ConnectionStatus) -> list[str]:
    senders = f", from {', '.join(status.senders)}" if status.receiver else ""
    return [
        f"DICOM receiver: {status.receiver or 'off'}{senders}",
        f"Watched folder: {status.folder or 'off'}",
        f"PACS: {status.pacs or 'off'}",
    ]


def unsent_lines(deliveries: Iterable[UnsentDelivery]) -> list[str]:
    line = "Not sent{}: {study:.8} {kind}, revision {revision}, {state}. {problem}"
    return [line.format(" again" if x.stored_at else "", **vars(x)).rstrip() for x in deliveries]
