"""Where each word should look. The head gives the words away, so attention needs its own lesson."""

import re
from functools import cache

import torch
from torch import Tensor

from cxrcap.language.claims import claims_of
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import details_in
from cxrcap.language.text import to_words

from ..data.places import ORGANS, SIDE_COLUMNS, WHOLE, ZONE_ROWS, Span

# In a routine sentence, the finding whose evidence a word stands for.
_SUBJECTS = {
    "cardiomegaly": r"heart|cardi(?!opulm)",
    "aorta": r"mediastin|aort",
    "effusion": r"pleura|effusion|costophrenic",
    "pneumothorax": r"pneumothora",
    "edema": r"vascul|vessel|edema",
    "spine": r"bon[ey]|osseous|skelet|spine",
    "opacity": r"lung|pulmonary|focal|consolidat|airspace|opacit|infiltrat|pneumonia",
}
_CHEST = ((0.08, 0.92), (0.08, 0.92))
_OUTSIDE = -6.0  # added to the log share of a place outside a word's region


def _region(columns: Span, rows: Span, grid: int) -> Tensor:
    centres = (torch.arange(grid) + 0.5) / grid
    across, down = ((low <= centres) & (centres <= high) for low, high in (columns, rows))
    return (~(down[:, None] & across)).flatten() * _OUTSIDE


def _subjects(words: list[str]) -> list[str]:
    """A word that names no part takes that of the word before it, or else of the next."""
    named = [next((f for f, p in _SUBJECTS.items() if re.match(p, word)), None) for word in words]
    current = next(filter(None, named), "opacity")
    return [current := subject or current for subject in named]


@cache
def lesson_for(sentence: str, grid: int) -> tuple[Tensor, Tensor]:
    """For each word: the index of a scored finding, and a region (words, places) to favour."""
    words = to_words(sentence)
    stated = next((m for m in claims_of(sentence).affirmed if m.finding in SCORED), None)
    subjects = [stated.finding] * len(words) if stated else _subjects(words)
    regions = []
    for word, subject in zip(words, subjects, strict=True):
        columns, rows = ORGANS.get(subject, (WHOLE, WHOLE) if stated else _CHEST)
        if stated:
            columns = SIDE_COLUMNS.get(stated.side or "", columns)
            rows = ZONE_ROWS.get(details_in(word).get("zone", ""), rows)
        regions.append(_region(columns, rows, grid))
    return torch.tensor([list(SCORED).index(subject) for subject in subjects]), torch.stack(regions)


def wanted_attention(sentence: str, evidence: Tensor) -> Tensor:
    """(words, places), from one film's evidence (scored findings, rows, columns)."""
    findings, regions = lesson_for(sentence, evidence.shape[-1])
    return (evidence.flatten(1)[findings] + regions).softmax(dim=1)
