"""What the outlines give: their contours, the cardiothoracic ratio, and the lungs' zones."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from .chest import Chest, Organ, upright_frame
from .crop import Frame, Picture, Points
from .radiograph import Pixels

Point = tuple[float, float]  # fractions (x, y) of the image as given
Line = tuple[Point, Point]

ZONE_ROWS = 3  # upper, middle and lower

_LEVEL = math.radians(5)  # radiologists measure along the rows of a film that is nearly upright
_TIP = 0.006  # of the chest's width: outlines miss this much of each thin costophrenic angle
_ACROSS = np.linspace(-0.08, 0.08, 33)  # a heart border, in widths of the chest
_DOWN = (0.35, 0.85)  # the part of the heart's height in which it is widest
_VISIBLE_BORDER = 0.08  # its contrast, as a share of that between the heart and the darkest lung
_BEYOND_LUNGS = 0.05  # of the crop: evidence is coarse, and pleural findings lie at the edge


@dataclass(frozen=True)
class CardiothoracicRatio:
    value: float
    heart: Line  # its widest extent
    chest: Line  # between the outer edges of the lungs
    magnified: bool  # an AP film makes the heart look larger

    @property
    def wording(self) -> str:
        caveat = ", magnified by the AP projection" if self.magnified else ""
        return f"The cardiothoracic ratio is {self.value:.2f}{caveat}."


@dataclass(frozen=True)
class Anatomy:
    """Outlines. The right lung is the one on the left of the upright film."""

    right_lung: list[Point]
    left_lung: list[Point]
    heart: list[Point]
    ctr: CardiothoracicRatio | None  # None where a border of the heart is hidden


def _contour(chest: Chest, organ: Organ) -> Points:
    """In fractions of the picture."""
    mask = (chest.labels == organ).view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return np.zeros((0, 2))
    return chest.frame.place((max(contours, key=cv2.contourArea)[:, 0] + 0.5) / len(mask))


def _as_points(points: Points, frame: Frame) -> list[Point]:
    return [(x, y) for x, y in frame.place(points).round(4).tolist()]


def anatomy_of(chest: Chest, picture: Picture, square: Pixels, magnified: bool) -> Anatomy:
    """`square` is the chest's crop."""
    contours = [
        _contour(chest, organ) for organ in (Organ.RIGHT_LUNG, Organ.LEFT_LUNG, Organ.HEART)
    ]
    right, left, heart = (_as_points(one[::5], picture.frame) for one in contours)
    level = upright_frame(chest.tilt if abs(chest.tilt) > _LEVEL else 0.0, picture.aspect)
    *lungs, border = map(level.inverse().place, contours)
    if len(border) < 20:
        return Anatomy(right, left, heart, None)
    # A contour runs through the centres of its pixels, half a pixel inside the edge.
    half_pixel = chest.frame.within(level.inverse()).across_x / len(chest.labels) / 2
    tip = _TIP * np.ptp(np.vstack(lungs)[:, 0])
    heart_ends, chest_ends = _ends(border, half_pixel), _ends(np.vstack(lungs), half_pixel + tip)
    heart_width, chest_width = (float(np.ptp(ends[:, 0])) for ends in (heart_ends, chest_ends))
    on_square = level.within(chest.crop.inverse())
    is_cut_off = np.abs(level.place(chest_ends)[:, 0] - 0.5).max() > 0.5 - half_pixel + tip
    if (
        is_cut_off
        or _border_contrast(square, on_square, border, lungs, chest_width) < _VISIBLE_BORDER
    ):
        return Anatomy(right, left, heart, None)
    lines = []
    for ends in (heart_ends, chest_ends):
        ends[:, 1] = ends[:, 1].mean()
        start, end = _as_points(ends, level.within(picture.frame))
        lines.append((start, end))
    ratio = CardiothoracicRatio(round(heart_width / chest_width, 3), lines[0], lines[1], magnified)
    return Anatomy(right, left, heart, ratio)


def _ends(contour: Points, outward: float) -> Points:
    """The leftmost and rightmost places, each the mean of a few points."""
    ordered = contour[contour[:, 0].argsort()]
    ends = np.array([ordered[:4].mean(axis=0), ordered[-4:].mean(axis=0)])
    return ends + np.array([[-outward, 0], [outward, 0]])


def _border_contrast(
    square: Pixels, frame: Frame, border: Points, lungs: list[Points], width: float
) -> float:
    """Of the fainter border. Fluid or airless lung beside the heart is as white as the heart."""

    def shades(points: Points) -> Pixels:
        x, y = (frame.place(points.reshape(-1, 2)) * len(square)).clip(0, len(square) - 1).T
        return square[y.astype(int), x.astype(int)]

    centre, (top, bottom) = border.mean(axis=0), np.quantile(border[:, 1], (0, 1))
    heart = np.median(shades((border + centre) / 2))
    darkest = min(np.quantile(shades((one + one.mean(axis=0)) / 2), 0.2) for one in lungs)
    depth, steps = (border[:, 1] - top) / (bottom - top), []
    for way in (-1, 1):
        side = border[
            (way * (border[:, 0] - centre[0]) > 0) & (depth > _DOWN[0]) & (depth < _DOWN[1])
        ]
        if not len(side):
            return 0.0
        outward = shades(side + way * width * _ACROSS[:, None, None] * (1, 0))
        smoothed = cv2.blur(outward.reshape(len(_ACROSS), -1), (5, 6))
        # The outline can lie a little off the edge, so each row gives its steepest fall.
        falls = (smoothed[8:-16] - smoothed[16:-8]).max(axis=0)
        steps.append(np.median(falls))
    return float(min(steps) / max(heart - darkest, 1e-3))


def zone_map(anatomy: Anatomy, crop: Frame, cells: int) -> NDArray[np.int64]:
    """For each cell of the crop: 0 to 2 down the right lung, 3 to 5 down the left, or -1 outside.

    Lung lies behind the heart and under the domes too, so all within the lungs' hull counts.
    """
    lungs = [crop.inverse().place(one) for one in (anatomy.right_lung, anatomy.left_lung)]
    hull = cv2.convexHull(np.vstack(lungs).astype(np.float32))
    y, x = (np.mgrid[:cells, :cells] + 0.5) / cells
    depth = [cv2.pointPolygonTest(hull, at, True) for at in zip(x.flat, y.flat, strict=True)]
    is_left = x > sum(one[one[:, 1].argmin(), 0] for one in lungs) / 2  # between the apices
    tops, bottoms = (
        np.array([end(one[:, 1]) for one in lungs])[is_left.astype(int)] for end in (min, max)
    )
    rows = ((y - tops) / (bottoms - tops) * ZONE_ROWS).astype(np.int64).clip(0, ZONE_ROWS - 1)
    return np.where(np.reshape(depth, x.shape) > -_BEYOND_LUNGS, rows + ZONE_ROWS * is_left, -1)
