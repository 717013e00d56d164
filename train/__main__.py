"""python -m train"""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from cxrcap.errors import CxrcapError

from .studies import SPLITS


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--data", type=Path, required=True, metavar="CSV", help="table of studies")
    shared.add_argument("--limit", type=_positive, metavar="N", help="use N films of each set")
    parser = argparse.ArgumentParser(prog="cxrcap-train", description="Train and score models.")
    commands = parser.add_subparsers(dest="command", required=True)

    train = commands.add_parser("all", parents=[shared], help="train every model; resumable")
    train.add_argument("--out", type=Path, required=True, metavar="DIR", help="the model folder")
    train.add_argument("--epochs", type=_positive, metavar="N", help="epochs for every stage")
    train.add_argument(
        "--more-films",
        type=Path,
        metavar="DIR",
        help="holds nih/, extra/ and not_chest/, all optional (default: above the table's folder)",
    )

    score = commands.add_parser("evaluate", parents=[shared], help="score a model")
    score.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    score.add_argument("--split", choices=SPLITS, default="val", help="default: val")
    score.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        if options.command == "all":
            from .pipeline import train_all

            more_films = options.more_films or options.data.resolve().parent.parent
            train_all(options.data, options.out, more_films, options.limit, options.epochs)
        else:
            from .evaluate import as_markdown, evaluate

            results = evaluate(options.data, options.model, options.split, options.limit)
            print(json.dumps(results) if options.json else as_markdown(results))
    except CxrcapError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
