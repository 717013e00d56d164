"""Roughly where findings and MeSH places lie on an upright film, as (from, to) fractions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrcap.imaging.crop import Frame
from cxrcap.language.concepts import ConceptKey, Detail
from cxrcap.language.findings import SIDED_FINDINGS
from cxrcap.models.sides import ZONES

Span = tuple[float, float]

WHOLE = (0.0, 1.0)
SIDE_COLUMNS = {"right": (0.0, 0.5), "left": (0.5, 1.0)}  # the patient's left is on the right
ZONE_ROWS = {
    "apex": (0.0, 0.35),
    "upper_lobe": (0.05, 0.5),
    "hilum": (0.25, 0.6),
    "middle_lobe": (0.3, 0.8),
    "lingula": (0.35, 0.8),
    "lower_lobe": (0.4, 0.95),
    "base": (0.45, 0.95),
}
# Columns, then rows. Left alone, the evidence for these drifts to any sign of age or build.
ORGANS = {
    "cardiomegaly": ((0.32, 0.8), (0.4, 0.8)),
    "aorta": ((0.38, 0.68), (0.15, 0.65)),
    "spine": ((0.4, 0.6), (0.05, 0.95)),
    "low_volumes": ((0.1, 0.9), (0.4, 0.85)),
    "hyperinflation": ((0.1, 0.9), (0.1, 0.95)),
}


class Box(NamedTuple):
    """In fractions of the image."""

    finding: str
    x: float
    y: float
    width: float
    height: float

    def holds(self, x: Any, y: Any) -> Any:
        """For one point, or for arrays of them."""
        return (
            (self.x <= x) & (x <= self.x + self.width) & (self.y <= y) & (y <= self.y + self.height)
        )


def place_of(box: Box, zones: NDArray[np.int64], crop: Frame) -> tuple[str, str] | None:
    """The side and zone that hold most of a box. `zones` is a `zone_map` of the crop."""
    x, y = crop.place((np.argwhere(zones >= 0)[:, ::-1] + 0.5) / len(zones)).T
    if not len(covered := zones[zones >= 0][box.holds(x, y)]):
        return None
    side, row = divmod(int(np.bincount(covered).argmax()), len(ZONES))
    return list(SIDE_COLUMNS)[side], ZONES[row]


def box_of(finding: str, columns: Span, rows: Span) -> Box:
    return Box(finding, columns[0], rows[0], columns[1] - columns[0], rows[1] - rows[0])


def coded_places(concepts: set[ConceptKey]) -> list[Box]:
    """A box for each organ, and for each side on which a finding was coded."""
    boxes = [box_of(finding, *spans) for finding, spans in ORGANS.items() if finding in concepts]
    for finding in SIDED_FINDINGS:
        details = {c.value for c in concepts if isinstance(c, Detail) and c.finding == finding}
        details |= {"left"} if details & {"lingula", "retrocardiac"} else set()
        rows = [row for zone in details & ZONE_ROWS.keys() for row in ZONE_ROWS[zone]] or WHOLE
        boxes += [
            box_of(finding, columns, (min(rows), max(rows)))
            for side, columns in SIDE_COLUMNS.items()
            if details & {side, "bilateral"}
        ]
    return boxes
