"""train evaluate and its kin, perturb and calibrate"""

from argparse import Namespace
from typing import Any

from cxrcap import Engine
from cxrcap.settings import Settings

from ..data.cases import is_chestxray14, is_table_of_studies
from ..metrics.overlap import check_available
from ..scoring.anatomy import evaluate_anatomy
from ..scoring.evaluate import evaluate
from ..scoring.nih import evaluate_nih
from ..scoring.panel import evaluate_panel
from ..scoring.perturb import perturb
from ..scoring.writing import evaluate_writing
from ..site.commands import run_at_site


def run(options: Namespace, settings: Settings) -> dict[str, Any]:
    if options.command == "calibrate":
        return run_at_site(options, settings)
    if options.command in ("evaluate", "evaluate-nih"):
        return _evaluate(options, settings)
    arguments = (options.data, Engine.load(options.model), options.split, options.limit)
    if options.command == "evaluate-writing":
        return evaluate_writing(*arguments, options.only, options.with_drafts, options.nih)
    if options.command == "evaluate-panel":
        return evaluate_panel(*arguments, options.panel)
    return (perturb if options.command == "perturb" else evaluate_anatomy)(*arguments)


def _evaluate(options: Namespace, settings: Settings) -> dict[str, Any]:
    """A research set is scored as its papers do, unless a report is asked for."""
    data, chosen = options.data, (options.split or "val", options.limit)
    if data and not options.report:
        if is_table_of_studies(data):
            check_available(options.scores)
            return evaluate(data, Engine.load(options.model), *chosen, options.plot, options.scores)
        if is_chestxray14(data):
            return evaluate_nih(data, Engine.load(options.model), *chosen)
    return run_at_site(options, settings)
