"""train prepare"""

from argparse import Namespace

from cxrcap.settings import Settings

from ..data.prepare import prepare


def run(options: Namespace, _: Settings) -> str:
    table = prepare(options.layout, options.source, options.out, options.reports, options.labels)
    return f"The table is {table}."
