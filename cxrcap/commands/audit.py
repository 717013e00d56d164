"""cxrcap audit"""

from argparse import Namespace

from ..service.administration import audit_log
from ..service.context import command_context
from ..settings import Settings
from ..store.serialisation import as_json
from .console import print_rows

_LINE = "{created_at}  {action:12} {study:8.8}  {actor:24} {detail}"


def run(options: Namespace, settings: Settings) -> int:
    since = options.since.isoformat() if options.since else ""
    rows = audit_log(command_context(settings, create=False), options.study, options.user, since)
    print_rows(map(as_json, rows), _LINE, options)
    return 0
