"""The stored values within decoded words (PS3.5 8.1.1), where the header may misplace them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAMPLE_ROWS = 64
_MIN_GREY_LEVELS = 8
_JUMPS_IN_NOISE = 0.05  # a share of neighbouring pixels; in pure noise it is a quarter


def stored_values(words: NDArray[Any], bits_stored: int, high_bit: int) -> NDArray[Any]:
    """As the header says, unless that wraps the values around and the whole words do not."""
    if words.dtype.kind not in "iu":
        return words
    words = words.astype(words.dtype.newbyteorder("="), copy=False)
    declared = _declared(words, bits_stored, high_bit)
    if words.ndim == 2 and words.itemsize == 2:
        other_sign = words.view(np.uint16 if words.dtype.kind == "i" else np.int16)
        rows = slice(None, None, max(len(words) // _SAMPLE_ROWS, 1))
        for whole in (words, other_sign):
            if _unwraps(declared[rows], whole[rows]):
                return whole
    return declared


def _declared(words: NDArray[Any], bits_stored: int, high_bit: int) -> NDArray[Any]:
    """Older files keep overlays in the other bits. Some name a high bit that they do not use."""
    allocated = 8 * words.itemsize
    if bits_stored >= allocated:
        return words
    limit = 2 ** (bits_stored - (words.dtype.kind == "i"))
    if words.max() < limit and (words.dtype.kind == "u" or words.min() >= -limit):
        return words
    top = high_bit + 1 if bits_stored <= high_bit < allocated else bits_stored
    return (words << (allocated - top)) >> (allocated - bits_stored)


def _unwraps(declared: NDArray[Any], whole: NDArray[Any]) -> bool:
    """Values that wrap around jump from white to black in the middle of smooth anatomy."""
    if len(np.unique(whole[whole != declared])) < _MIN_GREY_LEVELS:  # a marker, or padding
        return False
    declared, whole = declared.astype(np.int32), whole.astype(np.int32)
    steps, whole_steps = np.abs(np.diff(declared)), np.abs(np.diff(whole))
    jumps = steps > np.ptp(declared) / 2
    if not jumps.any():
        return False
    whole_jumps = whole_steps > np.ptp(whole) / 2
    is_smoother = 4 * whole_jumps.sum() < jumps.sum()
    is_continuous = np.mean(whole_steps[jumps] < steps[jumps]) > 0.5
    return bool(is_smoother and (is_continuous or jumps.mean() > _JUMPS_IN_NOISE))
