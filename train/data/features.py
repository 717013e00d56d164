"""Encoder features, computed once for the stages that follow it and kept on disk."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from cxrcap import Engine
from cxrcap.imaging.chest import Segment, crop_of
from cxrcap.imaging.crop import Frame, cut_out
from cxrcap.imaging.measurements import Anatomy, anatomy_of
from cxrcap.imaging.radiograph import Pixels
from cxrcap.models.ensemble import Geometry, geometry_of
from cxrcap.models.runtime import Encode, encode_views
from cxrcap.support.parallel import in_parallel

from .films import LabelledFilm
from .image_cache import ImageCache
from .pieces import while_time_lasts

_BATCH_SIZE = 8


class Features:
    def __init__(self, stored: h5py.File, rows: Sequence[int]) -> None:
        self._stored, self._maps, self._rows = stored, stored["maps"], rows
        _, self.channels, self.grid, _ = self._maps.shape

    def __reduce__(self) -> tuple[Callable[..., "Features"], tuple[str, Sequence[int]]]:
        """A worker that is not forked opens the file anew."""
        return _opened, (self._stored.filename, self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def subset(self, rows: Sequence[int]) -> "Features":
        return Features(self._stored, [self._rows[row] for row in rows])

    def maps(self, rows: Sequence[int]) -> Tensor:
        """(films, channels, grid, grid), rounded to 16 bits as the engine rounds them."""
        return torch.from_numpy(np.stack([self._maps[self._rows[row]] for row in rows])).float()

    def geometry(self, rows: Sequence[int]) -> Geometry:
        own, columns = [self._rows[row] for row in rows], map(self._stored.get, Geometry._fields)
        return Geometry(*(torch.tensor(np.array([part[row] for row in own])) for part in columns))

    def crop(self, row: int) -> Frame:
        """Where the map lies on the film as given."""
        return Frame(*self._stored["crop"][self._rows[row]].tolist())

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


def _reopened(unfinished: Path) -> h5py.File:
    try:
        return h5py.File(unfinished, "a")
    except OSError:  # a kill left it unreadable
        return h5py.File(unfinished, "w")


def _opened(file: str, rows: Sequence[int]) -> Features:
    return Features(h5py.File(file, "r"), rows)


def _stored(
    parts_from: Callable[[int], Iterable[Mapping[str, Tensor]]], count: int, file: Path
) -> Features:
    """`parts_from` is told how many films an earlier run stored, and gives batches of the rest."""
    if not file.exists():
        unfinished = file.with_suffix(".unfinished")
        with _reopened(unfinished) as stored, torch.no_grad():
            counter = stored.require_dataset("done", (), "i8")
            done, stage = int(counter[()]), f"Encoding {file.stem}"
            total, batches = (-(-films // _BATCH_SIZE) for films in (count, done))
            for batch in while_time_lasts(parts_from(done), stage, total, batches, "batches"):
                for name, part in batch.items():
                    values = part.numpy()
                    column = stored.require_dataset(name, (count, *values.shape[1:]), values.dtype)
                    column[done : done + len(values)] = values
                stored.flush()  # before they are counted, in case of a kill
                counter[()] = done = done + len(values)
        unfinished.replace(file)
    return Features(h5py.File(file, "r"), range(count))


def _encoded(encoder: Encode, squares: Tensor, both_ways: bool = False) -> dict[str, Tensor]:
    _, summaries, maps = encode_views(encoder, squares, both_ways)
    return {"maps": maps.half(), "pooled": maps.mean(dim=(2, 3)), "summaries": summaries}


def encode(encoder: Encode, batches: Iterable[Tensor], count: int, file: Path) -> Features:
    """`batches` holds `count` squares."""

    def parts_from(done: int) -> Iterator[dict[str, Tensor]]:
        for batch in batches:  # the stored ones too, as making them may draw random numbers
            if (done := done - len(batch)) < 0:
                yield _encoded(encoder, batch)

    return _stored(parts_from, count, file)


@dataclass(frozen=True)
class FilmEncoder:
    """Crops, measures and encodes films as the engine does."""

    encode: Encode
    segment: Segment | None
    side: int

    @classmethod
    def of(cls, engine: Engine) -> "FilmEncoder":
        return cls(engine.encode, engine.screener.segment, engine.screener.side)

    def features(self, pictures: ImageCache, films: Sequence[LabelledFilm], file: Path) -> Features:
        def cropped(film: LabelledFilm) -> tuple[Pixels, Anatomy | None, Frame]:
            picture = pictures[film.path]
            crop, chest = crop_of(picture, self.segment)
            square, is_ap = (
                cut_out(picture.pixels, crop, self.side),
                film.groups.get("view") == "AP",
            )
            anatomy = anatomy_of(chest, picture, square, is_ap) if chest else None
            return square, anatomy, crop.within(picture.frame)

        def parts_from(done: int) -> Iterator[dict[str, Tensor]]:
            ready = in_parallel(cropped, films[done:])
            while batch := list(islice(ready, _BATCH_SIZE)):
                squares = torch.from_numpy(np.stack([square for square, *_ in batch]))
                encoded = _encoded(self.encode, squares[:, None], self.segment is not None)
                each = [geometry_of(one, crop, encoded["maps"].shape[-1]) for _, one, crop in batch]
                encoded["crop"] = torch.tensor([crop for *_, crop in batch])
                yield encoded | Geometry(*map(torch.cat, zip(*each, strict=True)))._asdict()

        return _stored(parts_from, len(films), file)
