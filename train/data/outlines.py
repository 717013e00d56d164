"""Films whose lungs and heart people outlined."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from cxrcap.imaging.chest import Labels, Organ

from .rows import DataError, read_table
from .studies import Splits


class OutlinedFilm(NamedTuple):
    path: Path
    mask: Path
    split: str


def outlined_films(table: Path) -> list[OutlinedFilm]:
    splits, films = Splits(), []
    for line, row in read_table(table, ("image", "mask", "split")):
        image, mask = (table.parent / row[column] for column in ("image", "mask"))
        splits.add(f"{table} line {line}", row["split"].lower(), "", image)
        films.append(OutlinedFilm(image, mask, row["split"].lower()))
    if not any(film.split == "train" for film in films):
        raise DataError(f"{table} has no train film.")
    return films


def read_labels(film: OutlinedFilm) -> Labels:
    with Image.open(film.mask) as image:
        labels = np.asarray(image)
    if labels.ndim != 2 or np.unique(labels).tolist() != list(Organ):
        raise DataError(
            f"{film.mask} is not a mask: one channel, with 1 for the right lung, 2 for the left, "
            "3 for the heart and 0 elsewhere."
        )
    return labels.astype(np.uint8)
