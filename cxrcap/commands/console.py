"""What the commands share: their files and lines."""

import csv
import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping

from tqdm import tqdm

from ..errors import CxrcapError
from ..imaging.read import walk
from ..support.spreadsheet import as_text


def files_in(paths: Iterable[str]) -> list[str]:
    if files := list(walk(paths)):
        return files
    raise CxrcapError("There are no files in the folders given.")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def say(line: str) -> None:
    """One line, clear of the progress bar. A name cannot move the cursor or add a line."""
    line = _printable(line)
    if sys.stdout.isatty():
        tqdm.write(line)
    else:
        print(line, flush=True)


def print_rows(rows: Iterable[Mapping[str, object]], line: str, options: Namespace) -> None:
    """As JSON, as CSV, or by the format `line`."""
    table = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for position, row in enumerate(rows):
        cells = {name: "" if x is None else str(x) for name, x in row.items()}
        if options.csv:
            if position == 0:
                table.writerow(row.keys())
            table.writerow(as_text(map(_printable, cells.values())))
        else:
            say(json.dumps(row) if options.json else line.format(**cells))
