"""Approach 2 as Selivanov et al. give it: SAT begins a report, and GPT carries it on."""

from torch import Tensor

from ...language.vocabulary import CONTINUE
from ..gpt import GptConfig, Network, build_network
from ..search import BEAMS, Step
from .captioner import Captioner, CaptionerConfig
from .gpt_steps import gpt_steps
from .sat_alone import SatAlone


class Stacked(Captioner):
    def __init__(self, config: CaptionerConfig, gpt: Network | None = None) -> None:
        super().__init__(config)
        self.sat, self.gpt = SatAlone(config), gpt or build_network(GptConfig(**config.gpt))

    def steps(self, features: Tensor) -> Step:
        return self.sat.steps(features)

    def write(self, features: Tensor, beams: int = BEAMS) -> list[list[int]]:
        sat = self.steps(features.repeat_interleave(beams, dim=0))
        begun = self.continue_texts(sat, self.openings(features), beams, until=CONTINUE)
        gpt = gpt_steps(self.gpt)
        return self.continue_texts(gpt, begun, beams, rank=self.config.beam_rank)
