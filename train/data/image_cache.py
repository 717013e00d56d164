"""Films at the size that training needs, kept in HDF5 files and read a few at a time."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np
from numpy.typing import NDArray

from cxrcap.errors import FilmError
from cxrcap.imaging.crop import Frame, Picture, picture_of
from cxrcap.imaging.radiograph import Pixels
from cxrcap.imaging.read import read_film
from cxrcap.support.parallel import in_parallel

from .pieces import while_time_lasts
from .studies import DataError

Bytes = NDArray[np.uint8]

CACHE_NAME = "pictures.h5"
CACHED_SIDE = 512
_SAVE_EVERY_FILMS = 256


def to_bytes(film: Pixels) -> Bytes:
    return np.rint(film.clip(0, 1) * 255).astype(np.uint8)


def from_bytes(film: NDArray[Any]) -> Pixels:
    return np.divide(film, 255, dtype=np.float32)


def read_picture(path: Path) -> Picture:
    """Through the same reader as the engine, then in 8 bits and at most `CACHED_SIDE` a side."""
    try:
        picture = picture_of(read_film(path))
    except FilmError as error:
        raise DataError(f"{path}: {error}") from error
    size = np.minimum(picture.pixels.shape[::-1], CACHED_SIDE).tolist()
    small = cv2.resize(picture.pixels, size, interpolation=cv2.INTER_AREA)
    return picture._replace(pixels=from_bytes(to_bytes(np.asarray(small))))


def _key(path: Path) -> bytes:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    name = ascii((str(path.resolve()), status.st_size, status.st_mtime_ns))
    return hashlib.sha256(name.encode()).hexdigest()[:32].encode()


def _open(cache: Path, mode: str) -> h5py.File:
    try:
        return h5py.File(cache, mode)
    except OSError as error:
        raise DataError(
            f"{cache} is damaged or in use. If no run is using it, delete it and run again."
        ) from error


def _rows_of(cache: Path) -> dict[bytes, int]:
    if not cache.exists():
        return {}
    with _open(cache, "r") as file:
        return {key: row for row, key in enumerate(file["keys"][:].tolist())}


def _append(cache: Path, films: dict[bytes, Path], done: int) -> None:
    """`done` counts the wanted films that are cached already."""
    with _open(cache, "a") as file:
        if "keys" not in file:
            file.create_dataset("pixels", (0,), h5py.vlen_dtype("u1"), maxshape=(None,))
            file.create_dataset("geometry", (0, 8), "f8", maxshape=(None, 8))
            file.create_dataset("keys", (0,), "S32", maxshape=(None,))
        pixels, geometry, keys = file["pixels"], file["geometry"], file["keys"]
        for column in (pixels, geometry):
            column.resize(len(keys) + len(films), axis=0)
        read = zip(films, in_parallel(read_picture, films.values()), strict=True)
        for key, picture in while_time_lasts(read, "Reading films", done + len(films), done):
            # The key comes last, so a run that stops here takes up at the same film.
            row = len(keys)
            pixels[row] = to_bytes(picture.pixels).ravel()
            geometry[row] = len(picture.pixels), picture.aspect, *picture.frame
            keys.resize(row + 1, axis=0)
            keys[row] = key
            if row % _SAVE_EVERY_FILMS == 0:
                file.flush()


class ImageCache:
    """These films, from the first of `caches` that has each. The last gains those that none has."""

    def __init__(self, paths: Sequence[Path], caches: Sequence[Path]) -> None:
        keys = {path: _key(path) for path in paths}
        known = {key for cache in caches for key in _rows_of(cache)}
        if missing := {key: path for path, key in keys.items() if key not in known}:
            _append(caches[-1], missing, len(set(keys.values())) - len(missing))
        places = {
            key: (cache, row) for cache in reversed(caches) for key, row in _rows_of(cache).items()
        }
        self._places = {path: places[key] for path, key in keys.items()}
        self._columns: dict[tuple[int, Path], tuple[h5py.Dataset, h5py.Dataset]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_columns": {}}

    def __enter__(self) -> "ImageCache":
        return self

    def __exit__(self, *_: object) -> None:
        while self._columns:
            self._columns.popitem()[1][0].file.close()

    def __getitem__(self, path: Path) -> Picture:
        cache, row = self._places[path]
        if (own := (os.getpid(), cache)) not in self._columns:  # each worker opens its own
            file = _open(cache, "r")
            self._columns[own] = file["pixels"], file["geometry"]
        pixels, geometry = self._columns[own]
        rows, aspect, *frame = geometry[row].tolist()
        return Picture(from_bytes(pixels[row].reshape(int(rows), -1)), aspect, Frame(*frame))
