"""DistilGPT2, cut to two layers and to the words that reports use."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from transformers import GPT2Config, GPT2Model

from .search import Advance

LAYERS = 2
CONTEXT_LENGTH = 384


class Gpt(nn.Module):
    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        config = GPT2Config(
            vocab_size=vocabulary_size,
            n_layer=LAYERS,
            n_positions=CONTEXT_LENGTH,
            bos_token_id=None,
            eos_token_id=None,
        )
        # The output layer is the embedding, so only the transformer has weights to store.
        self.transformer = GPT2Model(config)

    def _scores(self, hidden: Tensor) -> Tensor:
        return hidden @ self.transformer.wte.weight.T

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, length) -> next-token scores (batch, length, vocabulary)."""
        return self._scores(self.transformer(tokens, use_cache=False).last_hidden_state)

    def start(self, prompt: Sequence[int]) -> tuple[Tensor, Advance]:
        """The next token's scores after `prompt`, and the way on for beam search."""
        tokens = torch.tensor([prompt], device=self.transformer.device)
        output = self.transformer(tokens, use_cache=True)
        cache = output.cache

        def advance(parents: Tensor, words: Tensor) -> Tensor:
            cache.reorder_cache(parents)
            step = self.transformer(words[:, None], cache=cache, use_cache=True)
            return self._scores(step.last_hidden_state[:, -1])

        return self._scores(output.last_hidden_state[:, -1]), advance
