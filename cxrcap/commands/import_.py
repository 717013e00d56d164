"""cxrcap import"""

import json
from argparse import Namespace
from dataclasses import asdict

from ..engine import Engine
from ..errors import CxrcapError
from ..imaging.read import walk
from ..settings import Settings
from ..store.database import Store
from ..store.intake import import_path
from ..store.queue import draft_next, waiting
from ..store.worklist import describe_study
from .output import progress, say


def run(options: Namespace, settings: Settings) -> int:
    if not (files := list(walk(options.paths))):
        raise CxrcapError("There are no files in the folders given.")
    engine, store = Engine.load(options.model or settings.model), Store(settings.home)
    arrivals = [
        arrival
        for file in progress(files, len(files), "Importing")
        for arrival in import_path(store, file)
    ]
    for _ in progress(iter(lambda: draft_next(store, engine), False), waiting(store), "Drafting"):
        pass

    for arrival in arrivals:
        record = asdict(arrival) | {"status": None}
        if arrival.study:
            study = describe_study(store, arrival.study)
            record["status"] = study["status"]
            if study["status"] in ("refused", "failed"):
                record["reason"] = study["summary"]
        outcome = ", ".join(filter(None, [record["outcome"], record["status"]]))
        line = f"{arrival.file}: {outcome}. {record['reason'] or ''}".rstrip()
        say(json.dumps(record) if options.json else line)
    return 0 if all(arrival.study for arrival in arrivals) else 1
