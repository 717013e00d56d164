"""cxrcap erase"""

import sys
from argparse import Namespace

from ..errors import CxrcapError
from ..service.administration import erase
from ..service.context import command_context
from ..settings import Settings
from ..store.outbox import has_undelivered
from ..store.studies import full_id
from ..store.worklist import describe_study
from .console import say


def run(options: Namespace, settings: Settings) -> int:
    context = command_context(settings, create=False)
    store = context.store
    uids = dict.fromkeys(full_id(store, start) for start in options.studies)
    for uid in uids:
        if has_undelivered(store, uid):
            say(f"{uid[:8]} has a report that has not reached the PACS. Erasing cancels it.")
    if not options.yes:
        for uid in uids:
            study = describe_study(store, uid)
            say(f"{uid:.8}  {study.status:8} {study.name} {study.patient_id}")
        if not sys.stdin.isatty() or input('Type "erase" to erase these for good: ') != "erase":
            raise CxrcapError("Nothing was erased. Confirm at a terminal, or give --yes.")
    erase(context, uids)
    say(f"Erased {', '.join(uid[:8] for uid in uids)}.")
    return 0
