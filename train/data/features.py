"""Encoder features, computed once for the stages that follow it and kept on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cxrcap.models.runtime import Encode
from cxrcap.support.files import replacing

from .films import LabelledFilm
from .image_cache import ImageCache


class Features:
    def __init__(self, stored: h5py.File, rows: Sequence[int]) -> None:
        self._stored, self._maps, self._rows = stored, stored["maps"], rows
        _, self.channels, self.grid, _ = self._maps.shape

    def __len__(self) -> int:
        return len(self._rows)

    def subset(self, rows: Sequence[int]) -> "Features":
        return Features(self._stored, [self._rows[row] for row in rows])

    def maps(self, rows: Sequence[int]) -> Tensor:
        """(films, channels, grid, grid), rounded to 16 bits as the engine rounds them."""
        return torch.from_numpy(np.stack([self._maps[self._rows[row]] for row in rows])).float()

    def batches(self, size: int = 32) -> Iterator[Tensor]:
        rows = range(len(self))
        return (self.maps(rows[start : start + size]) for start in rows[::size])

    def each(self, work: Callable[[Tensor], Tensor]) -> Tensor:
        """What `work` makes of all the maps, which may not fit in memory together."""
        return torch.cat([work(maps) for maps in self.batches()])

    def pooled(self) -> Tensor:
        """Each map's mean: (films, channels)."""
        return torch.from_numpy(self._stored["pooled"][:][self._rows])

    def summaries(self) -> Tensor:
        return torch.from_numpy(self._stored["summaries"][:][self._rows])


@torch.no_grad()
def encode(encoder: Encode, batches: Iterable[Tensor], count: int, file: Path) -> Features:
    """`batches` holds `count` squares as bytes."""
    if not file.exists():
        with (
            replacing(file) as partial,
            h5py.File(partial, "w") as stored,
            tqdm(desc=file.stem, total=count, mininterval=5) as bar,
        ):
            for batch in batches:
                maps, summaries = encoder(batch / 255)
                parts = {
                    "maps": maps.half(),
                    "pooled": maps.mean(dim=(2, 3)),
                    "summaries": summaries,
                }
                for name, part in parts.items():
                    values = part.numpy()
                    column = stored.require_dataset(name, (count, *values.shape[1:]), values.dtype)
                    column[bar.n : bar.n + len(batch)] = values
                bar.update(len(batch))
    return Features(h5py.File(file, "r"), range(count))


def encode_films(
    encoder: Encode, squares: ImageCache, films: Sequence[LabelledFilm], file: Path
) -> Features:
    return encode(encoder, squares.batches([film.path for film in films]), len(films), file)
