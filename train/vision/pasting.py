"""Findings drawn into the lungs, where labelled films are too few or would teach a shortcut."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from cxrcap.imaging.chest import Labels, Organ
from cxrcap.imaging.radiograph import Pixels

from ..data.image_cache import from_bytes
from ..data.places import Box
from .augment import blur, smooth_noise


class Lung:
    """One of a film's lungs, chosen at random. Lengths are in the film's pixels."""

    def __init__(self, film: Pixels, labels: Labels, random: Generator) -> None:
        organ = (Organ.RIGHT_LUNG, Organ.LEFT_LUNG)[random.integers(2)]
        own = (labels == organ).astype(np.float32)
        self.film, self.outward = film, -1 if organ == Organ.RIGHT_LUNG else 1
        self.mask: Pixels = np.asarray(cv2.resize(blur(own, 0.8), film.shape[::-1]))
        self._cell = np.divide(film.shape[::-1], labels.shape[::-1])
        self._cells = np.argwhere(own)[:, ::-1]
        self.corner = self._cells.min(axis=0) * self._cell
        self.size = (np.ptp(self._cells, axis=0) + 1) * self._cell
        self.unit = film.shape[1] / 256  # about 1.4 mm

    def anywhere(self, random: Generator) -> np.ndarray:
        return np.asarray((random.choice(self._cells) + random.random(2)) * self._cell)

    def at(self, outward: float, down: float) -> np.ndarray:
        """In fractions of the lung's box, from its medial edge and its top."""
        return np.asarray(self.corner + self.size * (0.5 + self.outward * (outward - 0.5), down))


def _brightening(film: Pixels, density: Pixels) -> Pixels:
    """In proportion to the film's own contrast, and fainter where the film is near white."""
    return np.float32(1.5 * film[::4, ::4].std()) * density * (np.float32(1.05) - film)


def _ball(lung: Lung, random: Generator, radius: float, lumpiness: float, haze: float) -> Pixels:
    """The shadow of a lumpy ball in the lung, 0 to 1."""
    centre_x, centre_y = lung.anywhere(random)
    left, top = (max(int(centre - 2 * radius - 3), 0) for centre in (centre_x, centre_y))
    shadow = np.zeros_like(lung.film)
    patch = shadow[top : top + int(4 * radius + 8), left : left + int(4 * radius + 8)]
    y, x = np.mgrid[: patch.shape[0], : patch.shape[1]]
    offset = (x + left - centre_x) + 1j * (y + top - centre_y)
    lumps = sum(
        random.normal(0, lumpiness / k) * np.cos(k * np.angle(offset) + random.uniform(0, 7))
        for k in (2, 3, 5)
    )
    ball = np.sqrt((1 - (abs(offset) / (radius * np.exp(lumps))) ** 2).clip(0))
    patch[:] = blur(ball.astype(np.float32), haze)
    return shadow


def granuloma(lung: Lung, random: Generator) -> Pixels:
    ball = _ball(lung, random, random.uniform(1.1, 2.6) * lung.unit, 0.2, 0.5 * lung.unit)
    return _brightening(lung.film, ball * np.float32(random.uniform(0.45, 1.1)))


def nodule(lung: Lung, random: Generator) -> Pixels:
    radius = float(np.exp(random.uniform(np.log(3), np.log(15))))
    pixels = radius * lung.unit
    ball = _ball(lung, random, pixels, 0.28, pixels * random.uniform(0.1, 0.32))
    ball *= 1 + 0.12 * smooth_noise(random, 64, ball.shape)
    return _brightening(
        lung.film, ball * np.float32(random.uniform(0.55, 1.25) * 0.21 * radius**0.5)
    )


def _strokes(film: Pixels, strokes: list[np.ndarray], width: float) -> Pixels:
    ink, points = np.zeros(film.shape, np.uint8), [(s * 16).astype(np.int32) for s in strokes]
    cv2.polylines(ink, points, False, (255,), max(round(width), 1), cv2.LINE_AA, shift=4)
    return from_bytes(ink)


def _curve(start: np.ndarray, bend: np.ndarray, end: np.ndarray) -> np.ndarray:
    t = np.linspace(0, 1, 24)[:, None]
    return np.asarray((1 - t) ** 2 * start + 2 * t * (1 - t) * bend + t**2 * end)


def device(lung: Lung, random: Generator) -> Pixels:
    """A line from the neck or a shoulder to the vena cava, or a few surgical clips."""
    size = np.array(lung.film.shape[::-1])
    if random.random() < 0.6:
        start = random.choice([(0.42, 0.0), (0.12, 0.24), (0.88, 0.24), (0.26, 0.32), (0.72, 0.3)])
        points = np.array([start, (0.42, 0.1), (0.44, 0.47)]) + random.normal(0, 0.025, (3, 2))
        strokes = [_curve(*points * size)]
        width, density = random.uniform(0.6, 1.6), random.uniform(0.25, 0.65)
    else:
        centre = random.choice([(0.38, 0.92), (0.55, 0.4), (0.12, 0.42), (0.88, 0.42), (0.5, 0.08)])
        starts = centre + random.normal(0, 0.03, 2) + random.normal(0, 0.015, (5, 2))
        strokes = [np.array([s, s + random.normal(0, 0.008, 2)]) * size for s in starts]
        strokes, width, density = strokes[: random.integers(2, 6)], 0.7, random.uniform(0.7, 1.3)
    ink = blur(_strokes(lung.film, strokes, width * lung.unit), 0.4 * lung.unit)
    return _brightening(lung.film, ink * np.float32(density))


def drain(lung: Lung, random: Generator) -> Pixels:
    """A tube from the flank to the apex, with its bright stripe or its pigtail."""
    tip = lung.at(random.uniform(0.2, 0.6), random.uniform(0.05, 0.35))
    entry = lung.at(random.uniform(1.1, 1.5), random.uniform(0.45, 1.1))
    path = _curve(entry, lung.at(random.uniform(0.6, 0.95), random.uniform(0.3, 0.7)), tip)
    if random.random() < 0.35:
        turn = np.linspace(0, 6, 20)
        loop = np.column_stack([np.cos(turn) - 1, -np.sin(turn)]) * (-lung.outward, 1)
        curl = tip + random.uniform(4, 8) * lung.unit * loop
        ink = 0.55 * _strokes(lung.film, [np.vstack([path, curl])], 1.6 * lung.unit)
    else:
        bore = random.uniform(4, 7) * lung.unit
        ink = 0.22 * (
            _strokes(lung.film, [path], bore) - 0.6 * _strokes(lung.film, [path], bore / 2)
        )
        ink += 0.5 * _strokes(lung.film, [path + random.uniform(-0.4, 0.4) * bore], lung.unit / 2)
    return _brightening(
        lung.film, blur(ink, 0.4 * lung.unit) * np.float32(random.uniform(0.7, 1.4))
    )


def pneumothorax(lung: Lung, random: Generator) -> Pixels:
    """The lung falls towards its hilum: a thin pleural line, with no vessels beyond it."""
    film, depth = lung.film, float(np.exp(random.uniform(np.log(0.08), np.log(0.42))))
    scale = np.array([1 - depth * random.uniform(0.1, 1.0), 1 - depth])
    pivot = lung.at(0.1, random.uniform(0.75, 1.0))
    shrink = np.column_stack([np.diag(scale), pivot * (1 - scale)])
    fallen = blur(np.asarray(cv2.warpAffine(lung.mask, shrink, film.shape[::-1])), 3 * lung.unit)
    # Air shows above and beside the lung, and not along the mediastinum or the diaphragm.
    y, x = np.ogrid[: film.shape[0], : film.shape[1]]
    hilum, (width, height) = lung.at(0.15, 0.45), lung.size
    away = np.maximum(lung.outward * (x - hilum[0]) / width, (hilum[1] - y) / height)
    shown = ((away - 0.05) * 6).clip(0, 1) * ((pivot[1] - y) / height * 5).clip(0, 1)
    shown = shown.astype(np.float32) * lung.mask
    beyond = (0.5 - fallen) * 7.5 * lung.unit  # in pixels, near the line
    air = (beyond + 0.5).clip(0, 1) * shown
    line = np.exp(-((beyond / max(0.5 * lung.unit, 0.8)) ** 2)) * shown
    # An opening removes what is bright and thin, and leaves the ribs.
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (1 + 2 * round(1.6 * lung.unit),) * 2)
    bare = blur(np.asarray(cv2.morphologyEx(film, cv2.MORPH_OPEN, kernel)), 0.6 * lung.unit)
    grain = film - blur(film, 0.6)
    darker, brighter = random.uniform((0.0, 0.05), (0.14, 0.22)).astype(np.float32)
    emptied = np.float32(random.uniform(0.6, 1.0)) * air * (bare + 0.6 * grain - film)
    return np.asarray(emptied + _brightening(film, brighter * line - darker * air), np.float32)


def _towards_tissue(lung: Lung, share: Pixels, random: Generator) -> Pixels:
    tissue = np.float32(np.quantile(lung.film[::4, ::4], random.uniform(0.7, 0.93)))
    return np.asarray(share * (tissue - lung.film).clip(0), np.float32)


def _filled(lung: Lung) -> Pixels:
    """The lung and a little more, so that no dark rim gives its outline away."""
    return (2.5 * blur(lung.mask, 4 * lung.unit)).clip(0, 1)


def effusion(lung: Lung, random: Generator) -> Pixels:
    """Fluid with a meniscus, from the base up to the whole side."""
    y, x = np.ogrid[: lung.film.shape[0], : lung.film.shape[1]]
    (middle, level), (width, height) = lung.at(0.4, random.uniform(-0.2, 0.85)), lung.size
    surface = level - random.uniform(0, 0.5) * height * ((x - middle) / width) ** 2
    under = ((y - surface) / (height * random.uniform(0.03, 0.35)) + 0.5).clip(0, 1)
    return _towards_tissue(lung, under * _filled(lung) * random.uniform(0.75, 1.0), random)


def opacity(lung: Lung, random: Generator) -> Pixels:
    """Patches, from a few to most of the lung."""
    patches = smooth_noise(random, int(random.integers(4, 10)), lung.film.shape)
    patches += 0.25 * smooth_noise(random, 48, lung.film.shape) + random.uniform(-0.3, 1.0)
    return _towards_tissue(
        lung, patches.clip(0, 1) * _filled(lung) * random.uniform(0.5, 1), random
    )


Drawing = Callable[[Lung, Generator], Pixels]  # gives what to add to the film


def has_lungs(labels: Labels) -> bool:
    return bool((labels == Organ.RIGHT_LUNG).any() and (labels == Organ.LEFT_LUNG).any())


def paste(
    film: Pixels, labels: Labels, drawing: Drawing, finding: str, random: Generator
) -> tuple[Pixels, Box] | None:
    """The film with the finding drawn in, and where; None if it does not show."""
    change = drawing(Lung(film, labels, random), random)
    if (strongest := abs(change).max()) < 0.015:
        return None
    x, y, width, height = cv2.boundingRect((abs(change) > strongest / 4).astype(np.uint8))
    shares = np.divide((x, y, width, height), film.shape[::-1] * 2).tolist()
    return (film + change).astype(np.float32), Box(finding, *shares)
