"""How usual each run of two to four of GPT's tokens is in the training text."""

from functools import cached_property

import torch
from torch import Tensor, nn

from .search import Tokens

LENGTHS = (2, 3, 4)
_GUESSED_TOKENS = 12
_WORTH_GUESSING = 0.3  # a token's cost in a pass, as a share of that of another pass


class Phrases(nn.Module):
    runs: Tensor
    shares: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("runs", torch.zeros(count, max(LENGTHS), dtype=torch.int32))
        self.register_buffer("shares", torch.zeros(count))

    @cached_property
    def _next_tokens(self) -> dict[Tokens, dict[int, float]]:
        """What follows each beginning, and in what share of reports."""
        following: dict[Tokens, dict[int, float]] = {}
        for padded, share in zip(self.runs.tolist(), self.shares.tolist(), strict=True):
            *beginning, last = filter(None, padded)
            following.setdefault(tuple(beginning), {})[last] = share
        return following

    def is_usual(self, tokens: Tokens) -> bool:
        """Whether reports have the run that ends `tokens`. It keeps sentences unbroken."""
        return tokens[-1] in self._next_tokens.get(tokens[-max(LENGTHS) : -1], ())

    def guess(self, tokens: Tokens) -> Tokens:
        """The most usual way on, for as long as that is likely."""
        text, chance = tokens, 1.0
        for _ in range(_GUESSED_TOKENS):
            known = (self._next_tokens.get(text[1 - length :]) for length in reversed(LENGTHS))
            if not (following := next(filter(None, known), None)):
                break
            token = max(following, key=following.__getitem__)
            # GPT takes the likeliest token, so it agrees more often than a report does.
            chance *= (following[token] / (sum(following.values()) or 1)) ** 0.5
            if chance < _WORTH_GUESSING:
                break
            text = (*text, token)
        return text[len(tokens) :]
