"""Train the anatomy network: on outlined films, then on its own confident outlines as well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.imaging.chest import SEGMENTED_SIDE, Labels, Organ
from cxrcap.models.anatomy import AnatomyNetwork

from ..cluster import accelerator
from ..data.image_cache import ImageCache, to_bytes
from ..data.outlines import OutlinedFilm, read_labels
from ..loop import fit
from ..loop.schedule import USUAL, Choices, Schedule
from . import pasting
from .augment import resize, restyle
from .layouts import Outlined, random_layout
from .look_alikes import not_a_chest

_BATCH = 16
_EPOCHS = (40, 180)  # over the outlined films, in each round
_FILM_SIDE = 192
_MIRRORED = np.array([Organ.NONE, Organ.LEFT_LUNG, Organ.RIGHT_LUNG, Organ.HEART], np.uint8)
_NO_CHEST = np.zeros((1, 1), np.uint8)
_NO_CHEST_SHARE = 0.16
_MOST_UNOUTLINED = 2000
_CONFIDENT_SHARE = 0.85


@dataclass(frozen=True)
class AnatomyExamples:
    pictures: ImageCache
    outlined: Sequence[tuple[Path, Labels]]  # by people
    predicted: Sequence[tuple[Path, Labels]]
    others: Sequence[Path]  # laterals and other parts

    def _chest(self, random: Generator) -> Outlined:
        films = self.predicted if self.predicted and random.random() < 0.6 else self.outlined
        path, labels = films[int(random.integers(len(films)))]
        film = resize(self.pictures[path].pixels, _FILM_SIDE)
        dark, bright = np.quantile(film[::8, ::8], (0.005, 0.99)).astype(np.float32)
        film = ((film - dark) / max(bright - dark, np.float32(1e-3))).clip(0, 1)
        if random.random() < 0.15:
            film, labels = film[:, ::-1].copy(), _MIRRORED[labels[:, ::-1]]
        return Outlined(film, labels)

    def _no_chest(self, chest: Outlined, random: Generator) -> np.ndarray:
        kind = random.random()
        if kind < 0.5 and self.others:
            other = self.pictures[self.others[int(random.integers(len(self.others)))]].pixels
            return resize(other, _FILM_SIDE)[:, :: random.choice([-1, 1])].copy()
        if kind < 0.75:
            return not_a_chest(*chest, random)
        turns = int(random.integers(4))
        return np.rot90(chest.film, turns).copy() if turns else 1 - chest.film

    def _film(self, random: Generator) -> Outlined:
        film, labels = chest = self._chest(random)
        if random.random() < _NO_CHEST_SHARE:
            film, labels = self._no_chest(chest, random), _NO_CHEST
        # The outline stays that of the healthy lung, so that a crop never leaves disease out.
        for _ in range(
            random.choice([0, 0, 0, 1, 2]) if pasting.has_lungs(labels[1::3, 1::3]) else 0
        ):
            drawing = (pasting.effusion, pasting.opacity)[random.integers(2)]
            film = film + drawing(pasting.Lung(film, labels[1::3, 1::3], random), random)
        film = restyle(film, random)
        if random.random() < 0.25:  # very dark or very pale
            contrast = random.uniform(0.3, 0.9)
            film = (film * contrast + random.random() * (1 - contrast)).astype(np.float32)
        return Outlined(film, labels)

    def load(self, rows: Sequence[int], random: Generator) -> tuple[Tensor, ...]:
        """Pictures, organs and glare as bytes, and the tilt at a quarter of the side."""
        layouts = [random_layout(lambda: self._film(random), random) for _ in rows]
        parts = [
            (to_bytes(one.picture), one.labels, one.glare > 0, one.tilt[2::4, 2::4])
            for one in layouts
        ]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*parts, strict=True))


def _on_device(pictures: Tensor) -> Tensor:
    pictures = pictures.to(accelerator().device, non_blocking=True)[:, None] / 255
    return pictures.contiguous(memory_format=torch.channels_last)


def _loss(network: AnatomyNetwork, batch: tuple[Tensor, ...]) -> Tensor:
    logits, others = (part.float() for part in network(_on_device(batch[0])))
    labels, glare, tilt = (part.to(logits.device, non_blocking=True) for part in batch[1:])
    logits = F.interpolate(logits.contiguous(), scale_factor=4, mode="bilinear")
    truth = labels[:, None] == torch.arange(1, len(Organ), device=labels.device)[:, None, None]
    found = logits.softmax(dim=1)[:, 1:]
    # Dice by picture, so that a small chest counts as much as a large one.
    dice = (2 * (found * truth).sum(dim=(2, 3)) + 50) / ((found + truth).sum(dim=(2, 3)) + 50)
    inside = labels[:, 2::4, 2::4] > 0
    off = F.smooth_l1_loss(others[:, 0], tilt, reduction="none", beta=0.02) * inside
    reflected = F.binary_cross_entropy_with_logits(others[:, 1], glare[:, 2::4, 2::4].float())
    organs = F.cross_entropy(logits, labels.long()) + 1 - dice.mean()
    return organs + 2 * off.sum() / inside.sum().clamp_min(1) + 3 * reflected


@torch.no_grad()
def _predict(
    network: nn.Module, pictures: ImageCache, paths: Sequence[Path]
) -> tuple[list[Labels], list[float]]:
    """Each film's organs, from it and its mirror image, and how far the two agree."""
    labels, agreement = [], []
    for start in range(0, len(paths), _BATCH):
        films = [
            resize(pictures[path].pixels, SEGMENTED_SIDE) for path in paths[start : start + _BATCH]
        ]
        batch = _on_device(torch.from_numpy(to_bytes(np.stack(films))))
        views = network(batch)[0], network(batch.flip(3))[0].flip(3)[:, _MIRRORED.tolist()]
        first, second = (
            F.interpolate(v, scale_factor=4, mode="bilinear").softmax(dim=1) for v in views
        )
        dice = 2 * (first * second).sum(dim=(2, 3)) / ((first + second).sum(dim=(2, 3)) + 1)
        labels += list((2 * first + second).argmax(dim=1).byte().cpu().numpy())
        agreement += dice.amin(dim=1).tolist()
    return labels, agreement


def _scores(
    network: nn.Module, pictures: ImageCache, films: Sequence[OutlinedFilm]
) -> dict[str, float]:
    found = np.array(_predict(network, pictures, [film.path for film in films])[0])
    size = (SEGMENTED_SIDE, SEGMENTED_SIDE)
    truth = np.array(
        [cv2.resize(read_labels(f), size, interpolation=cv2.INTER_NEAREST_EXACT) for f in films]
    )
    return {
        f"Dice, {organ.name.lower()}": float(
            2
            * ((found == organ) & (truth == organ)).sum()
            / ((found == organ).sum() + (truth == organ).sum())
        )
        for organ in list(Organ)[1:]
    }


def train_anatomy(
    outlined: Sequence[OutlinedFilm],
    frontals: Sequence[Path],
    others: Sequence[Path],
    pictures: ImageCache,
    work: Path,
    choices: Choices = USUAL,
) -> AnatomyNetwork:
    torch.manual_seed(choices.seed)
    network = AnatomyNetwork(pretrained=True)
    network.to(accelerator().device).to(memory_format=torch.channels_last)
    held_out = [film for film in outlined if film.split == "val"]
    learned = [(film.path, read_labels(film)) for film in outlined if film.split == "train"]
    examples = AnatomyExamples(pictures, learned, [], others)
    for number, usual in enumerate(_EPOCHS, start=1):
        schedule = choices.schedule("anatomy", Schedule(usual, 2e-3, _BATCH))
        fit(
            network,
            torch.arange(schedule.epochs * len(learned)).split(schedule.batch_size),
            lambda batch: _loss(network, batch),
            load=examples.load,
            seed=schedule.seed,
            learning_rate=schedule.learning_rate,
            final_rate=schedule.learning_rate / 100,
            check=(lambda model: _scores(model, pictures, held_out)) if held_out else None,
            state_file=work / f"anatomy-{number}.state",
        )
        if number < len(_EPOCHS) and frontals:
            some = frontals[:: len(frontals) // _MOST_UNOUTLINED + 1]
            labels, agreement = _predict(network, pictures, some)
            best = np.argsort(agreement)[int((1 - _CONFIDENT_SHARE) * len(some)) :]
            examples = replace(examples, predicted=[(some[row], labels[row]) for row in best])
    return network.requires_grad_(False)
