"""The encoder-decoder of Rio-Torto et al.: GPT attends to the feature map at every word."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..gpt import GptConfig, Network, build_network
from ..search import Step
from .captioner import Captioner, CaptionerConfig, normalised
from .gpt_steps import gpt_steps

_HEAD_SIZE = 64
_SIZE = 2 * _HEAD_SIZE


def _by_head(rows: Tensor) -> Tensor:
    return rows.unflatten(2, (-1, _HEAD_SIZE)).transpose(1, 2)


class _AttendToFilm(nn.Module):
    """In place of GPT-2's own cross-attention, which projects every place anew in every layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.output = nn.Linear(width, _SIZE), nn.Linear(_SIZE, width)

    def forward(
        self, states: Tensor, encoder_hidden_states: Tensor, **_: Any
    ) -> tuple[Tensor, None]:
        keys, values = map(_by_head, encoder_hidden_states.chunk(2, dim=2))
        context = F.scaled_dot_product_attention(_by_head(self.query(states)), keys, values)
        return self.output(context.transpose(1, 2).flatten(2)), None


class CrossAttention(Captioner):
    def __init__(self, config: CaptionerConfig, gpt: Network | None = None) -> None:
        super().__init__(config)
        self.gpt = gpt or build_network(GptConfig(**config.gpt))
        self.annotate = nn.Linear(config.channels, _SIZE)
        self.place = nn.Embedding(config.places, _SIZE)
        width = self.gpt.config.n_embd
        for block in self.gpt.transformer.h:
            block.ln_cross_attn, block.crossattention = nn.LayerNorm(width), _AttendToFilm(width)

    def _keys_and_values(self, features: Tensor) -> Tensor:
        annotations = self.annotate(normalised(features).flatten(2).mT)
        return torch.cat([annotations + self.place.weight, annotations], dim=2)

    def states(self, features: Tensor, texts: Tensor) -> Tensor:
        film = self._keys_and_values(features)
        return self.gpt.transformer(texts[:, :-1], encoder_hidden_states=film, use_cache=False)[0]

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        return self.gpt.lm_head(self.states(features, texts))

    def steps(self, features: Tensor) -> Step:
        return gpt_steps(self.gpt, encoder_hidden_states=self._keys_and_values(features))
