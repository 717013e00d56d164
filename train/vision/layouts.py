"""Films laid out as people bring them: in margins, tilted, in screenshots and on light boxes."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from cxrcap.imaging.chest import SECOND_PASS, SEGMENTED_SIDE, Labels, crop_around, upright_frame
from cxrcap.imaging.crop import WHOLE_IMAGE, Frame, resample
from cxrcap.imaging.radiograph import Pixels

from ..data.image_cache import from_bytes
from .augment import blur, random_frame, random_text, resize, smooth_noise

_SIDE = SEGMENTED_SIDE
_SHAPE = (_SIDE, _SIDE)


class Outlined(NamedTuple):
    film: Pixels
    labels: Labels  # over the whole film, at any size; none where it is no upright frontal chest


class Layout:
    """A square picture, and for each pixel what the anatomy network should say."""

    def __init__(self, random: Generator) -> None:
        self.random = random
        shade = random.choice(
            [0, 0, 1, random.uniform(0, 0.2), random.uniform(0.8, 1), random.random()]
        )
        self.picture = np.full(_SHAPE, shade, np.float32)
        if random.random() < 0.5:
            self.picture += random.uniform(0, 0.04) * smooth_noise(random, 2, _SHAPE)
            self.picture += random.uniform(0, 0.015) * random.standard_normal(_SHAPE, np.float32)
        self.labels = np.zeros(_SHAPE, np.uint8)
        self.tilt = np.zeros(_SHAPE, np.float32)
        self.glare = np.zeros(_SHAPE, np.float32)

    def add(self, one: Outlined, view: Frame, tilt: float = 0.0) -> None:
        """`view` is the layout as a frame on the film."""
        span = _SIDE / np.hypot(view.across_x, view.across_y)
        film = resize(one.film, max(round(span), 8)) if span < 0.8 * len(one.film) else one.film
        cover = resample(np.ones_like(film), view, _SIDE)
        self.picture = self.picture * (1 - cover) + resample(film, view, _SIDE)
        labels = resample(one.labels, view, _SIDE, method=cv2.INTER_NEAREST)
        self.labels[cover > 0.5], self.tilt[cover > 0.5] = labels[cover > 0.5], tilt

    def add_at(self, one: Outlined, centre: np.ndarray, size: float, tilt: float = 0.0) -> None:
        width, height = size * np.exp(
            np.array([1, -1]) * self.random.normal(0, self.random.choice([0.05, 0.05, 0.17]))
        )
        placed = Frame(-width / 2, -height / 2, width, 0, 0, height).within(upright_frame(tilt, 1))
        self.add(
            one, placed._replace(x=placed.x + centre[0], y=placed.y + centre[1]).inverse(), tilt
        )

    def add_controls(self) -> None:
        """A viewer's panels, buttons and text, or a page's."""
        random, ink = self.random, np.zeros(_SHAPE, np.uint8)
        for _ in range(random.integers(2, 12)):
            (x, y), (width, height) = random.integers(-20, _SIDE, 2), 2 ** random.uniform(2, 7.5, 2)
            self.picture[
                max(y, 0) : max(y + int(height), 0), max(x, 0) : max(x + int(width), 0)
            ] = random.random() ** 2
        for _ in range(random.integers(25)):
            origin, size = random.integers(0, _SIDE, 2).tolist(), random.uniform(0.1, 0.3)
            cv2.putText(ink, random_text(random, 16), origin, 0, size, (255,), 1, cv2.LINE_AA)
        self.picture += from_bytes(ink) * (np.float32(random.random() < 0.7) - self.picture)

    def photograph(self) -> None:
        """Seen at a slant through a lens with dark corners, often with a reflection."""
        random = self.random
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * _SIDE
        moved = corners + random.normal(0, 0.025 * _SIDE, (4, 2)).astype(np.float32)
        slant, edge = cv2.getPerspectiveTransform(corners, moved), cv2.BORDER_REPLICATE
        picture = cv2.warpPerspective(self.picture, slant, _SHAPE, borderMode=edge)
        self.labels = np.asarray(cv2.warpPerspective(self.labels, slant, _SHAPE, flags=0))
        y, x = np.mgrid[:_SIDE, :_SIDE].astype(np.float32) / _SIDE
        falloff = 1 - random.uniform(0, 0.8) * ((x - 0.5) ** 2 + (y - 0.5) ** 2)
        picture = (random.uniform(0, 0.15) + random.uniform(0.7, 0.95) * picture) * falloff
        if random.random() < 0.4:
            (at_x, at_y), (wide, tall) = (
                random.uniform(0.25, 0.75, 2),
                random.uniform(0.03, 0.14, 2),
            )
            sharpness = random.choice([1, 1, 2])
            spot = np.exp(-((((x - at_x) / wide) ** 2 + ((y - at_y) / tall) ** 2) ** sharpness))
            picture += random.uniform(0.15, 0.7) * spot
            self.glare = (spot > 0.3).astype(np.float32)
        self.picture = blur(picture.astype(np.float32), random.uniform(0.3, 0.7))


def _close(layout: Layout, one: Outlined, random: Generator) -> None:
    """As the second pass sees a film."""
    crop = (
        crop_around(one.labels[1::3, 1::3], WHOLE_IMAGE, 0.0, 1.0)
        if one.labels.any()
        else WHOLE_IMAGE
    )
    view = random_frame(random, spread=1.3).within(SECOND_PASS.within(crop))
    layout.add(one, view, -float(np.arctan2(view.across_y, view.across_x)))


def _pair(layout: Layout, films: list[Outlined], random: Generator) -> None:
    size, axis = random.uniform(0.33, 0.5), int(random.random() < 0.25)
    for one, way in zip(films, random.permutation([-1, 1]), strict=True):
        centre = 0.5 + random.normal(0, 0.01, 2)
        centre[axis] += way * random.uniform(size / 2, 0.26)
        layout.add_at(one, centre, size * random.uniform(0.88, 1))


def random_layout(draw: Callable[[], Outlined], random: Generator) -> Layout:
    """`draw` gives a film each time that it is called."""
    layout, one, kind = Layout(random), draw(), random.random()
    if random.random() < 0.3:
        layout.add_controls()
    tilt = np.radians(random.uniform(-35, 35) if random.random() < 0.4 else random.normal(0, 1.5))
    size = random.uniform(0.3, 0.95)
    centre = 0.5 + random.uniform(-0.5, 0.5, 2) * (1 - size) * random.choice([0.2, 1])
    if kind < 0.36:
        _close(layout, one, random)
    elif kind < 0.52:
        layout.picture[:] = 0
        layout.add_at(one, 0.5 + random.normal(0, 0.02, 2), random.uniform(0.85, 1.12), tilt / 2)
    elif kind < 0.62:
        _pair(layout, [one, draw()], random)
    elif kind < 0.76:
        layout.picture[:] = random.uniform(0.75, 1)
        layout.add_at(one, (centre + 0.5) / 2, random.uniform(0.45, 0.9), tilt / 3)
        layout.photograph()
    else:
        for _ in range(random.choice([0, 0, 1, 3])):  # a thumbnail is not the film to read
            thumbnail = Outlined(draw().film, np.zeros((1, 1), np.uint8))
            layout.add_at(thumbnail, random.uniform(0.05, 0.95, 2), random.uniform(0.07, 0.19))
        layout.add_at(one, centre, size, tilt)
    if kind >= 0.52 and random.random() < 0.5:
        spans = [np.flatnonzero(layout.labels.any(axis=axis)) / _SIDE for axis in (1, 0)]
        axis = int(random.random() < 0.35)
        share = random.uniform(min(2.1 * abs(spans[axis] - 0.5).max(initial=0.25), 1), 1)
        bar = round((1 - share) / 2 * _SIDE)
        lines = layout.picture.T if axis else layout.picture
        # A picture that is not square reaches the network between black bars.
        lines[:bar], lines[_SIDE - bar :] = 0, 0
    return layout
