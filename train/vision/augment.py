"""Random changes that stand for other machines, positions and ways of saving a film."""

import string
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from cxrcap.imaging.crop import Frame, cut_out
from cxrcap.imaging.radiograph import Pixels

from ..data.image_cache import from_bytes, to_bytes


def resize(film: Pixels, width: int, height: int | None = None) -> Pixels:
    method = cv2.INTER_AREA if width < film.shape[1] else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(film, (width, height or width), interpolation=method))


def blur(film: Pixels, sigma: float) -> Pixels:
    return cast(Pixels, cv2.GaussianBlur(film, (0, 0), sigma))


def smooth_noise(random: Generator, cells: int, shape: tuple[int, ...]) -> Pixels:
    """About standard normal, and alike over a `cells`th of the side."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cast(Pixels, cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC))


def random_frame(random: Generator, mirrored: bool = False, spread: float = 1.0) -> Frame:
    """The whole image, with some shift, zoom, stretch and tilt."""
    tilt = np.radians(random.normal(0, 3.5 * spread))
    zoom, aspect = np.exp(random.normal(0, (0.05 * spread, 0.035 * spread)))
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    linear = turn @ np.diag([zoom * aspect * (-1 if mirrored else 1), zoom / aspect])
    corner = 0.5 - linear @ [0.5, 0.5] + random.normal(0, 0.018 * spread, 2)
    return Frame.of_matrix(np.column_stack([linear, corner]))


def random_tone(film: Pixels, random: Generator) -> Pixels:
    levels, kind = to_bytes(film), random.random()
    if kind < 0.12:
        levels = np.asarray(cv2.equalizeHist(levels))
    elif kind < 0.22:
        levels = np.asarray(cv2.createCLAHE(random.uniform(1, 2.5), (4, 4)).apply(levels))
    knots = np.cumsum([0, *np.exp(random.normal(0, 0.25, 4))])
    curve = np.interp(np.linspace(0, 4, 256), range(5), knots / knots[-1])
    curve **= np.exp(random.normal(0, 0.25))
    if random.random() < 0.15:  # a narrow window
        curve = (curve * random.uniform(1.05, 1.35) - random.uniform(0, 0.15)).clip(0, 1)
    toned = cast(Pixels, cv2.LUT(levels, curve.astype(np.float32)))
    if random.random() < 0.25:  # uneven exposure or light
        toned *= 1 + 0.04 * smooth_noise(random, 3, film.shape)
    return toned


def random_quality(film: Pixels, random: Generator) -> Pixels:
    height, width = film.shape
    if random.random() < 0.15 and width > 200:
        scale = random.uniform(0.45, 0.9)
        film = resize(film, int(width * scale), max(int(height * scale), 1))
    if random.random() < 0.5:
        detail = film - blur(film, random.uniform(0.7, 2.5) * max(film.shape[1] / 384, 0.7))
        film = film + np.float32(random.uniform(-0.4, 1.0)) * detail
    if random.random() < 0.2:
        grain = np.float32(random.uniform(0.004, 0.018))
        film = film + grain * random.standard_normal(film.shape, np.float32)
    if random.random() < 0.25:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(35, 92))]
        saved = cv2.imencode(".jpg", to_bytes(film), quality)[1]
        film = from_bytes(np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)))
    return film.clip(0, 1)


def random_text(random: Generator, longest: int = 8) -> str:
    letters = list(string.ascii_uppercase + "0123 ")
    return "".join(random.choice(letters, random.integers(1, longest + 1)))


def burn_in_text(film: Pixels, random: Generator) -> Pixels:
    """Markers and captions, towards the top or bottom edge."""
    (height, width), ink = film.shape, np.zeros(film.shape, np.uint8)
    for _ in range(random.integers(1, 4)):
        x, y = random.uniform(0, 0.9), random.choice([0.04, 0.88]) + random.uniform(0, 0.12)
        size = random.uniform(0.25, 0.7) * width / 256
        origin, font = (int(x * width), int(y * height)), int(random.integers(4))
        cv2.putText(ink, random_text(random), origin, font, size, (255,), 1, cv2.LINE_AA)
    return film + from_bytes(ink) * (np.float32(random.random() < 0.85) - film)


def _random_edges(film: Pixels, random: Generator) -> Pixels:
    """Collimator blades, or a frame."""
    film, shade = film.copy(), random.choice([0.0, 0.0, 1.0, random.random()])
    for edge in (film, film[::-1], film.T, film.T[::-1]):
        edge[: int(max(random.uniform(-0.04, 0.07), 0) * len(edge))] = shade
    return film


def restyle(film: Pixels, random: Generator) -> Pixels:
    """The film as another hospital might have taken and saved it, perhaps with fewer pixels."""
    film = random_tone(film, random)
    if random.random() < 0.15:
        film = _random_edges(film, random)
    if random.random() < 0.2:
        film = burn_in_text(film, random)
    return random_quality(film, random)


def vary(film: Pixels, frame: Frame, side: int, random: Generator) -> Pixels:
    """A frame of the restyled film, with any of the margins that pictures have."""
    outside = (0.0, 0.0, None, 1.0, random.random())[random.integers(5)]
    return cut_out(restyle(film, random), frame, side, outside)
