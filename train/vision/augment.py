"""Random changes that stand for other machines, positions and ways of saving a film."""

import string
from typing import Any, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cxrcap.imaging.radiograph import Pixels

Placement = NDArray[np.float64]  # an affine matrix (2, 3), from and to fractions of the side
Bytes = NDArray[np.uint8]


def to_bytes(film: Pixels) -> Bytes:
    return np.rint(film.clip(0, 1) * 255).astype(np.uint8)


def from_bytes(film: NDArray[Any]) -> Pixels:
    return np.divide(film, 255, dtype=np.float32)


def resize(film: Pixels, side: int) -> Pixels:
    method = cv2.INTER_AREA if side < len(film) else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(film, (side, side), interpolation=method))


def blur(film: Pixels, sigma: float) -> Pixels:
    return cast(Pixels, cv2.GaussianBlur(film, (0, 0), sigma))


def random_placement(random: Generator, mirrored: bool = False) -> Placement:
    """Shift, zoom, aspect ratio and tilt."""
    tilt = np.radians(random.normal(0, 4))
    zoom, aspect = np.exp(random.normal(0.01, 0.08)), np.exp(random.normal(0, 0.045))
    turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
    linear = turn @ np.diag([zoom * aspect * (-1 if mirrored else 1), zoom / aspect])
    return np.column_stack([linear, 0.5 - linear @ [0.5, 0.5] + random.normal(0, 0.025, 2)])


def place(image: Pixels, placement: Placement, outside: float | None = 0.0) -> Pixels:
    """What comes into view is `outside`, or with None more of the image's edge."""
    side, linear = len(image), placement[:, :2]
    matrix = np.column_stack([linear, placement[:, 2] * side + linear @ [0.5, 0.5] - 0.5])
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    # Cubic, since bilinear would smear a granuloma two pixels wide.
    placed = cv2.warpAffine(
        image, matrix, (side, side), None, cv2.INTER_CUBIC, border, (outside or 0.0,)
    )
    return cast(Pixels, placed)


def _random_tone(film: Pixels, random: Generator) -> Pixels:
    kind = random.random()
    if kind < 0.12:
        film = from_bytes(cv2.equalizeHist(to_bytes(film)))
    elif kind < 0.22:
        local = cv2.createCLAHE(random.uniform(1, 2.5), (4, 4))
        film = from_bytes(local.apply(to_bytes(film)))
    knots = np.cumsum([0, *np.exp(random.normal(0, 0.25, 4))])
    curve = np.interp(np.linspace(0, 4, 1024), range(5), knots / knots[-1])
    curve **= np.exp(random.normal(0, 0.25))
    if random.random() < 0.15:  # a narrow window
        curve = (curve * random.uniform(1.05, 1.35) - random.uniform(0, 0.15)).clip(0, 1)
    return curve.astype(np.float32)[(film.clip(0, 1) * 1023).astype(np.intp)]


def _random_sharpness(film: Pixels, random: Generator) -> Pixels:
    if random.random() < 0.08:
        return resize(resize(film, int(len(film) * random.uniform(0.5, 0.9))), len(film))
    if random.random() < 0.5:
        detail = film - blur(film, random.uniform(0.8, 3) * len(film) / 256)
        film = film + random.uniform(-0.4, 1.0) * detail
    if random.random() < 0.2:
        film = film + random.uniform(0.004, 0.018) * random.standard_normal(film.shape, np.float32)
    return film


def burn_in_text(film: Pixels, random: Generator) -> Pixels:
    """Markers and captions, towards the top or bottom edge."""
    side, ink = len(film), np.zeros(film.shape, np.uint8)
    for _ in range(random.integers(1, 4)):
        text = "".join(random.choice(list(string.ascii_uppercase + "0123 "), random.integers(1, 9)))
        x, y = random.uniform(0, 0.9), random.choice([0.04, 0.88]) + random.uniform(0, 0.12)
        size = random.uniform(0.25, 0.7) * side / 256
        origin, font = (int(x * side), int(y * side)), int(random.integers(4))
        cv2.putText(ink, text, origin, font, size, (255,), 1, cv2.LINE_AA)
    return film + from_bytes(ink) * (float(random.random() < 0.85) - film)


def _random_edges(film: Pixels, random: Generator) -> Pixels:
    """Collimator blades, or a frame."""
    film, shade = film.copy(), random.choice([0.0, 0.0, 1.0, random.random()])
    for edge in (film, film[::-1], film.T, film.T[::-1]):
        edge[: int(max(random.uniform(-0.04, 0.07), 0) * len(film))] = shade
    return film


def vary(film: Pixels, placement: Placement, random: Generator) -> Pixels:
    """The film as another hospital might have taken and saved it."""
    film = place(_random_tone(film, random), placement, None if random.random() < 0.5 else 0.0)
    if random.random() < 0.2:
        film = _random_edges(film, random)
    if random.random() < 0.25:
        film = burn_in_text(film, random)
    return _random_sharpness(film, random).clip(0, 1)
