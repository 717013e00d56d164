"""GPT: transformers' GPT-2, kept as its int8 weights so that it can run without that library."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor

from .packing import pack, unpack
from .tokenizer import GptTokenizer

Network = Any  # a `GPT2LMHeadModel`, whose module takes seconds to import

GELU = "gelu_pytorch_tanh"  # the same function as GPT-2's "gelu_new", and faster


@dataclass(frozen=True)
class GptConfig:
    """Named as in `GPT2Config`, and by default DistilGPT2's."""

    vocab_size: int
    n_layer: int = 6
    n_head: int = 12
    n_embd: int = 768
    n_inner: int | None = None
    n_positions: int = 384
    activation_function: str = GELU
    layer_norm_epsilon: float = 1e-5
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: bool = False

    @classmethod
    def of(cls, network: Network) -> "GptConfig":
        config = cls(**{field.name: getattr(network.config, field.name) for field in fields(cls)})
        is_usual = config.activation_function == "gelu_new"
        return replace(config, activation_function=GELU) if is_usual else config


def build_network(config: GptConfig, weights: Mapping[str, Tensor] | None = None) -> Network:
    """`weights` are named as in `GPT2Model`."""
    from transformers import GPT2Config, GPT2LMHeadModel

    settings = GPT2Config(
        **vars(config),
        attn_pdrop=0.0,
        bos_token_id=None,
        eos_token_id=None,
        attn_implementation="eager",  # faster on a CPU for texts this short
    )
    if weights is None:
        return GPT2LMHeadModel(settings)
    with torch.device("meta"):  # or it would first draw every weight at random
        network = GPT2LMHeadModel(settings)
    network.transformer.load_state_dict(weights, assign=True)
    network.lm_head.weight = network.transformer.wte.weight
    return network.eval()


@dataclass(frozen=True)
class Gpt:
    config: GptConfig
    weights: dict[str, Tensor]  # packed
    tokenizer: GptTokenizer
    graph: bytes | None = None  # for ONNX Runtime; a GPT of an earlier format has none

    @classmethod
    def of(cls, network: Network, tokenizer: GptTokenizer, graph: bytes | None) -> "Gpt":
        state = network.transformer.state_dict()
        # The embeddings also score the next token, and there 8 bits would change its choices.
        weights = pack(state, int8=lambda name: name.startswith("h."))
        return cls(GptConfig.of(network), weights, tokenizer, graph)

    def network(self) -> Network:
        """A copy, to train or to run in torch."""
        return build_network(self.config, {n: w.clone() for n, w in unpack(self.weights).items()})
