"""GPT-2 as the captioners' beam search steps it."""

from typing import Any

from torch import Tensor

from ..gpt import Network
from ..search import Step


def gpt_scores(gpt: Network, tokens: Tensor) -> Tensor:
    """(batch, length) -> next-token scores (batch, length, vocabulary)."""
    return gpt(tokens, use_cache=False).logits


def gpt_steps(gpt: Network, **inputs: Any) -> Step:
    from transformers import DynamicCache

    cache = DynamicCache()

    def step(tokens: Tensor, parents: Tensor) -> Tensor:
        cache.reorder_cache(parents)
        return gpt(tokens[:, None], cache, **inputs).logits[:, 0]

    return step
