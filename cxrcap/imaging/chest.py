"""Find the chest in a picture: its lungs and heart, and the upright square around them."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .crop import Frame, Picture, cut_out
from .framing import inside_borders
from .radiograph import Pixels

SEGMENTED_SIDE = 160
Labels = NDArray[np.uint8]  # an `Organ` a pixel

_SMALLEST_CHEST = 0.012  # of the square that the network sees
_SMALLEST_LUNG = 0.15  # of both; with less, a crop could leave out the side that is diseased
_SECOND_FILM = 0.4  # the area of its lungs over the first's; less is a thumbnail
_OUTERMOST = 0.01  # the share of the chest's pixels whose mean marks one of its edges
# The crop, in widths and heights of the chest. It stays nearly square, so that small lungs look
# small and a base that fluid hides is still in it.
_WIDTH, _HEIGHT, _ABOVE, _LEAST_ASPECT, _MOST_HEIGHT = 1.2, 1.3, 0.11, 0.92, 2.0
SECOND_PASS = Frame.between(-0.08, -0.08, 1.08, 1.08)  # on the crop of the first


class Organ(IntEnum):
    """A lung is named by its side of the picture: the right lung is the one on the left."""

    NONE = 0
    RIGHT_LUNG = 1
    LEFT_LUNG = 2
    HEART = 3


class Segmentation(NamedTuple):
    """What the anatomy network makes of a square; each part has a value a pixel."""

    labels: Labels
    tilt: Pixels  # in radians, clockwise
    glare: NDArray[np.bool_]  # where a reflection lies


Segment = Callable[[Pixels], Segmentation]


class Chest(NamedTuple):
    crop: Frame  # on the picture, as is `frame`
    frame: Frame  # of `labels`
    labels: Labels
    tilt: float
    glare: float = 0.0  # the share of the lungs under a reflection
    is_one_of_several: bool = False


def find_chest(picture: Picture, segment: Segment) -> Chest | None:
    """A second, closer pass makes the crop the same however the picture was framed."""
    first = _chest_in(picture, enclosing_square(picture.aspect), segment)
    if first is None or first.is_one_of_several:
        return first
    second = _chest_in(picture, SECOND_PASS.within(first.crop), segment)
    return second and second._replace(glare=first.glare, is_one_of_several=False)


def crop_of(picture: Picture, segment: Segment | None) -> tuple[Frame, Chest | None]:
    """What the encoder is to see, in training and serving alike, and the chest if one was found."""
    chest = find_chest(picture, segment) if segment else None
    return chest.crop if chest else inside_borders(picture.pixels), chest


def enclosing_square(aspect: float) -> Frame:
    width, height = max(aspect, 1), max(1 / aspect, 1)
    return Frame((1 - width) / 2, (1 - height) / 2, width, 0.0, 0.0, height)


def _chest_in(picture: Picture, frame: Frame, segment: Segment) -> Chest | None:
    seen = segment(cut_out(picture.pixels, frame, SEGMENTED_SIDE))
    labels = _largest_chest(seen.labels)
    areas = np.bincount(labels.ravel(), minlength=len(Organ)) / labels.size
    lungs = areas[[Organ.RIGHT_LUNG, Organ.LEFT_LUNG]]
    if 1 - areas[Organ.NONE] < _SMALLEST_CHEST or lungs.min() <= _SMALLEST_LUNG * lungs.sum():
        return None
    inside = labels != Organ.NONE
    tilt = math.atan2(frame.across_y * picture.aspect, frame.across_x)
    tilt += float(seen.tilt[inside].mean())
    return Chest(
        crop_around(labels, frame, tilt, picture.aspect),
        frame,
        labels,
        tilt,
        float(seen.glare[inside].mean()),
        all(_count(seen.labels == lung) > 1 for lung in (Organ.RIGHT_LUNG, Organ.LEFT_LUNG)),
    )


def _regions(mask: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The connected regions, numbered from 1, and their areas."""
    _, numbered, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return np.asarray(numbered), np.asarray(statistics[1:, cv2.CC_STAT_AREA])


def _count(mask: NDArray[np.bool_]) -> int:
    areas = _regions(mask)[1]
    return int((areas > _SECOND_FILM * areas.max(initial=0)).sum())


def _largest_chest(labels: Labels) -> Labels:
    """Disease can part a lung from the heart, so regions that nearly touch belong together."""
    if not len(areas := _regions(labels != Organ.NONE)[1]):
        return labels
    reach = np.ones((1 + 2 * round(0.07 * math.sqrt(areas.max())),) * 2, np.uint8)
    numbered, areas = _regions(cv2.dilate(labels, reach) != Organ.NONE)
    return labels * (numbered == 1 + areas.argmax())


def upright_frame(tilt: float, aspect: float) -> Frame:
    """Axes along and across a chest with this tilt, each a picture's width long."""
    cos, sin = math.cos(tilt), math.sin(tilt)
    return Frame(0.0, 0.0, cos, sin / aspect, -sin, cos / aspect)


def crop_around(labels: Labels, frame: Frame, tilt: float, aspect: float) -> Frame:
    """What the encoder is to see of a picture on which `labels` cover `frame`."""
    upright = upright_frame(tilt, aspect)
    cells = (np.argwhere(labels)[:, ::-1] + 0.5) / labels.shape[::-1]
    points = np.sort(frame.within(upright.inverse()).place(cells), axis=0)
    few = math.ceil(_OUTERMOST * len(points))
    (left, top), (right, bottom) = points[:few].mean(axis=0), points[-few:].mean(axis=0)
    width = _WIDTH * (right - left)
    height = np.clip(_LEAST_ASPECT * width, _HEIGHT * (bottom - top), _MOST_HEIGHT * (bottom - top))
    corner = (left + right - width) / 2, top - _ABOVE * height
    return Frame(*corner, width, 0.0, 0.0, height).within(upright)
