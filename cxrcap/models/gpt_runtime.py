"""Runs GPT on the CPU, so that the same calls give the same text on every machine."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .gpt import Gpt
from .packing import SCALE, unpack
from .runtime import onnx_session
from .signed_weights import signed_weights_are_exact, with_signed_weights

Past = list[Tensor]  # each layer's keys, then its values: (1, heads, tokens, head size)
# Embedded tokens, their positions, the mask, the past -> their states, then the new past.
_Pass = Callable[[Tensor, Tensor, Tensor, Past], Sequence[Tensor]]


def empty_past(config: Any) -> Past:
    return [torch.zeros(1, config.n_head, 0, config.n_embd // config.n_head)] * 2 * config.n_layer


def causal_mask(start: int, end: int) -> Tensor:
    return torch.full((1, 1, end - start, end), -1e9).triu(start + 1)


class CachedPass(nn.Module):
    """`GPT2Model` with plain tensors for its cache."""

    def __init__(self, gpt: nn.Module) -> None:
        super().__init__()
        self.gpt = gpt

    def forward(self, embedded: Tensor, positions: Tensor, mask: Tensor, past: Past) -> Past:
        from transformers import DynamicCache

        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        states = self.gpt(None, cache, mask, position_ids=positions, inputs_embeds=embedded)[0]
        return [states, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def _onnx_pass(graph: bytes, weights: dict[str, Tensor]) -> _Pass:
    is_signed, arrays = signed_weights_are_exact(), {}
    for name, tensor in weights.items():
        if name + SCALE in weights:
            arrays[f"gpt.{name}"] = (
                tensor if is_signed else tensor.view(torch.uint8) ^ 128
            ).numpy()
        elif name != "wte.weight":
            arrays[f"gpt.{name}"] = tensor.float().numpy()
    session = onnx_session(with_signed_weights(graph) if is_signed else graph, arrays)
    names = [one.name for one in session.get_inputs()]

    def run(embedded: Tensor, positions: Tensor, mask: Tensor, past: Past) -> Past:
        inputs = (part.contiguous().numpy() for part in (embedded, positions, mask, *past))
        return list(map(torch.from_numpy, session.run(None, dict(zip(names, inputs, strict=True)))))

    return run


class GptRuntime:
    """In ONNX Runtime where GPT has a graph, and else in transformers. It keeps no text."""

    def __init__(self, gpt: Gpt) -> None:
        self.tokenizer, self.length = gpt.tokenizer, gpt.config.n_positions
        self.no_past = empty_past(gpt.config)
        embeddings = {name: w for name, w in gpt.weights.items() if name.startswith("wte.")}
        self._embeddings = unpack(embeddings)["wte.weight"]
        self._pass: _Pass = (
            _onnx_pass(gpt.graph, gpt.weights)
            if gpt.graph
            else CachedPass(gpt.network().transformer)
        )

    @torch.inference_mode()
    def __call__(self, tokens: Sequence[int], past: Past, skip: int = 0) -> tuple[Tensor, Past]:
        """Log probabilities (tokens, vocabulary) after all but the first `skip`, and the past."""
        start = past[0].shape[2]
        end, embedded = start + len(tokens), self._embeddings[list(tokens)][None]
        states, *present = self._pass(
            embedded, torch.arange(start, end)[None], causal_mask(start, end), past
        )
        return (states[0, skip:] @ self._embeddings.T).log_softmax(dim=1), present
