"""train all, full, anatomy and refit"""

from argparse import Namespace

from cxrcap.models.checkpoint import shipped_model
from cxrcap.settings import Settings

from ..data.corpus import read_corpus
from ..data.rows import DataError
from ..pipeline import Recipe, train_all
from ..refit import Refit, refit
from ..vision.pipeline import make_anatomy
from .options import choices_of, from_options


def run(options: Namespace, _: Settings) -> str:
    data, out, limit, choices = options.data, options.out, options.limit, choices_of(options)
    if options.more_films and not options.more_films.is_dir():
        raise DataError(f"--more-films {options.more_films} is not a folder.")
    more_films = options.more_films or data.resolve().parent.parent
    if options.command == "anatomy":
        make_anatomy(read_corpus(data, more_films, limit), options.outlines, out, limit, choices)
        return f"The network is in {out}. Give that folder as --anatomy."
    if options.command == "refit":
        model = options.model or shipped_model()
        refit(data, model, out, more_films, from_options(Refit, options))
    else:
        train_all(data, out, more_films, from_options(Recipe, options))
    return f"The model is in {out}. Its work/ is needed only to resume."
