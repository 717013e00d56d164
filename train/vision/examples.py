"""Labelled films as an encoder learns from them: varied, mirrored, with findings drawn in.

A frozen encoder learns nothing, so its heads take each film's cached map instead.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cxrcap.imaging.crop import Frame, resample
from cxrcap.imaging.radiograph import Pixels
from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ABNORMAL

from ..data.crops import Crops
from ..data.features import Features
from ..data.films import REPORTED, SIDE_TASKS, LabelledFilm, label_matrix
from ..data.image_cache import to_bytes
from ..data.places import Box
from . import pasting
from .augment import random_frame, vary

_MIRRORED_SHARE = 0.25
_MASK_SIDE = 48
_READ_WEIGHT = 2.5  # of a radiologist's reading, against a label taken from a report
# A source's own bias would explain these away, when they are what tells its films apart.
_UNBIASED_TASKS = ("child", "mirrored")
# What is drawn, the finding that it is, and the share of films that gain it. Drains are drawn
# because most real pneumothoraces have one, which an encoder would learn in their place.
_DRAWN = (
    (pasting.granuloma, "granuloma", 0.07),
    (pasting.nodule, "nodule_or_mass", 0.09),
    (pasting.pneumothorax, "pneumothorax", 0.05),
    (pasting.device, "device", 0.03),
    (pasting.drain, "device", 0.05),
)


class Batch(NamedTuple):
    films: Tensor  # bytes (batch, 1, side, side), or a frozen encoder's maps
    labels: Tensor  # (batch, tasks); NaN where unknown
    weights: Tensor
    sources: Tensor  # of each label
    boxes: Tensor  # (boxes, 2): a row of the batch and a task
    masks: Tensor  # (boxes, 1, _MASK_SIDE, _MASK_SIDE)
    box_weights: Tensor


def _mask(box: Box, frame: Frame) -> Pixels:
    side = 2 * _MASK_SIDE
    mask, left, top = np.zeros((side, side), np.float32), int(box.x * side), int(box.y * side)
    right, bottom = round((box.x + box.width) * side), round((box.y + box.height) * side)
    mask[top : max(bottom, top + 2), left : max(right, left + 2)] = 1
    return resample(mask, frame, _MASK_SIDE)


class Targets:
    """The films' labels, with the weight and the source of each."""

    def __init__(self, films: Sequence[LabelledFilm], concepts: Sequence[ConceptKey]) -> None:
        self.films, self.tasks = films, [*concepts, *SIDE_TASKS]
        self.concept_count = len(concepts)
        self.labels = label_matrix(films, self.tasks)
        self.weights, self.sources = (
            torch.ones_like(self.labels),
            torch.zeros_like(self.labels).int(),
        )
        numbers = {REPORTED: 0}
        for row, film in enumerate(films):
            self.sources[row] = numbers.setdefault(film.source, len(numbers))
            for name, panel in film.panels.items():
                cell = row, self.tasks.index(name)
                self.sources[cell] = numbers.setdefault(panel, len(numbers))
                self.weights[cell] = _READ_WEIGHT
        self.sources[:, list(map(self.tasks.index, _UNBIASED_TASKS))] = 0

    def base_rates(self) -> Tensor:
        """(sources, tasks), the reported source first."""
        own = (self.sources == number for number in range(int(self.sources.max()) + 1))
        return torch.stack([self.labels.where(cells, torch.nan).nanmean(dim=0) for cells in own])

    def _boxes(
        self, placed: Sequence[Sequence[tuple[Box, Frame]]]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The last fields of a `Batch`, from each film's boxes and the frame that they lie in."""
        boxes, masks, weights = [], [], []
        for row, own in enumerate(placed):
            for box, frame in own:
                if (mask := _mask(box, frame)).max() > 0.1:
                    boxes.append((row, self.tasks.index(box.finding)))
                    masks.append(mask)
                    weights.append(1 / sum(one.finding == box.finding for one, _ in own))
        return (
            torch.tensor(boxes, dtype=torch.long).view(-1, 2),
            torch.tensor(np.array(masks, np.float32)).view(-1, 1, _MASK_SIDE, _MASK_SIDE),
            torch.tensor(weights),
        )


class CachedExamples(Targets):
    """`features` has the maps of `films`, and then those of `held_out`."""

    def __init__(
        self,
        films: Sequence[LabelledFilm],
        concepts: Sequence[ConceptKey],
        held_out: Sequence[LabelledFilm],
        features: Features,
    ) -> None:
        super().__init__(films, concepts)
        self.features = features
        self._rows = {film.path: row for row, film in enumerate([*films, *held_out])}

    def unvaried(self, films: Sequence[LabelledFilm], side: int) -> Iterator[Tensor]:
        return self.features.subset([self._rows[film.path] for film in films]).batches()

    def load(self, rows: Tensor, random: Generator, side: int) -> Batch:
        indices = rows.tolist()
        placed = [[(box, self.features.crop(i)) for box in self.films[i].boxes] for i in indices]
        known = (self.labels[rows], self.weights[rows], self.sources[rows])
        return Batch(self.features.maps(indices), *known, *self._boxes(placed))


class Examples(Targets):
    def __init__(
        self, films: Sequence[LabelledFilm], concepts: Sequence[ConceptKey], crops: Crops
    ) -> None:
        super().__init__(films, concepts)
        self.crops = crops

    def unvaried(self, films: Sequence[LabelledFilm], side: int) -> Iterator[Tensor]:
        return self.crops.batches([film.path for film in films], side, 32)

    def load(self, rows: Tensor, random: Generator, side: int) -> Batch:
        labels, weights, films, placed = self.labels[rows], self.weights[rows], [], []
        for row, index in enumerate(rows.tolist()):
            source = self.films[index]
            picture = self.crops.pictures[source.path]
            film, drawn = self._with_findings_drawn(source, picture.pixels, random)
            for box in drawn:
                columns = [self.tasks.index(box.finding), self.tasks.index(ABNORMAL)]
                labels[row, columns], weights[row, columns] = 1, 1
            mirrored = random.random() < _MIRRORED_SHARE
            labels[row, self.tasks.index("mirrored")] = mirrored
            frame = random_frame(random, mirrored).within(self.crops.frame(source.path))
            films.append(to_bytes(vary(film, frame, side, random)))
            given = [(box, frame.within(picture.frame)) for box in source.boxes]
            placed.append(given + [(box, frame) for box in drawn])
        pictures = torch.from_numpy(np.stack(films))[:, None]
        return Batch(pictures, labels, weights, self.sources[rows], *self._boxes(placed))

    def _with_findings_drawn(
        self, source: LabelledFilm, film: Pixels, random: Generator
    ) -> tuple[Pixels, list[Box]]:
        boxes: list[Box] = []
        if source.low_resolution or not pasting.has_lungs(labels := self.crops.labels(source.path)):
            return film, boxes
        for drawing, finding, share in _DRAWN:
            wanted = random.random() < share and not source.labels.get(finding)
            if wanted and (pasted := pasting.paste(film, labels, drawing, finding, random)):
                film = pasted[0]
                boxes.append(pasted[1])
        return film, boxes
