"""cxrcap list"""

from argparse import Namespace

from ..settings import Settings
from ..store.database import Store
from ..store.serialisation import as_json
from ..store.statuses import WorklistFilter
from ..store.worklist import all_studies
from .console import print_rows

_LINE = "{study:.8}  {status:8} {priority:8} {study_date:8}  {name:28} {patient_id:12} {summary}"


def run(options: Namespace, settings: Settings) -> int:
    rows = all_studies(Store.of(settings), WorklistFilter(options.show), options.search)
    print_rows(map(as_json, rows), _LINE, options)
    return 0
