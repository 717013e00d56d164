"""Speculative decoding: each of GPT's passes also reads a guess at what follows."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from torch import Tensor

from .gpt_runtime import GptRuntime
from .search import Choices, Tokens, likeliest


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))))


class SpeculativeDecoder:
    """GPT's next token after any text, for one thread at a time.

    A pass must read every weight, which costs as much as many more tokens do. So a right guess
    saves time, and a wrong one changes nothing.
    """

    def __init__(self, gpt: GptRuntime, guess: Callable[[Tokens], Sequence[int]]) -> None:
        self._gpt, self._guess = gpt, guess
        self.tokens: Tokens = ()  # those that have been read
        self._past = gpt.no_past
        self._next: list[Tensor | None] = []

    def log_probabilities(self, tokens: Tokens) -> Tensor | None:
        """Of each token after these. None if they are more than GPT can read."""
        if len(tokens) > self._gpt.length:
            return None
        if tokens != self.tokens[: len(tokens)] or self._next[len(tokens) - 1] is None:
            self.read(tokens, self._guess(tokens))
        return self._next[len(tokens) - 1]

    def choices_after(self, tokens: Tokens) -> Choices:
        scores = self.log_probabilities(tokens)
        return [] if scores is None else likeliest(scores)

    def read(self, given: Tokens, likely: Sequence[int]) -> None:
        """One pass, over what has not been read. No choices are needed inside the `given` part."""
        tokens, last = (*given, *likely)[: self._gpt.length], len(given) - 1
        kept = shared_length(tokens, self.tokens)
        kept = last if any(scores is None for scores in self._next[last:kept]) else kept
        if max(kept, last) < len(tokens):
            past, skip = [part[:, :, :kept] for part in self._past], max(last - kept, 0)
            scores, self._past = self._gpt(tokens[kept:], past, skip)
            self.tokens, self._next = tokens, [*self._next[:kept], *[None] * skip, *scores]
