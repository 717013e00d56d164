"""train export, tune and rollback"""

from argparse import Namespace

from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.models.promotion import roll_back
from cxrcap.settings import Settings

from ..edits.redaction import known_words
from ..edits.trial import tune_and_promote
from . import Result
from .options import choices_of


def run(options: Namespace, settings: Settings) -> Result:
    if options.command == "rollback":
        in_use = roll_back(settings.home) or "the shipped one"
        return f"The model in use is {in_use}. Restart the page if it is running."
    if options.command == "export":
        from ..edits.export import export_signed  # only this needs SQLAlchemy

        # Not a site's own model, whose vocabulary might hold its radiologists' names.
        harmless = known_words(load_model(shipped_model()).settings)
        return export_signed(settings, options.out, harmless)
    model, sizes = options.model or settings.model, (options.limit, choices_of(options))
    return tune_and_promote(options.data, model, options.out, settings.home, *sizes)
