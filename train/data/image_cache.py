"""Films as the encoder sees them, kept in HDF5 files and read a few at a time."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cxrcap.errors import FilmError
from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.imaging.read import read_film
from cxrcap.support.parallel import in_parallel

from ..vision.augment import Bytes, to_bytes
from .studies import DataError

CACHE_NAME = "films.h5"
_SQUARE = (SQUARE_SIDE, SQUARE_SIDE)
_SAVE_EVERY_FILMS = 256


def read_square(path: Path) -> Bytes:
    """Through the same reader and resize as the engine."""
    try:
        return to_bytes(read_film(path).square())
    except FilmError as error:
        raise DataError(f"{path}: {error}") from error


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


def _append(cache: Path, films: dict[bytes, Path]) -> None:
    with _open(cache, "a") as file:
        if "keys" not in file:
            layout = {"maxshape": (None, *_SQUARE), "chunks": (1, *_SQUARE)}
            file.create_dataset("squares", (0, *_SQUARE), "u1", **layout)
            file.create_dataset("keys", (0,), "S32", maxshape=(None,))
        squares, keys = file["squares"], file["keys"]
        squares.resize(len(keys) + len(films), axis=0)
        read = zip(films, in_parallel(read_square, films.values()), strict=True)
        for key, square in tqdm(read, "Reading films", len(films), leave=False, disable=None):
            # The key comes last, so a run that stops here takes up at the same film.
            squares[len(keys)] = square
            keys.resize(len(keys) + 1, axis=0)
            keys[-1] = key
            if len(keys) % _SAVE_EVERY_FILMS == 0:
                file.flush()


class ImageCache:
    """These films, from the first of `caches` that has each. The last gains those that none has."""

    def __init__(self, paths: Sequence[Path], caches: Sequence[Path]) -> None:
        keys = {path: _key(path) for path in paths}
        known = {key for cache in caches for key in _rows_of(cache)}
        if missing := {key: path for path, key in keys.items() if key not in known}:
            _append(caches[-1], missing)
        self._files = {cache: _open(cache, "r") for cache in caches if cache.exists()}
        places = {
            key: (squares, row)
            for cache, file in reversed(self._files.items())
            for squares in [file["squares"]]
            for key, row in _rows_of(cache).items()
        }
        self._places = {path: places[key] for path, key in keys.items()}

    def __enter__(self) -> "ImageCache":
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.close()

    def __getitem__(self, path: Path) -> Bytes:
        squares, row = self._places[path]
        return np.asarray(squares[row])

    def batches(self, paths: Sequence[Path], size: int = 4) -> Iterator[Tensor]:
        """Bytes (size, 1, side, side)."""
        for start in range(0, len(paths), size):
            yield torch.from_numpy(np.stack([self[p] for p in paths[start : start + size]]))[
                :, None
            ]
