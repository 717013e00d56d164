"""Labelled films as the encoder learns from them: varied, mirrored, with findings drawn in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor

from cxrcap.imaging.radiograph import SQUARE_SIDE, Pixels
from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ABNORMAL

from ..data.films import REPORTED, SIDE_TASKS, LabelledFilm, label_matrix
from ..data.image_cache import ImageCache
from ..data.places import Box
from .augment import Placement, from_bytes, place, random_placement, resize, vary
from .pasting import paste

_MIRRORED_SHARE = 0.25
# The share of films that gain each finding, and the smallest film on which it shows.
_PASTED = {"granuloma": (0.1, 192), "nodule_or_mass": (0.07, 128), "device": (0.04, 192)}
_MASK_SIDE = 48


@dataclass(frozen=True)
class Batch:
    films: Tensor  # (batch, 1, side, side)
    labels: Tensor  # (batch, tasks); NaN where unknown
    soft: Tensor  # which labels are the model's own guesses
    sources: Tensor
    places: list[tuple[int, int, Tensor, float]]  # row, concept, mask, weight


def _mask(box: Box, placement: Placement) -> Tensor:
    mask = np.zeros((_MASK_SIDE, _MASK_SIDE), np.float32)
    left, top = int(box.x * _MASK_SIDE), int(box.y * _MASK_SIDE)
    right, bottom = (box.x + box.width) * _MASK_SIDE, (box.y + box.height) * _MASK_SIDE
    mask[top : max(round(bottom), top + 1), left : max(round(right), left + 1)] = 1
    return torch.from_numpy(place(mask, placement).clip(0, 1))


class Examples:
    def __init__(
        self, films: Sequence[LabelledFilm], concepts: Sequence[ConceptKey], squares: ImageCache
    ) -> None:
        self.films, self.concepts, self.tasks = films, concepts, [*concepts, *SIDE_TASKS]
        self.squares = squares
        self.labels = label_matrix(films, self.tasks)
        self.soft = torch.zeros_like(self.labels, dtype=torch.bool)
        names = [REPORTED, *sorted({film.source for film in films} - {REPORTED})]
        self.sources = torch.tensor([names.index(film.source) for film in films])

    def base_rates(self) -> Tensor:
        """(sources, tasks), the reported source first."""
        sources = range(int(self.sources.max()) + 1)
        return torch.stack([self.labels[self.sources == i].nanmean(dim=0) for i in sources])

    def fill_unknowns(self, guess: Callable[[Iterable[Tensor]], Tensor], work: Path) -> None:
        """Soft labels for the concepts that a source does not record, on its sharp films."""
        rows = torch.tensor([f.source != REPORTED and not f.low_resolution for f in self.films])
        if not rows.any():
            return
        if not (cache := work / "soft.labels").exists():
            paths = [film.path for film in compress(self.films, rows)]
            save_file({"guesses": guess(self.squares.batches(paths))}, cache)
        self.soft[rows] = self.labels[rows].isnan()
        self.soft[:, len(self.concepts) :] = False
        self.labels[rows] = load_file(cache)["guesses"].where(self.soft[rows], self.labels[rows])

    def lesson(self, batch: Tensor, side: int) -> Batch:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        labels, films, places = self.labels[batch], [], []
        for row, index in enumerate(batch.tolist()):
            film, drawn = self._with_findings_drawn(index, side, random)
            for box in drawn:
                labels[row, [self.tasks.index(box.finding), self.tasks.index(ABNORMAL)]] = 1
            mirrored = random.random() < _MIRRORED_SHARE
            labels[row, self.tasks.index("mirrored")] = mirrored
            placement = random_placement(random, mirrored)
            films.append(torch.from_numpy(vary(resize(film, side), placement, random)))
            boxes = self.films[index].boxes + drawn
            for box in boxes:
                if (mask := _mask(box, placement)).max() > 0.1:
                    weight = 1 / sum(other.finding == box.finding for other in boxes)
                    places.append((row, self.tasks.index(box.finding), mask, weight))
        return Batch(
            torch.stack(films)[:, None], labels, self.soft[batch], self.sources[batch], places
        )

    def _with_findings_drawn(
        self, index: int, side: int, random: Generator
    ) -> tuple[Pixels, list[Box]]:
        source = self.films[index]
        film, boxes = from_bytes(self.squares[source.path]), []
        sharpness = SQUARE_SIDE // 2 if source.low_resolution else side
        for finding, (share, smallest) in _PASTED.items():
            wanted = random.random() < share and not source.labels.get(finding)
            if wanted and sharpness >= smallest and (pasted := paste(film, finding, random)):
                film = pasted[0]
                boxes.append(pasted[1])
        return film, boxes
