"""The encoder-decoder of Rio-Torto et al.: GPT attends to the feature map at every word."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..gpt import GptConfig, Network, build_network
from ..search import Step
from .captioner import Captioner, CaptionerConfig
from .gpt_steps import gpt_steps
from .overview import Overview


class _AttendToFilm(nn.Module):
    """In place of GPT-2's own cross-attention, which projects every place anew in every layer."""

    def __init__(self, width: int, size: int, heads: int) -> None:
        super().__init__()
        self.heads, self.query, self.output = heads, nn.Linear(width, size), nn.Linear(size, width)

    def _by_head(self, rows: Tensor) -> Tensor:
        return rows.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def forward(
        self, states: Tensor, encoder_hidden_states: Tensor, **_: Any
    ) -> tuple[Tensor, None]:
        keys, values = map(self._by_head, encoder_hidden_states.chunk(2, dim=2))
        context = F.scaled_dot_product_attention(self._by_head(self.query(states)), keys, values)
        return self.output(context.transpose(1, 2).flatten(2)), None


class CrossAttention(Captioner):
    def __init__(self, config: CaptionerConfig, gpt: Network | None = None) -> None:
        super().__init__(config)
        self.gpt = gpt or build_network(GptConfig(**config.gpt))
        width, size = self.gpt.config.n_embd, config.attention_size
        self.annotate = nn.Linear(config.channels, size)
        self.place = nn.Embedding(config.places, size)
        self.overview = Overview(config.channels, size) if config.overview else None
        for block in self.gpt.transformer.h:
            block.ln_cross_attn = nn.LayerNorm(width)
            block.crossattention = _AttendToFilm(width, size, config.attention_heads)

    def _keys_and_values(self, features: Tensor) -> Tensor:
        annotations = self.annotate(self.attended_map(features).flatten(2).mT)
        values = annotations + self.overview(features)[:, None] if self.overview else annotations
        return torch.cat([(annotations + self.place.weight).to(values), values], dim=2)

    def states(self, features: Tensor, texts: Tensor) -> Tensor:
        film = self._keys_and_values(features)
        return self.gpt.transformer(texts[:, :-1], encoder_hidden_states=film, use_cache=False)[0]

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        return self.gpt.lm_head(self.states(features, texts))

    def steps(self, features: Tensor) -> Step:
        return gpt_steps(self.gpt, self._keys_and_values(features))
