"""GPT-2 as the captioners' beam search steps it."""

from torch import Tensor

from ..gpt import Network
from ..search import Step


def gpt_scores(gpt: Network, tokens: Tensor) -> Tensor:
    """(batch, length) -> next-token scores (batch, length, vocabulary)."""
    return gpt(tokens, use_cache=False).logits


def gpt_steps(gpt: Network, film: Tensor | None = None) -> Step:
    """`film` is what each beam attends to, for a GPT with cross-attention."""
    from transformers import DynamicCache

    cache = DynamicCache()

    def step(tokens: Tensor, parents: Tensor) -> Tensor:
        nonlocal film
        if film is not None and len(parents) < len(film):  # some films are finished
            film = film[parents]
        cache.reorder_cache(parents)
        return gpt(tokens[:, None], cache, encoder_hidden_states=film).logits[:, 0]

    return step
