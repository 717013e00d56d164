"""Rows of a CSV file, or an error that names the line. A row is never dropped or shifted."""

import csv
import gzip
import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from cxrcap.errors import CxrcapError

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open}


class DataError(CxrcapError):
    """A table, or a file that it names, cannot be used."""


def records_of(
    path: Path, stream: Iterator[str], start: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row that holds anything, with the line on which it starts."""
    lines = [next(stream, "")]
    # Spreadsheets in much of Europe separate cells with semicolons.
    delimiter = max(",;\t", key=lines[0].count)
    # In prose a space follows the mark, or the quote that ends the text.
    between_cells = re.compile(rf'{delimiter}(?! |"\s*$)')
    marks_in_a_row = max(len(between_cells.findall(lines[0])), 1)

    def noted() -> Iterator[str]:
        yield lines[0]
        for line in stream:
            lines.append(line)
            yield line

    try:
        for cells in csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True):
            # A later stray quote can close the first, and so hide the rows between them.
            marks = [len(between_cells.findall(line)) for line in lines if line.strip()]
            if len(marks) > 1 and min(marks) >= marks_in_a_row:
                raise csv.Error("rows within a cell")
            if any(cell.strip() for cell in cells):
                # A pasted no-break space would keep a code from matching.
                yield start, [cell.replace("\xa0", " ").strip() for cell in cells]
            start += len(lines)
            lines.clear()
    except csv.Error as error:
        raise DataError(
            f"{path} line {start}: a quote is not closed where its cell ends ({error}). "
            'Close it, and write any quote within the cell as "".'
        ) from error


def rows_of(
    path: Path, records: Iterator[tuple[int, list[str]]], columns: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    line, first = next(records, (1, []))
    header = [name.lower() for name in first]
    if missing := [column for column in columns if column not in header]:
        raise DataError(
            f"{path} line {line}: no column {', '.join(missing)}. "
            "The first line must be the header."
        )
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f"{path} line {line}: two columns are named {twice[0]}.")
    named = max((place for place, name in enumerate(header, 1) if name), default=0)
    usual = 0  # some programs end every row with a separator
    for line, cells in records:
        usual = usual or len(cells)
        if len(cells) < named or any(cells[named:]) or len(cells) > max(len(header), usual):
            raise DataError(
                f"{path} line {line}: {len(cells)} cells under {named} columns. Give every column "
                "a cell, and put quotes around a cell that holds the separator."
            )
        yield line, dict(zip(header[:named], cells, strict=False))


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        with _OPENERS.get(path.suffix, open)(
            path, "rt", newline="", encoding="utf-8-sig"
        ) as stream:
            yield stream
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (EOFError, zlib.error) as error:
        raise DataError(f"{path} is damaged or cut short. Copy it again.") from error
    except UnicodeDecodeError as error:
        raise DataError(
            f"{path} is not a CSV file in UTF-8. Save it as one; Excel calls that CSV UTF-8."
        ) from error


def read_table(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that holds anything, with its line number."""
    with opened(path) as stream:
        yield from rows_of(path, records_of(path, stream), columns)


def number_in(row: dict[str, str], column: str, where: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(row[column].replace(",", "."))):
            return number
    raise DataError(f"{where}: {column} is {row[column]!r}, not a number.")


def once(seen: dict[str, str], name: str, kind: str, where: str) -> None:
    """A row that is there twice would count twice, or hide the other."""
    if not name:
        raise DataError(f"{where}: {kind} is empty.")
    if (first := seen.setdefault(name, where)) != where:
        raise DataError(f"{where}: {kind} {name} is also at {first}. Keep one row for it.")
