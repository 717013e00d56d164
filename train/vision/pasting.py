"""Drawn nodules, granulomas and devices: small things, of which labelled films are too few."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from cxrcap.imaging.radiograph import Pixels

from ..data.places import Box
from .augment import blur, from_bytes, resize

_CELLS = 32


def _spot_in_a_lung(film: Pixels, random: Generator) -> tuple[float, float]:
    """Pixel (x, y): dark, and where lungs usually are."""
    coarse = resize(film, _CELLS)
    y, x = (np.mgrid[:_CELLS, :_CELLS] + 0.5) / _CELLS
    usual = ((abs(x - 0.5) - 0.19) / 0.15) ** 2 + ((y - 0.45) / 0.3) ** 2 < 1
    rows, columns = np.nonzero(usual & (coarse <= np.quantile(coarse[usual], 0.75)))
    cell, scale = random.integers(len(rows)), len(film) / _CELLS
    return (columns[cell] + random.random()) * scale, (rows[cell] + random.random()) * scale


def _ball(film: Pixels, random: Generator, radius: float, lumpiness: float) -> Pixels:
    """The shadow of a lumpy ball in a lung, 0 to 1."""
    centre_x, centre_y = _spot_in_a_lung(film, random)
    left, top = (max(int(centre - 2 * radius - 2), 0) for centre in (centre_x, centre_y))
    shadow = np.zeros_like(film)
    patch = shadow[top : top + int(4 * radius + 6), left : left + int(4 * radius + 6)]
    y, x = np.mgrid[: patch.shape[0], : patch.shape[1]]
    offset = (x + left - centre_x) + 1j * (y + top - centre_y)
    lumps = sum(
        random.normal(0, lumpiness / k) * np.cos(k * np.angle(offset) + random.uniform(0, 7))
        for k in (2, 3, 5)
    )
    patch[:] = np.sqrt((1 - (abs(offset) / (radius * np.exp(lumps))) ** 2).clip(0))
    return shadow


def _granuloma(film: Pixels, random: Generator) -> Pixels:
    ball = _ball(film, random, random.uniform(1.2, 2.8), lumpiness=0.2)
    return blur(ball, 0.55) * random.uniform(0.45, 1.1)


def _nodule(film: Pixels, random: Generator) -> Pixels:
    radius = float(np.exp(random.uniform(np.log(3), np.log(15))))
    ball = blur(_ball(film, random, radius, lumpiness=0.25), radius * random.uniform(0.12, 0.3))
    return ball * random.uniform(0.7, 1.3) * 0.22 * radius**0.5


def _device(film: Pixels, random: Generator) -> Pixels:
    """A line from the neck or a shoulder to the vena cava, or a few surgical clips."""
    fine = np.zeros((4 * len(film),) * 2, np.uint8)
    if random.random() < 0.6:
        start = random.choice([(0.42, 0.0), (0.12, 0.24), (0.88, 0.24), (0.26, 0.32), (0.72, 0.3)])
        points = np.array([start, (0.42, 0.1), (0.44, 0.47)]) + random.normal(0, 0.025, (3, 2))
        t = np.linspace(0, 1, 24)[:, None]
        strokes = [(1 - t) ** 2 * points[0] + 2 * t * (1 - t) * points[1] + t**2 * points[2]]
        width, density = int(random.integers(4, 9)), random.uniform(0.25, 0.7)
    else:
        centre = random.choice([(0.38, 0.92), (0.55, 0.4), (0.12, 0.42), (0.88, 0.42), (0.5, 0.08)])
        starts = centre + random.normal(0, 0.03, 2) + random.normal(0, 0.015, (5, 2))
        strokes = [np.array([s, s + random.normal(0, 0.008, 2)]) for s in starts]
        strokes, width, density = strokes[: random.integers(2, 6)], 4, random.uniform(0.7, 1.4)
    lines = [(stroke * len(fine)).astype(np.int32) for stroke in strokes]
    cv2.polylines(fine, lines, False, (255,), width)
    shrunk = cv2.resize(fine, film.shape, interpolation=cv2.INTER_AREA)
    return blur(from_bytes(shrunk), 0.45) * density


SHADOWS: dict[str, Callable[[Pixels, Generator], Pixels]] = {
    "granuloma": _granuloma,
    "nodule_or_mass": _nodule,
    "device": _device,
}


def paste(film: Pixels, finding: str, random: Generator) -> tuple[Pixels, Box] | None:
    """The film with the finding drawn in, and where; None if it fell outside."""
    shadow = SHADOWS[finding](film, random)
    if not shadow.any():
        return None
    x, y, width, height = cv2.boundingRect((shadow > shadow.max() / 4).astype(np.uint8))
    box = Box(finding, *(value / len(film) for value in (x, y, width, height)))
    # In proportion to the film's own contrast, and fainter where the film is near white.
    return np.float32(1.5 * film.std()) * shadow * np.subtract(1.05, film) + film, box
