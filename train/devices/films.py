"""The films that a device is checked on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cxrcap.errors import CxrcapError, FilmError
from cxrcap.imaging.radiograph import WHITE, Radiograph
from cxrcap.imaging.read import read_film, walk
from cxrcap.settings import installed_film

_ENOUGH = 4
_MOST = 64  # they are all held in memory


def films_to_check(paths: Sequence[str]) -> list[Radiograph]:
    """With too few, the first also comes inverted, turned and mirrored, as the gate must notice."""
    files = list(walk(paths or [str(installed_film())]))
    if not 0 < len(files) <= _MOST:
        raise CxrcapError(f"There are {len(files)} files. Give from 1 to {_MOST} films.")
    films = list(map(_read, files))
    shown = films[0].windowed()
    copies = [
        replace(films[0], levels=np.ascontiguousarray(levels), window=(0, WHITE), shutter=None)
        for levels in (WHITE - shown, np.rot90(shown, 2), shown[:, ::-1])
    ]
    return films + copies[: max(_ENOUGH - len(films), 0)]


def _read(file: str) -> Radiograph:
    try:
        return read_film(file)
    except FilmError as error:
        raise CxrcapError(f"{file}: {error}") from error
