"""DistilGPT2, cut down for a vocabulary of whole words."""

import torch
from torch import Tensor

from cxrcap.language.vocabulary import MARKERS, Vocabulary
from cxrcap.models.gpt import CONTEXT_LENGTH, HEAD_SIZE, Gpt, GptConfig

PRETRAINED_GPT = "distilbert/distilgpt2"


def _prune_first_layer(weights: dict[str, Tensor], config: GptConfig) -> None:
    """Keeps the attention heads and the neurons whose outputs weigh the most."""
    by_head = weights["h.0.attn.c_proj.weight"].unflatten(0, (-1, HEAD_SIZE))
    heads = by_head.norm(dim=(1, 2)).topk(config.heads).indices
    neurons = weights["h.0.mlp.c_proj.weight"].norm(dim=1).topk(config.neurons).indices
    weights["h.0.attn.c_proj.weight"] = by_head[heads].flatten(0, 1)
    weights["h.0.mlp.c_proj.weight"] = weights["h.0.mlp.c_proj.weight"][neurons]
    for part in ("weight", "bias"):
        attention, feed_forward = f"h.0.attn.c_attn.{part}", f"h.0.mlp.c_fc.{part}"
        parts = weights[attention].unflatten(-1, (3, -1, HEAD_SIZE))
        weights[attention] = parts[..., heads, :].flatten(-3)
        weights[feed_forward] = weights[feed_forward][..., neurons]


@torch.no_grad()
def cut_pretrained_gpt(vocabulary: Vocabulary) -> Gpt:
    """DistilGPT2's first layer, with each word starting as the mean of its byte-pair pieces."""
    from transformers import AutoTokenizer, GPT2Model  # takes seconds

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED_GPT)
    source = GPT2Model.from_pretrained(PRETRAINED_GPT).state_dict()
    pieces = [
        tokenizer.encode(token if token in ".,;:" else " " + token.strip("<>").replace("_", " "))
        for token in vocabulary.tokens
    ]
    source["wte.weight"] = torch.stack([source["wte.weight"][ids].mean(dim=0) for ids in pieces])
    source["wte.weight"][: len(MARKERS)] += 0.05 * torch.randn_like(
        source["wte.weight"][: len(MARKERS)]
    )
    source["wpe.weight"] = source["wpe.weight"][:CONTEXT_LENGTH]
    # The last norm was tuned to the sixth layer's output, and swamps the first's.
    source["ln_f.weight"].fill_(0.5)
    source["ln_f.bias"].zero_()
    gpt = Gpt(GptConfig(len(vocabulary)))
    _prune_first_layer(source, gpt.config)
    gpt.load_state_dict({name: source[name] for name in gpt.state_dict()})
    return gpt
