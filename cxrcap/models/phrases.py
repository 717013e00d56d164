"""How usual each run of two to four words is among the training reports."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn

LENGTHS = (2, 3, 4)
# Chosen on val: a word gains by the shares of the runs that it ends, less a flat cost.
WEIGHT = 2.0
WORD_COST = 0.1


class Phrases(nn.Module):
    """The likeliest sentence is often one radiologist's template. This favours what many write."""

    runs: Tensor
    shares: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("runs", torch.zeros(count, max(LENGTHS), dtype=torch.int32))
        self.register_buffer("shares", torch.zeros(count))

    @cached_property
    def _share_of(self) -> dict[tuple[int, ...], float]:
        runs = (tuple(token for token in run if token) for run in self.runs.tolist())
        return dict(zip(runs, self.shares.tolist(), strict=True))

    def bonus(self, tokens: Sequence[int]) -> float | None:
        """For the last of `tokens`, which start at a full stop. None if reports never say it."""
        if tuple(tokens[-4:]) not in self._share_of:
            return None
        runs = {tuple(tokens[-length:]) for length in LENGTHS}
        return WEIGHT * (sum(self._share_of[run] for run in runs) - WORD_COST)
