"""cxrcap import"""

import json
from argparse import Namespace
from dataclasses import asdict

from ..engine import Engine
from ..imaging.disc import follow_indexes
from ..service.context import command_context
from ..service.drafter import Drafter, draft_waiting
from ..service.importing import import_files
from ..settings import Settings
from ..store.queue import waiting
from ..store.statuses import NO_DRAFT, ImportOutcome, StudyStatus
from ..store.worklist import describe_study
from ..support.progress import progress
from .console import files_in, say


def run(options: Namespace, settings: Settings) -> int:
    files = files_in(follow_indexes(options.paths))
    engine, context = Engine.load(settings.model, settings.device), command_context(settings)
    arrivals, store, source = [], context.store, context.source
    with Drafter(store, engine) as drafter:
        for arrival in progress(import_files(store, files, source), "Importing", len(files)):
            arrivals.append(arrival)
            drafter.wake()
    for _ in progress(draft_waiting(store, engine), "Drafting", waiting(store)):
        pass

    missed = False
    for arrival in arrivals:
        study = describe_study(store, arrival.study) if arrival.study else None
        status = study.status if study else None
        reason = study.summary if study and status in NO_DRAFT else arrival.reason
        missed |= arrival.outcome == ImportOutcome.REJECTED or status == StudyStatus.FAILED
        outcome = ", ".join(filter(None, [arrival.outcome, status]))
        line = f"{arrival.file}: {outcome}. {reason or ''}".rstrip()
        record = asdict(arrival) | {"reason": reason, "status": status}
        say(json.dumps(record) if options.json else line)
    return int(missed)
