"""cxrcap list"""

import json
from argparse import Namespace

from ..settings import Settings
from ..store.database import Store
from ..store.worklist import all_studies
from .console import say

_LINE = "{study:.8}  {status:8} {priority:8} {study_date:8}  {name:28} {patient_id:12} {summary}"


def run(options: Namespace, settings: Settings) -> int:
    for study in all_studies(Store(settings.home), options.show, options.search):
        shown = {name: value or "" for name, value in study.items()}
        say(json.dumps(study) if options.json else _LINE.format(**shown))
    return 0
