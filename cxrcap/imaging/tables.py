"""Modality and VOI look-up tables (PS3.3 C.11.1.1.1 and C.11.2.1.1).

pydicom's own functions take only whole tables and integers, and a rescale gives floats.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from .contrast import Window

_MAX_MISSING = 1 / 64  # of a table's entries; its last entry stands in for those


class Table(NamedTuple):
    entries: NDArray[Any]
    first: int  # the input that the first entry maps
    bits: int

    @property
    def inputs(self) -> Window:
        return self.first, self.first + len(self.entries) - 1

    @property
    def outputs(self) -> Window:
        return 0, max(2**self.bits - 1, int(self.entries.max()))

    def look_up(self, values: NDArray[Any]) -> NDArray[Any]:
        indices = np.subtract(values, self.first, dtype=np.float32).round().astype(np.int32)
        return self.entries.take(indices, mode="clip")


def tables_of(dataset: Dataset, keyword: str, values: NDArray[Any]) -> Iterator[Table]:
    """Those of a sequence that are whole. `values` are some of their inputs."""
    is_big_endian = dataset.original_encoding[1] is False
    items = []
    with suppress(Exception):  # the parser meets damage with errors of every type
        items = list(dataset.get(keyword) or ())
    for item in items:
        with suppress(Exception):
            length, first, bits = item.LUTDescriptor
            entries = _entries(item.LUTData, length or 2**16, bits, is_big_endian)
            if len(entries) >= (1 - _MAX_MISSING) * (length or 2**16):
                yield Table(entries, _first_input(first, len(entries), values), min(bits, 16))


def _entries(data: Any, length: int, bits: int, is_big_endian: bool) -> NDArray[Any]:
    if not isinstance(data, bytes):
        return np.array(data, ndmin=1).astype(np.uint16)
    if bits <= 8 and len(data) <= length + 1:
        return np.frombuffer(data, np.uint8)
    return np.frombuffer(data, ">u2" if is_big_endian else "<u2", len(data) // 2).astype(np.uint16)


def _first_input(first: int, length: int, values: NDArray[Any]) -> int:
    """It is signed if the inputs can be. Implicit VR does not say, and pydicom ignores a rescale.

    Writers get the sign wrong in Explicit VR too, so the reading that covers more inputs is taken.
    """
    other = first % 2**16 if first < 0 else first - 2**16 if first >= 2**15 else first
    return max(first, other, key=lambda at: np.sum((values >= at) & (values < at + length)))
