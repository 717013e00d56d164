"""DICOM's grey-scale display pipeline, one function a stage. Sections are those of PS3.3.

The store keeps a film's window but may decode its levels again, in a later release. So the levels
always span all the values but padding, and only the window leaves out a marker or a shutter.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from .contrast import AnatomyRange, Window, middle_of, sample_of
from .parsing import number_of, numbers_of, text_of
from .radiograph import WHITE, Levels, in_levels, to_levels
from .shutter import Mask
from .tables import Table, tables_of

_ANY_CLIPPING = 0.02  # a share of the middle of the picture


def render(
    stored: NDArray[Any], dataset: Dataset, opening: Mask | None, may_refit: bool
) -> tuple[Levels, Window]:
    """Levels in display polarity, and the window that shows them.

    That is the window that the file asks for, unless `may_refit` and it would hide the picture.
    """
    padding = _padding(stored, dataset)
    shown = np.full(sample_of(stored).shape, may_refit)
    if padding is not None:
        shown &= ~sample_of(padding)
    if opening is not None:
        shown &= sample_of(opening) > 0
    values, window = _values_of_interest(_modality_values(stored, dataset), dataset, shown)

    picture = values if padding is None or padding.all() else values[~padding]
    low, high = float(picture.min()), float(picture.max())
    if window is None:
        window = _full_range(values, (low, high), opening, shown)
    levels, (black, white) = to_levels(values, low, high), in_levels(window, low, high)
    if _is_inverse(dataset):
        levels, black, white = np.invert(levels, out=levels), WHITE - white, WHITE - black
    if padding is not None:
        levels[padding] = 0
    return levels, (black, white)


def _padding(stored: NDArray[Any], dataset: Dataset) -> NDArray[np.bool_] | None:
    """C.7.5.1.1.2: pixels that only fill the image out to a rectangle."""
    ends = numbers_of(dataset, "PixelPaddingValue")[:1]
    if not ends:
        return None
    ends += numbers_of(dataset, "PixelPaddingRangeLimit")[:1]
    if stored.itemsize == 2:  # US is often written for SS, and SS for US
        ends = np.array(ends, np.int64).astype(stored.dtype).tolist()
    padding = (stored >= int(min(ends))) & (stored <= int(max(ends)))
    is_anatomy = len(set(ends)) > 1 and middle_of(sample_of(padding)).mean() > 0.5
    return None if is_anatomy else padding


def _modality_values(stored: NDArray[Any], dataset: Dataset) -> NDArray[Any]:
    """C.11.1. Most films rescale by 1 and 0, which is not worth a copy in 64-bit floats."""
    sample = sample_of(stored)
    for table in tables_of(dataset, "ModalityLUTSequence", sample):
        if np.ptp(table.look_up(sample)):
            return table.look_up(stored)
    slope = number_of(dataset, "RescaleSlope") or 1.0
    intercept = number_of(dataset, "RescaleIntercept") or 0.0
    if (slope, intercept) == (1, 0):
        return stored
    values = np.multiply(stored, slope, dtype=np.float64)
    return np.add(values, intercept, out=values)


def _values_of_interest(
    values: NDArray[Any], dataset: Dataset, shown: NDArray[np.bool_]
) -> tuple[NDArray[Any], Window | None]:
    """C.11.2: the first table or window that shows the picture, never both.

    A linear window stays for the viewer to move. `shown` marks the sampled pixels to judge by.
    """
    sample = sample_of(values)
    anatomy, tables = (
        AnatomyRange.of(sample, shown),
        list(tables_of(dataset, "VOILUTSequence", sample)),
    )
    for table in tables:
        window = _after_table(table, sample, shown, anatomy) if anatomy else table.outputs
        if window:
            return table.look_up(values), window

    function = text_of(dataset, "VOILUTFunction")
    centres, widths = numbers_of(dataset, "WindowCenter"), numbers_of(dataset, "WindowWidth")
    asked = [pair for pair in zip(centres, widths, strict=False) if pair[1] > 0]
    for centre, width in asked:
        window = _linear_window(centre, width, function)
        reach = (centre - width, centre + width) if function == "SIGMOID" else window
        if anatomy and (anatomy.is_clipped_by(reach) or anatomy.has_low_contrast_in(window)):
            continue
        if function == "SIGMOID":  # C.11.2.1.3.1, in a form that cannot overflow
            return np.tanh(2 * (values.astype(np.float32) - centre) / width), (-1, 1)
        return values, window
    return values, anatomy.window() if anatomy and (tables or asked) else None


def _after_table(
    table: Table, sample: NDArray[Any], shown: NDArray[np.bool_], before: AnatomyRange
) -> Window | None:
    """The window for a table's outputs, or None if the table loses the picture."""
    after = AnatomyRange.of(table.look_up(sample), shown)
    if after is None or before.is_clipped_by(table.inputs):
        return None
    if not after.has_low_contrast_in(table.outputs):
        return table.outputs
    # Its curve is still good if it only has fewer bits than it declares.
    fills_own_range = not after.has_low_contrast_in((0, float(table.entries.max())))
    is_whole = before.share_outside(table.inputs) < _ANY_CLIPPING
    return after.window() if fills_own_range or is_whole else None


def _linear_window(centre: float, width: float, function: str) -> Window:
    if function not in ("LINEAR_EXACT", "SIGMOID"):  # C.11.2.1.2.1
        centre, width = centre - 0.5, width - 1
    return centre - width / 2, centre + width / 2


def _full_range(
    values: NDArray[Any], whole: Window, opening: Mask | None, shown: NDArray[np.bool_]
) -> Window:
    """With no table or window: from darkest to brightest, unless a marker takes up that range."""
    if opening is not None:
        inside = values[opening > 0]
        whole = max(whole[0], float(inside.min())), min(whole[1], float(inside.max()))
    anatomy = AnatomyRange.of(sample_of(values), shown)
    return anatomy.window() if anatomy and anatomy.has_low_contrast_in(whole) else whole


def _is_inverse(dataset: Dataset) -> bool:
    """C.7.6.3.1.2 and C.8.11.3: MONOCHROME1 with INVERSE is one inversion, not two."""
    return bool(
        dataset.PhotometricInterpretation == "MONOCHROME1"
        or dataset.get("PresentationLUTShape") == "INVERSE"
    )
