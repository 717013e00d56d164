"""DistilGPT2, cut to part of its first layer and to the words that reports use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .search import Choices, Step, Tokens, likeliest

CONTEXT_LENGTH = 384
WIDTH = 768
HEAD_SIZE = 64

CrossAttend = Callable[[Tensor], Tensor]  # what each token's state draws from a film


@dataclass(frozen=True)
class GptConfig:
    vocabulary_size: int
    layers: int = 1
    heads: int = 6
    neurons: int = 512


class _Dense(nn.Module):
    """A linear layer with its weights the way round that GPT-2 stores them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        # In memory it lies the other way, which multiplies a few rows a third faster.
        self.weight = nn.Parameter(torch.zeros(outputs, inputs).T)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.T, self.bias)


class _Block(nn.Module):
    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        attended, neurons = config.heads * HEAD_SIZE, config.neurons
        self.ln_1, self.ln_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attn = nn.ModuleDict(
            {"c_attn": _Dense(WIDTH, 3 * attended), "c_proj": _Dense(attended, WIDTH)}
        )
        self.mlp = nn.ModuleDict({"c_fc": _Dense(WIDTH, neurons), "c_proj": _Dense(neurons, WIDTH)})

    def forward(
        self, x: Tensor, mask: Tensor, cache: Tensor | None, cross_attend: CrossAttend | None
    ) -> Tensor:
        """`mask` has a row for each token whose output is wanted: all of them, or the last few."""
        # (batch, length, WIDTH) -> (3, batch, heads, length, HEAD_SIZE)
        parts = self.attn["c_attn"](self.ln_1(x)).unflatten(2, (3, -1, HEAD_SIZE))
        parts = parts.permute(2, 0, 3, 1, 4)
        queries, past = parts[0, :, :, -len(mask) :], parts[1:]
        if cache is not None:
            cache[..., -x.shape[1] :, :] = past
            past = cache
        context = F.scaled_dot_product_attention(queries, past[0], past[1], mask)
        x = x[:, -len(mask) :] + self.attn["c_proj"](context.transpose(1, 2).flatten(2))
        if cross_attend:
            x = x + cross_attend(x)
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class Gpt(nn.Module):
    """Named as in transformers, whose own class is slow to import and cannot be cut so far."""

    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.config = config
        self.wte = nn.Embedding(config.vocabulary_size, WIDTH)
        self.wpe = nn.Embedding(CONTEXT_LENGTH, WIDTH)
        self.h = nn.ModuleList(_Block(config) for _ in range(config.layers))
        self.ln_f = nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> next-token scores (batch, length, vocabulary)."""
        return self.scores(self.states(tokens))

    def states(
        self,
        tokens: Tensor,
        cache: Tensor | None = None,
        start: int = 0,
        cross_attend: CrossAttend | None = None,
        skip: int = 0,
    ) -> Tensor:
        """(batch, length, WIDTH), for all but the first `skip` tokens.

        `cache` holds the keys and values of the first `start` tokens, and gains these tokens'.
        """
        end = start + tokens.shape[1]
        x = self.wte(tokens) + self.wpe.weight[start:end]
        mask = tokens.new_ones(end - start, end, dtype=torch.bool).tril(start)
        for layer, block in enumerate(self.h):
            wanted = mask[skip:] if block is self.h[-1] else mask
            x = block(
                x, wanted, None if cache is None else cache[layer, ..., :end, :], cross_attend
            )
        return self.ln_f(x)

    def scores(self, states: Tensor) -> Tensor:
        return states @ self.wte.weight.T

    def new_cache(self, rows: int, length: int) -> Tensor:
        shape = (self.config.layers, 2, rows, self.config.heads, length, HEAD_SIZE)
        return self.wte.weight.new_empty(shape)

    def steps(self, beams: int, length: int, cross_attend: CrossAttend | None = None) -> Step:
        cache, positions = self.new_cache(beams, length), iter(range(length))

        def step(tokens: Tensor, parents: Tensor) -> Tensor:
            start = next(positions)
            cache[..., :start, :] = cache[:, :, parents, :, :start]
            return self.scores(self.states(tokens[:, None], cache, start, cross_attend))[:, 0]

        return step


class SpeculativeDecoder:
    """GPT's choices after any text. Each pass also reads a guess at what follows.

    A pass costs little more for a dozen tokens than for one, so a right guess makes them free,
    and a wrong one changes nothing.
    """

    def __init__(self, gpt: Gpt, guess: Callable[[Tokens], Sequence[int]]) -> None:
        self._gpt, self._guess = gpt, guess
        self._cache = gpt.new_cache(1, CONTEXT_LENGTH)
        self._read: Tokens = ()
        self._choices: list[Choices | None] = []

    def choices_after(self, tokens: Tokens) -> Choices:
        if len(tokens) > CONTEXT_LENGTH:
            return []
        if tokens != self._read[: len(tokens)] or self._choices[len(tokens) - 1] is None:
            self.read(tokens, self._guess(tokens))
        return self._choices[len(tokens) - 1] or []

    def read(self, given: Tokens, likely: Sequence[int]) -> None:
        """One pass, over what has not been read. No choices are needed inside the `given` part."""
        tokens, last = (*given, *likely)[:CONTEXT_LENGTH], len(given) - 1
        pairs = zip(tokens, self._read, strict=False)
        kept = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        kept = last if None in self._choices[last:kept] else kept
        if max(kept, last) < len(tokens):
            unread, skip = torch.tensor([tokens[kept:]]).to(self._cache.device), max(last - kept, 0)
            states = self._gpt.states(unread, self._cache, kept, skip=skip)
            self._choices[kept:] = [*[None] * skip, *likeliest(self._gpt.scores(states)[0])]
            self._read = tokens
