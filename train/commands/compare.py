"""train compare"""

from argparse import Namespace

from cxrcap import Engine
from cxrcap.settings import Settings

from ..compare import Plan, compare
from ..metrics.overlap import check_available
from .options import from_options


def run(options: Namespace, _: Settings) -> str:
    check_available(options.scores)
    engine = Engine.load(options.model)
    return compare(options.data, engine, options.out, from_options(Plan, options))
