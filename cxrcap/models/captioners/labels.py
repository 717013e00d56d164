"""The labels that head a report, decided one by one.

The likeliest whole report is nearly always a normal one, since the chance of disease is shared
among countless texts. So beam search would write no label, however well the network sees.
"""

import torch
from torch import Tensor

from ...language.findings import SCORED
from ...language.vocabulary import OPENING, REPORT, Vocabulary
from ..search import Step

LABELS = tuple(f"<{name}>" for name in SCORED)  # in the order of a head


def write_labels(
    step: Step, films: int, vocabulary: Vocabulary, threshold: float, device: torch.device
) -> list[list[int]]:
    """Each film's text as far as REPORT, with every label whose chance reaches `threshold`."""
    choices = torch.tensor(vocabulary.encode([*LABELS, REPORT]), device=device)
    rows, order = torch.arange(films, device=device), torch.arange(len(choices), device=device)
    texts = [vocabulary.encode([OPENING]) for _ in range(films)]
    tokens, last = torch.tensor(texts, device=device)[:, 0], torch.full_like(rows, -1)
    while (is_open := last < len(LABELS)).any():
        chances = _given_none_before(step(tokens, rows).float()[:, choices])
        is_due = (chances >= threshold) & (order > last[:, None])
        last = order.where(is_due, len(LABELS)).amin(dim=1)
        tokens = choices[last]
        for film in rows[is_open].tolist():
            texts[film].append(int(tokens[film]))
    return texts


def _given_none_before(scores: Tensor) -> Tensor:
    """Labels come in order, so each one's chance is its share of itself and all that follow."""
    return (scores - scores.flip(1).logcumsumexp(dim=1).flip(1)).exp()
