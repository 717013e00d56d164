"""Approach 1 of Selivanov et al.: SAT's and GPT's next-word scores, fused by a small net."""

import torch
from torch import Tensor, nn

from ..gpt import GptConfig, Network, build_network
from ..search import Step
from .captioner import Captioner, CaptionerConfig
from .gpt_steps import gpt_scores, gpt_steps
from .sat_alone import SatAlone

_HIDDEN = 128


class Joint(Captioner):
    def __init__(self, config: CaptionerConfig, gpt: Network | None = None) -> None:
        super().__init__(config)
        size = len(config.tokens)
        self.sat, self.gpt = SatAlone(config), gpt or build_network(GptConfig(**config.gpt))
        self.mix, self.correct = nn.Linear(2 * size, _HIDDEN), nn.Linear(_HIDDEN, size, bias=False)
        nn.init.zeros_(self.correct.weight)  # so that it starts as the two models' mean

    def _fuse(self, sat: Tensor, gpt: Tensor) -> Tensor:
        both = torch.cat([sat.softmax(dim=-1), gpt.softmax(dim=-1)], dim=-1)
        return (sat + gpt) / 2 + self.correct(self.mix(both).relu())

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        return self._fuse(self.sat(features, texts), gpt_scores(self.gpt, texts[:, :-1]))

    def steps(self, features: Tensor) -> Step:
        sat, gpt = self.sat.steps(features), gpt_steps(self.gpt)
        return lambda tokens, parents: self._fuse(sat(tokens, parents), gpt(tokens, parents))
