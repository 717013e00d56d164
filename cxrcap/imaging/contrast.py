"""Whether a window shows a film's picture, and a window that does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Window = tuple[float, float]  # the values shown as black and as white

_SAMPLE_SIDE = 128
_MIN_PIXELS = 64 * 64
_MIN_GREY_LEVELS = 24
_QUANTILES = 1000
_MIN_SHARE_OF_DEPTH = 0.58  # the darkest NIH training film at 512 pixels reaches 148 of 255


def sample_of(image: NDArray[Any]) -> NDArray[Any]:
    """A grid of pixels: enough to judge a grey scale by, at no cost to a large film."""
    down, across = (max(side // _SAMPLE_SIDE, 1) for side in image.shape)
    return image[::down, ::across]


def middle_of(image: NDArray[Any]) -> NDArray[Any]:
    rows, columns = image.shape
    return image[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]


def _next_power(value: float) -> float:
    """Of two."""
    return float(2 ** np.ceil(np.log2(max(value, 1))))


@dataclass(frozen=True)
class AnatomyRange:
    """The values that the anatomy takes, without markers, labels and dead pixels."""

    low: float
    high: float
    middle: NDArray[Any]  # values where there is surely no background

    @classmethod
    def of(
        cls, sample: NDArray[Any], shown: NDArray[np.bool_] | None = None
    ) -> "AnatomyRange | None":
        """None if the picture is too small or too flat to judge."""
        shown = np.ones(sample.shape, bool) if shown is None else shown
        values = np.sort(sample[shown].astype(np.float64))
        if len(values) < _MIN_PIXELS:
            return None
        # Unique, so that a flat area counts as one shade however large it is.
        steps = np.unique(values[np.linspace(0, len(values) - 1, _QUANTILES).astype(int)])
        spread = steps[-1 - len(steps) // 10] - steps[len(steps) // 10]
        # Anatomy runs through every shade; a gap parts it from what was drawn on it.
        runs = np.split(steps, np.flatnonzero(np.diff(steps) > spread / 4) + 1)
        runs = [run for run in runs if len(run) >= _MIN_GREY_LEVELS]
        if not runs:
            return None
        anatomy = max(runs, key=np.ptp)
        return cls(float(anatomy[0]), float(anatomy[-1]), middle_of(sample)[middle_of(shown)])

    def _overlap(self, window: Window) -> float:
        return min(self.high, window[1]) - max(self.low, window[0])

    def share_outside(self, window: Window) -> float:
        outside = (self.middle < window[0]) | (self.middle > window[1])
        return np.count_nonzero(outside) / max(outside.size, 1)

    def is_clipped_by(self, window: Window) -> bool:
        """A maker's window may leave out much of the range, but not the middle of the chest too."""
        is_narrow = self._overlap(window) < 0.6 * (self.high - self.low)
        # 0 to 2047 on 12 bits is a default for another depth, and nobody's choice.
        is_default = abs(window[0]) <= 1 and abs(window[1] + 1 - _next_power(window[1] - 1)) <= 1
        return (is_narrow or is_default) and self.share_outside(window) > 0.25

    def has_low_contrast_in(self, window: Window) -> bool:
        return self._overlap(window) < (window[1] - window[0]) / 2

    def window(self) -> Window:
        """The range of the bit depth that the values fill, as a file of that depth shows them."""
        size = _next_power(max(self.high + 1, -self.low))
        black, white = (-size if self.low < 0 else 0.0), size - 1
        fills = self.high - self.low > _MIN_SHARE_OF_DEPTH * (white - black)
        return (black, white) if fills else (self.low, self.high)
