"""`evaluate` and `calibrate` for a site: which films, and which model."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from cxrcap import Engine
from cxrcap.models.checkpoint import shipped_model
from cxrcap.settings import Settings

from ..data.cases import Cases, read_cases
from ..data.rows import DataError
from .calibrate import calibrate
from .evaluate import ReportOptions, evaluate_site


@contextmanager
def _films(options: Namespace, settings: Settings) -> Iterator[tuple[Cases, list[bool] | None]]:
    """With the store's recent refusals, if they are its films."""
    if options.data:
        yield read_cases(options.data, options.split, options.limit), None
        return
    if options.split:
        raise DataError("Signed reports have no splits. Leave out --split.")
    # Only the store needs SQLAlchemy.
    from cxrcap.service.context import command_context
    from cxrcap.store import recent

    from .signed import signed_cases

    context = command_context(settings, create=False)
    with closing(context.store) as store:
        yield signed_cases(context, options.limit), recent.refusals(store)


def run_at_site(options: Namespace, settings: Settings) -> dict[str, Any]:
    folder = options.model or settings.model or shipped_model()
    if options.command != "calibrate" and (options.plot or options.scores):
        raise DataError("--plot and --scores are for a table of studies, without --report.")
    with _films(options, settings) as (found, refusals):
        if options.command == "calibrate":
            return calibrate(found, folder, options.out, options.sensitivity, refusals)
        wanted = ReportOptions(options.report, options.identifiers, options.misses)
        return evaluate_site(found, Engine.load(folder), wanted)
