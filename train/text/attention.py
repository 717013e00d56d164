"""Where each word should look. The head gives the words away, so attention needs its own loss."""

import re
from functools import cache

import torch
from torch import Tensor

from cxrcap.language.claims import claims_of
from cxrcap.language.findings import SCORED, SIDED_FINDINGS
from cxrcap.language.text import to_words

from ..data.places import SIDE_COLUMNS, Span

# Columns and rows, as fractions of the box around both lungs. The patient's left is on the right.
Region = tuple[tuple[Span, Span], ...]

_ANY = (-1.0, 2.0)
_LUNGS: Region = (((0.12, 0.34), (0.2, 0.68)), ((0.68, 0.88), (0.2, 0.55)))
_ORGANS: dict[str, Region] = {
    "cardiomegaly": (((0.45, 0.68), (0.58, 0.82)),),
    "aorta": (((0.46, 0.64), (0.14, 0.5)),),
    "spine": (((0.45, 0.55), (0.05, 0.95)),),
    "low_volumes": (((0.1, 0.34), (0.4, 0.8)), ((0.76, 0.92), (0.4, 0.8))),
    "hyperinflation": (((0.08, 0.36), (0.2, 0.8)), ((0.72, 0.92), (0.2, 0.8))),
}
# Where a radiologist looks to rule each out.
_SEARCHED: dict[str, Region] = {
    **_ORGANS,
    "effusion": (((0.0, 0.12), (0.76, 1.0)), ((0.88, 1.0), (0.76, 1.0))),
    "pneumothorax": (((0.18, 0.36), (0.0, 0.14)), ((0.64, 0.82), (0.0, 0.14))),
}
_ZONE_ROWS = {
    **dict.fromkeys(("apex", "upper", "upper_lobe"), (-1.0, 0.36)),
    **dict.fromkeys(("hilum", "middle", "middle_lobe"), (0.31, 0.69)),
    **dict.fromkeys(("base", "lower", "lower_lobe"), (0.6, 2.0)),
}
# In a routine sentence, the finding whose evidence a word stands for.
_SUBJECTS = {
    "cardiomegaly": r"heart|cardi(?!opulm)",
    "effusion": r"pleura|effusion|costophrenic",
    "pneumothorax": r"pneumothora",
    "edema": r"vascul|vessel|edema",
    "opacity": r"lung|pulmonary|focal|consolidat|airspace|opacit|infiltrat|pneumonia",
}
_OUTSIDE = -8.0  # added to the log share of a place outside a word's region
_USUAL_MARGIN = 0.1  # around the lungs, on a film without outlines


def _subjects(words: list[str]) -> list[str]:
    """A word that names no part takes that of the word before it, or else of the next."""
    named = [next((f for f, p in _SUBJECTS.items() if re.match(p, word)), None) for word in words]
    current = next(filter(None, named), "opacity")
    return [current := subject or current for subject in named]


@cache
def _regions(sentence: str) -> list[tuple[int, Region]]:
    """For each word: the index of a scored finding, and the region to favour."""
    words, names = to_words(sentence), list(SCORED)
    if not (stated := next((m for m in claims_of(sentence).affirmed if m.finding in SCORED), None)):
        return [(names.index(name), _SEARCHED.get(name, _LUNGS)) for name in _subjects(words)]
    columns = SIDE_COLUMNS.get(stated.side or "", _ANY)
    region: Region = ((columns, _ZONE_ROWS.get(stated.zone or "", _ANY)),)
    if stated.finding not in SIDED_FINDINGS:
        region = _ORGANS.get(stated.finding, region)
    return [(names.index(stated.finding), region)] * len(words)


def lung_coordinates(zones: Tensor) -> tuple[Tensor, Tensor]:
    """Of a zone map's columns and rows: 0 and 1 at the edges of the lungs."""
    centres = torch.arange(len(zones)) + 0.5

    def along(inside: Tensor) -> Tensor:
        first, last = centres[inside][[0, -1]]
        if (zones >= 0).all():
            first, last = _USUAL_MARGIN * len(zones), (1 - _USUAL_MARGIN) * len(zones)
        else:  # the map reaches about a cell beyond the lungs
            first, last = first + 0.5, last - 0.5
        return (centres - first) / (last - first)

    return along((zones >= 0).any(dim=0)), along((zones >= 0).any(dim=1))


def wanted_attention(sentence: str, evidence: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """(words, places), from one film's evidence (scored findings, rows, columns)."""

    @cache
    def wanted(finding: int, region: Region) -> Tensor:
        boxes = [
            ((top <= rows) & (rows <= bottom))[:, None] & (left <= columns) & (columns <= right)
            for (left, right), (top, bottom) in region
        ]
        outside = ~torch.stack(boxes).any(dim=0)
        return (evidence[finding] + _OUTSIDE * outside).flatten().softmax(dim=0)

    return torch.stack([wanted(*word) for word in _regions(sentence)])
