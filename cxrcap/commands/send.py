"""cxrcap send"""

from argparse import Namespace

from ..connections.sender import Sender
from ..service.context import command_context
from ..service.reporting import queue_for_pacs
from ..settings import Settings
from ..store import outbox
from ..store.studies import full_id
from .console import say
from .status import unsent_lines


def run(options: Namespace, settings: Settings) -> int:
    pacs, context = settings.required_pacs(), command_context(settings)
    store = context.store
    for uid in [full_id(store, start) for start in options.studies]:
        queue_for_pacs(context, uid)
    outbox.retry_unsent(store)
    Sender(store, pacs, settings).work()
    unsent = outbox.unsent(store)
    for line in unsent_lines(unsent) or [f"The outbox is empty: all was stored by {pacs}."]:
        say(line)
    return int(bool(unsent))
