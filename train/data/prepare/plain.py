"""A table of `image` and `report`, and optionally `patient` and `split`."""

from collections.abc import Iterator
from pathlib import Path

from ..studies import DataError, read_table
from .records import Record
from .sections import findings_and_impression


def records(table: Path) -> Iterator[Record]:
    for line, row in read_table(table, ("image", "report")):
        where = f"{table} line {line}"
        if empty := [name for name in ("image", "patient", "split") if row.get(name) == ""]:
            raise DataError(f"{where}: {empty[0]} is empty.")
        films = [(table.parent / name.strip(), None) for name in row["image"].split(";")]
        text = findings_and_impression(row["report"])
        patient = row.get("patient", row["image"])
        yield Record(
            where, f"line {line}", patient, films, *text, split=row.get("split", "").lower()
        )
