"""A film at a size that is quick to work on, and straightened squares cut out of it."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .radiograph import WHITE, Pixels, Radiograph

Points = NDArray[np.float64]  # (points, 2), as fractions (x, y) of an image

_WORKING_SIDE = 1536  # a chest that takes a third of it still fills the encoder's square


class Frame(NamedTuple):
    """A parallelogram in fractions of an image: its top left corner, and the edges from there."""

    x: float = 0.0
    y: float = 0.0
    across_x: float = 1.0
    across_y: float = 0.0
    down_x: float = 0.0
    down_y: float = 1.0

    @classmethod
    def between(cls, left: float, top: float, right: float, bottom: float) -> "Frame":
        return cls(left, top, right - left, 0.0, 0.0, bottom - top)

    @classmethod
    def of_matrix(cls, matrix: Points) -> "Frame":
        return cls(*matrix[:2, [2, 0, 1]].T.flatten().tolist())

    @property
    def matrix(self) -> Points:
        """(3, 3), from fractions of the frame to fractions of the image."""
        return np.array([[*self[2::2], self.x], [*self[3::2], self.y], [0, 0, 1]], np.float64)

    def inverse(self) -> "Frame":
        """The image, as a frame on this frame."""
        return Frame.of_matrix(np.linalg.inv(self.matrix).astype(np.float64))

    def within(self, outer: "Frame") -> "Frame":
        """A frame on `outer`, as a frame on the image that `outer` lies on."""
        return Frame.of_matrix(outer.matrix @ self.matrix)

    def place(self, points: ArrayLike) -> Points:
        """Points of the frame, as points of the image."""
        return np.asarray(points, np.float64) @ self.matrix[:2, :2].T + self[:2]


WHOLE_IMAGE = Frame()
_QUARTER_TURN = Frame(0, 1, 0, -1, 1, 0)
_CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))


class Picture(NamedTuple):
    pixels: Pixels
    aspect: float  # height over width, as it is to be shown
    frame: Frame = WHOLE_IMAGE  # where it lies on the image as given

    def inverted(self) -> "Picture":
        return self._replace(pixels=1 - self.pixels)

    def turned_clockwise(self) -> "Picture":
        pixels = np.rot90(self.pixels, -1).copy()
        return Picture(pixels, 1 / self.aspect, _QUARTER_TURN.within(self.frame))


def picture_of(film: Radiograph, longest: int = _WORKING_SIDE) -> Picture:
    """What the film's shutter leaves open, with at most `longest` pixels a side."""
    rows, columns = film.levels.shape
    left, top, right, bottom = film.shutter or (0, 0, columns, rows)
    levels = film.windowed()[top:bottom, left:right]
    if (factor := math.ceil(max(levels.shape) / longest)) > 1 and min(levels.shape) >= factor:
        # OpenCV is several times faster when the factor is whole.
        height, width = (side // factor for side in levels.shape)
        right, bottom = left + width * factor, top + height * factor
        whole = levels[: height * factor, : width * factor]
        levels = np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA))
    return Picture(
        np.divide(levels, WHITE, dtype=np.float32),
        film.pixel_aspect * (bottom - top) / (right - left),
        Frame.between(left / columns, top / rows, right / columns, bottom / rows),
    )


def resample(
    image: NDArray[Any],
    frame: Frame,
    side: int,
    outside: float | None = 0.0,
    method: int = cv2.INTER_LINEAR,
) -> NDArray[Any]:
    """The frame as a square. Beyond the image lies `outside`, or with None more of its edge."""
    linear = np.array(image.shape[1::-1])[:, None] * frame.matrix[:2, :2] / side
    shift = np.multiply(image.shape[1::-1], frame[:2]) + linear @ [0.5, 0.5] - 0.5
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    flags, matrix = method | cv2.WARP_INVERSE_MAP, np.column_stack([linear, shift])
    square = cv2.warpAffine(image, matrix, (side, side), None, flags, border, (outside or 0.0,))
    return np.asarray(square)


def cut_out(pixels: Pixels, frame: Frame, side: int, outside: float | None = 0.0) -> Pixels:
    """As `resample`, but averaged down first, since sampling alone would turn grain into spots."""
    size, corners = np.array(pixels.shape[::-1]), frame.place(_CORNERS)
    start = np.floor(corners.min(axis=0) * size + 1e-6).clip(0, size - 1).astype(int)
    end = np.ceil(corners.max(axis=0) * size - 1e-6).clip(start + 1, size).astype(int)
    part = pixels[start[1] : end[1], start[0] : end[0]]
    frame = frame.within(Frame.between(*start / size, *end / size).inverse())
    wanted = np.rint(side * np.linalg.norm(frame.inverse().matrix[:2, :2], axis=0))
    if (smaller := wanted.clip(1, end - start).astype(int).tolist()) != [*part.shape[::-1]]:
        part = np.asarray(cv2.resize(part, smaller, interpolation=cv2.INTER_AREA))
    # Cubic, since bilinear would smear a granuloma two pixels wide.
    return resample(part, frame, side, outside, cv2.INTER_CUBIC).clip(0, 1)
