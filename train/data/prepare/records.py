"""What every layout is read into, and how it is written."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cxrcap import Engine
from cxrcap.errors import FilmError, LateralFilmError, RefusedFilmError
from cxrcap.language.labeller import label_report
from cxrcap.support.files import replacing
from cxrcap.support.progress import progress
from cxrcap.support.spreadsheet import as_text

from ..studies import DataError, Splits, patient_bin

COLUMNS = ("study", "patient", "split", "frontal", "lateral", "findings", "impression", "mesh")
_SPLIT_BY_TENTHS = ("train",) * 7 + ("val",) + ("test",) * 2


@dataclass(frozen=True)
class Record:
    where: str  # the file and line, for errors
    study: str
    patient: str
    films: Sequence[tuple[Path, str | None]]  # each with "frontal", "lateral" or None for unknown
    findings: str
    impression: str = ""
    mesh: str | None = None  # None to have the labeller read the report
    split: str = ""  # empty to split by patient


def split_of(patient: str) -> str:
    """70%, 10% and 20%."""
    return _SPLIT_BY_TENTHS[patient_bin(patient, 10)]


def codes_in(report: str) -> dict[str, str]:
    """By finding, a code like `effusion/small/left` for what the labeller finds stated."""
    stated = (mention for mention in label_report(report).values() if mention.call != "absent")
    return {mention.finding: "/".join((mention.finding, *mention.details)) for mention in stated}


def find_file(folder: Path, *patterns: str) -> Path:
    for pattern in patterns:
        if found := sorted(folder.glob(pattern)):
            return found[-1]
    raise DataError(f"{folder} has no file {' or '.join(patterns)}. Check the layout's name.")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The table appears whole or not at all."""
    with replacing(path) as partial, partial.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(header)
        for row in rows:
            # Reading drops a space, where it would keep an apostrophe.
            writer.writerow(as_text(row, guard=" "))


def relative(film: Path, table: Path) -> str:
    return os.path.relpath(film.resolve(), table.parent.resolve())


@cache
def _engine() -> Engine:
    return Engine.load()


def _view_of(film: Path, where: str) -> str | None:
    try:
        _engine().read(film, children=True)
    except RefusedFilmError as error:
        return "lateral" if isinstance(error, LateralFilmError) else None
    except FilmError as error:
        raise DataError(f"{where}: {film}: {error}") from error
    return "frontal"


def write_studies(records: Iterable[Record], table: Path, total: int) -> None:
    def rows() -> Iterator[list[str]]:
        splits, count = Splits(), 0
        for record in progress(records, "Reading studies", total, "studies"):
            views: dict[str | None, Path] = {}
            for film, view in record.films:
                if not film.is_file():
                    raise DataError(f"{record.where}: there is no file {film}.")
                views.setdefault(view or _view_of(film, record.where), film)
            split = record.split or split_of(record.patient)
            splits.add(record.where, split, record.patient, views.get("frontal"))
            mesh = record.mesh
            if mesh is None and (report := f"{record.findings}\n{record.impression}".strip()):
                mesh = ";".join(codes_in(report).values()) or "normal"
            films = [relative(views[v], table) if v in views else "" for v in COLUMNS[3:5]]
            text = [" ".join(part.split()) for part in (record.findings, record.impression)]
            count += 1
            yield [record.study, record.patient, split, *films, *text, mesh or ""]
        if not count:
            raise DataError("There is no study in the source. Check the layout's name.")

    write_table(table, COLUMNS, rows())
