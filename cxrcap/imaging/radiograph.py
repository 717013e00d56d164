"""The one image type, whatever the file was."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
Levels = NDArray[np.uint16]

SQUARE_SIDE = 256
WHITE = 65535
# Of `Radiograph`. The store keeps them as JSON, for the gate and the viewer.
GATE_TAGS = (
    *("modality", "body_part", "view", "frames", "age_years"),
    *("pixel_aspect", "shutter", "flaw", "is_photograph"),
)
RADIOGRAPH_MODALITIES = ("", "CR", "DX", "RG", "DR", "XR", "OT", "SC")
_STEEPEST_GAIN = 300  # beyond it, 32-bit arithmetic loses levels unless `low` is taken off first


@dataclass(frozen=True, repr=False)
class Identity:
    """Who and what a DICOM film is of. It has no `repr`, to keep it out of logs."""

    patient_name: str = ""
    patient_id: str = ""
    birth_date: str = ""
    sex: str = ""
    study_date: str = ""
    study_time: str = ""
    accession: str = ""
    study_uid: str = ""
    issuer: str = ""  # of `patient_id`


@dataclass(frozen=True, eq=False)
class Radiograph:
    """A film at full resolution and depth, in display polarity."""

    levels: Levels = field(repr=False)  # (rows, columns), 0 to WHITE, before the window
    window: tuple[float, float] = (0, WHITE)  # the levels shown as black and as white
    spacing_mm: tuple[float, float] | None = None  # between rows, between columns
    modality: str = ""
    body_part: str = ""
    view: str = ""
    frames: int = 1  # `levels` holds the first
    identity: Identity = field(default=Identity(), repr=False)
    age_years: float | None = field(default=None, repr=False)
    instance_uid: str = field(default="", repr=False)
    pixel_aspect: float = 1.0  # a pixel's height over its width
    shutter: list[int] | None = None  # left, top, right and bottom of its opening, in pixels
    flaw: str = ""  # why the film can be shown but not drafted
    is_photograph: bool = False  # of a film on a light box

    @property
    def aspect(self) -> float:
        """The film's height over its width, as it is to be shown."""
        return float(self.pixel_aspect * self.levels.shape[0] / self.levels.shape[1])

    @property
    def pixels(self) -> Pixels:
        """The film as a viewer first shows it, 0 black to 1 white."""
        return _as_pixels(self.windowed())

    def windowed(self) -> Levels:
        return self.levels if self.window == (0, WHITE) else to_levels(self.levels, *self.window)

    def square(self) -> Pixels:
        """The whole film, small and squashed."""
        shrinking = min(self.levels.shape) >= SQUARE_SIDE
        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        return _as_pixels(cv2.resize(self.windowed(), (SQUARE_SIDE,) * 2, interpolation=method))


def _as_pixels(levels: NDArray[Any]) -> Pixels:
    return np.divide(levels, WHITE, dtype=np.float32)


def in_levels(window: tuple[float, float], low: float, high: float) -> tuple[float, float]:
    """A window on values, as a window on their `to_levels`."""
    black, white = ((edge - low) * WHITE / max(high - low, 1e-6) for edge in window)
    return black, white


def to_levels(values: NDArray[Any], low: float, high: float) -> Levels:
    """Map `low` to 0 and `high` to WHITE, clipping what lies outside."""
    gain = WHITE / max(high - low, 1e-6)
    if values.dtype not in (np.uint8, np.uint16, np.int16) or gain > _STEEPEST_GAIN:
        values, low = np.subtract(values.clip(low, low + WHITE / gain), low, dtype=np.float32), 0
    # OpenCV scales, rounds and clips in one pass.
    return np.asarray(cv2.addWeighted(values, gain, values, 0, -low * gain, dtype=cv2.CV_16U))
