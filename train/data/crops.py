"""Where the chest is in each training film, found by the engine's own code."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from cxrcap.imaging.chest import Labels, Segment, crop_of
from cxrcap.imaging.crop import Frame, cut_out, resample
from cxrcap.support.files import replacing
from cxrcap.support.parallel import in_parallel

from .image_cache import ImageCache
from .pieces import while_time_lasts

_LABELS_SIDE = 96
_SAVE_EVERY_FILMS = 2048


class Crops:
    """`file` keeps what was found so far, for these films in this order and this network."""

    def __init__(
        self, pictures: ImageCache, paths: Sequence[Path], segment: Segment | None, file: Path
    ) -> None:
        self.pictures = pictures
        self._rows = {path: row for row, path in enumerate(dict.fromkeys(paths))}
        self._frames: list[Frame] = []
        self._labels: list[Labels] = []
        if file.exists():
            with np.load(file) as saved:
                self._frames = [Frame(*row) for row in saved["frames"].tolist()]
                self._labels = np.split(saved["labels"], saved["ends"][:-1])
        done = len(self._frames)
        found = in_parallel(lambda path: self._find(path, segment), list(self._rows)[done:])
        try:
            for frame, labels in while_time_lasts(found, "Finding chests", len(self._rows), done):
                self._frames.append(Frame(*map(float, frame)))  # as they are when read back
                self._labels.append(labels)
                if len(self._labels) % _SAVE_EVERY_FILMS == 0:
                    self._save(file)
        finally:
            if len(self._labels) > done:
                self._save(file)

    def _save(self, file: Path) -> None:
        frames, ends = self._frames[: len(self._labels)], np.cumsum(list(map(len, self._labels)))
        with replacing(file) as partial, partial.open("wb") as stream:
            np.savez(stream, frames=frames, labels=np.concatenate(self._labels), ends=ends)

    def _find(self, path: Path, segment: Segment | None) -> tuple[Frame, Labels]:
        crop, chest = crop_of(self.pictures[path], segment)
        labels = np.zeros((1, 1), np.uint8)
        if chest:
            placed = chest.frame.inverse()
            labels = resample(chest.labels, placed, _LABELS_SIDE, method=cv2.INTER_NEAREST)
        return crop, np.ravel(cv2.imencode(".png", labels)[1])  # a few hundred bytes

    def frame(self, path: Path) -> Frame:
        return self._frames[self._rows[path]]

    def labels(self, path: Path) -> Labels:
        """The organs, over the whole picture; none if no chest was found."""
        return np.asarray(cv2.imdecode(self._labels[self._rows[path]], cv2.IMREAD_GRAYSCALE))

    def batches(self, paths: Sequence[Path], side: int, size: int = 8) -> Iterator[Tensor]:
        """(size, 1, side, side), as the engine gives them to the encoder."""
        for start in range(0, len(paths), size):
            some = paths[start : start + size]
            squares = [cut_out(self.pictures[path].pixels, self.frame(path), side) for path in some]
            yield torch.from_numpy(np.stack(squares))[:, None]
