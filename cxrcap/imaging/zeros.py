"""Files that are zeros from some point on: a copy sets the file's size before it fills it.

Padding and collimation leave zeros too. But they end with a row or along a slope, and below the
lungs, where a copy stops anywhere.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import UnreadableFilmError
from .radiograph import Levels

_MIN_ZERO_BYTES = 128
_MIN_SIDE = 64
_ROWS_COMPARED = 4
_MIN_MISSING = 8  # pixels of a row
_MIN_EMPTY_SHARE = 0.2  # of the rows; a 35 x 43 cm film that is padded to a square has 0.19
_SHALLOWEST_CHEST, _SHALLOWEST_PLATE, _USUAL_CHEST = 0.52, 0.79, 0.85  # height over width
_LUNG_DIP = 0.25  # of the way from spine to air; chosen on NIH and Open-I training films
_ADVICE = "If it is still being copied, wait for that to finish; otherwise export it again."
_ALL_ZEROS = f"The image is blank: its pixels are all zeros, as in an incomplete file. {_ADVICE}"
_CHEST_CUT = (
    "Part of the chest seems to be missing: the picture is cut short and the rest is zeros, "
    f"as in an incomplete file. {_ADVICE}"
)


def ends_in_zeros(content: bytes) -> bool:
    return not any(content[-_MIN_ZERO_BYTES:])


def unfinished_copy() -> UnreadableFilmError:
    return UnreadableFilmError(
        f"The file is incomplete: its picture is cut short, and the rest is zeros. {_ADVICE}"
    )


def flaw_of_zeros(stored: NDArray[Any], levels: Levels, is_padded: bool = False) -> str:
    """Raises `UnreadableFilmError` where it is certain, and otherwise gives any doubt in words.

    `is_padded`: the file says that it has padding or a shutter.
    """
    if min(levels.shape) < _MIN_SIDE:
        return ""
    is_empty = _empty_rows(stored)
    if is_empty.all():
        return _ALL_ZEROS
    starts = np.flatnonzero(is_empty[1:] & ~is_empty[:-1]) + 1
    top = int(is_empty.argmin())
    # Padding that centres a picture is about as deep above it as below.
    unmatched = is_empty[top:].sum() - top
    if unmatched <= top / 4:
        return ""
    for start in starts[starts > _ROWS_COMPARED]:
        last_rows = stored[start - _ROWS_COMPARED - 1 : start] != 0
        if _stops_within_a_row(last_rows.any(axis=2) if stored.ndim == 3 else last_rows):
            raise unfinished_copy()
    if unmatched < _MIN_EMPTY_SHARE * len(levels):
        return ""
    sample = stored[top : starts[0] : _ROWS_COMPARED].swapaxes(0, 1)
    (columns,) = np.nonzero(~_empty_rows(sample))
    picture = levels[top : starts[0], columns[0] : columns[-1] + 1]
    # A collimator leaves zeros on other sides too.
    is_lone_band = not (is_padded or top) and picture.shape[1] > 0.98 * levels.shape[1]
    shallowest = _SHALLOWEST_PLATE if is_lone_band else _SHALLOWEST_CHEST
    aspect = picture.shape[0] / picture.shape[1]
    is_cut = aspect < shallowest or (aspect < _USUAL_CHEST and _ends_in_lungs(picture))
    return _CHEST_CUT if is_cut else ""


def _empty_rows(stored: NDArray[Any]) -> NDArray[np.bool_]:
    rows = stored.reshape(len(stored), -1)
    is_empty = ~rows[:, rows.shape[1] // 2].astype(bool)  # which spares reading most rows
    is_empty[is_empty] = ~rows[is_empty].any(axis=1)
    return is_empty


def _stops_within_a_row(filled: NDArray[np.bool_]) -> bool:
    """Whether the last row is like those above it up to some pixel, and then stops."""
    *above, previous, last = filled
    end = np.flatnonzero(last)[-1] + 1
    solid = np.logical_and.reduce([*above, previous])
    missing = solid[end:].sum()
    # Along a sloping or curved edge, the rows above shorten as fast.
    shortening = abs(int(above[0].sum()) - int(previous.sum()))
    is_alike = (solid & ~last)[:end].sum() <= 0.05 * solid[:end].sum()
    return bool(solid.mean() > 0.25 and is_alike and missing >= _MIN_MISSING + 2 * shortening)


def _ends_in_lungs(picture: Levels) -> bool:
    """Whether its last rows are dark between the chest wall and the spine."""
    small = cv2.resize(picture, (32, 32), interpolation=cv2.INTER_AREA).astype(float)
    spine, air = small[-1, 12:20].max(), np.percentile(small[8:, 6:26], 5)
    dips = []
    for inwards in (small[-1], small[-1, ::-1]):
        darkest = 5 + inwards[5:13].argmin()
        dips.append(min(spine, inwards[: darkest + 1].max()) - inwards[darkest])
    return bool(max(dips) > _LUNG_DIP * max(spine - air, 1))
