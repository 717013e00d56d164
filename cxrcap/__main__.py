"""python -m cxrcap"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from .errors import CxrcapError, ModelError
from .settings import Settings


def _parser() -> argparse.ArgumentParser:
    lines = argparse.ArgumentParser(add_help=False)
    lines.add_argument("--json", action="store_true", help="print JSON, one object a line")
    films = argparse.ArgumentParser(add_help=False, parents=[lines])
    films.add_argument("paths", nargs="+", metavar="PATH", help="films, or folders of them")
    films.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")

    parser = argparse.ArgumentParser(
        prog="cxrcap",
        description="Draft chest X-ray reports. Research software, not a medical device.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    draft = commands.add_parser("draft", parents=[films], help="print drafts; store nothing")
    draft.add_argument("--explain", action="store_true", help="add where the model looked")
    draft.add_argument("--figures", type=Path, metavar="DIR", help="save a figure for each film")
    draft.set_defaults(module="draft")

    add = commands.add_parser("import", parents=[films], help="add films and zips to the worklist")
    add.set_defaults(module="import_")

    show = commands.add_parser("list", parents=[lines], help="print the worklist")
    choices = ("all", "unsigned", "priority", "editing", "no_draft", "signed")
    show.add_argument("--show", choices=choices, default="all", help="default: all")
    show.add_argument("--search", default="", help="name, id, accession, date or file name")
    show.set_defaults(module="list_")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    command = importlib.import_module(f"cxrcap.commands.{options.module}")
    try:
        return int(command.run(options, Settings.from_environment()))
    except BrokenPipeError:  # as under `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CxrcapError, OSError) as error:
        print(f"cxrcap: {error}", file=sys.stderr)
        return 2 if isinstance(error, ModelError) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
