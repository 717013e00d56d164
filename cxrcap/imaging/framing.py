"""Where the film is in a picture whose chest was not outlined: inside its wide, plain borders."""

import numpy as np

from .crop import WHOLE_IMAGE, Frame, Picture, cut_out
from .radiograph import Pixels

_SIDE = 256
_NARROW = 0.1  # the encoder learned to overlook borders up to this share of a side
_SMALLEST_PICTURE = 0.25
_LONG = 1.4  # the longer side over the shorter; one film has up to 1.25, and two at least 1.6


def _picture_span(lines: Pixels) -> tuple[float, float]:
    # A line of the border is one shade, but for a marker or caption.
    shade = np.sort(lines[:, ::8], axis=1)[:, lines.shape[1] // 16, None]
    (busy,) = np.nonzero((abs(lines - shade) < 0.012).mean(axis=1) < 0.88)
    # A caption's lines are busy too, but the picture is the longest run.
    run = max(np.split(busy, np.flatnonzero(np.diff(busy) > 3) + 1), key=len)
    if not _SMALLEST_PICTURE < len(run) / len(lines) < 1 - _NARROW:
        return 0.0, 1.0
    return float(run[0] / len(lines)), float((run[-1] + 1) / len(lines))


def inside_borders(pixels: Pixels, part: Frame = WHOLE_IMAGE) -> Frame:
    square = cut_out(pixels, part, _SIDE)
    (left, right), (top, bottom) = _picture_span(square.T), _picture_span(square)
    return Frame.between(left, top, right, bottom).within(part)


def halves_of(picture: Picture) -> list[Frame]:
    """The films in a picture's two halves, if it is long enough to hold two."""
    if 1 / _LONG < picture.aspect < _LONG:
        return []
    x, y = (0.5, 0.0) if picture.aspect < 1 else (0.0, 0.5)
    halves = Frame.between(0, 0, 1 - x, 1 - y), Frame.between(x, y, 1, 1)
    return [inside_borders(picture.pixels, half) for half in halves]
