"""Radiologists' readings of ChestX-ray14 films, to calibrate and score by."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cxrcap.language.findings import ABNORMAL, SCORED

from .films import LabelledFilm, nih_films
from .studies import DataError, read_table

READINGS_NAME = "readings.csv"


def read_films(table: Path, split: str) -> Iterator[tuple[str, LabelledFilm]]:
    """Each reading's panel and film. `images.csv` beside the table gives the splits."""
    rows = list(read_table(table, ("image", "panel")))
    films = {film.path: film for film in nih_films(table.parent, split)}
    for line, row in rows:
        given = {name: row[name] for name in (ABNORMAL, *SCORED) if row.get(name)}
        for name, cell in given.items():
            if cell not in ("0", "1"):
                raise DataError(f"{table} line {line}: {name} is {cell!r}, not 0, 1 or empty.")
        if film := films.get(table.parent / row["image"]):
            yield row["panel"], replace(film, labels={n: float(c) for n, c in given.items()})


def _readings(folder: Path, split: str) -> dict[Path, LabelledFilm]:
    read: dict[Path, LabelledFilm] = {}
    if (table := folder / READINGS_NAME).is_file():
        for panel, film in read_films(table, split):
            # Where panels overlap, the one listed first stands.
            earlier = read.get(film.path, replace(film, labels={}))
            panels = dict.fromkeys(map(str, film.labels), panel) | earlier.panels
            read[film.path] = replace(film, labels=film.labels | earlier.labels, panels=panels)
    return read


def training_films(folder: Path) -> list[LabelledFilm]:
    """The train films, with radiologists' readings in place of the labels that they cover."""
    read = _readings(folder, "train")
    return [
        replace(one, labels=film.labels | one.labels) if (one := read.get(film.path)) else film
        for film in nih_films(folder)
    ]


def validation_films(folder: Path) -> tuple[list[LabelledFilm], list[LabelledFilm]]:
    """The sharp val films that radiologists read, and the others, with their text-mined labels."""
    if not (folder / "images.csv").is_file():
        return [], []
    read = _readings(folder, "val")
    mined = [film for film in nih_films(folder, "val") if film.path not in read]
    return (
        [film for film in read.values() if not film.low_resolution],
        [film for film in mined if not film.low_resolution],
    )
