"""Approach 2 as Selivanov et al. give it: SAT begins a report, and GPT carries it on."""

from torch import Tensor

from ...language.vocabulary import CONTINUE, OPENING
from ..gpt import GptConfig, Network, build_network
from ..search import BEAMS
from .captioner import Captioner, CaptionerConfig
from .gpt_steps import gpt_steps
from .sat_alone import SatAlone


class Stacked(Captioner):
    def __init__(self, config: CaptionerConfig, gpt: Network | None = None) -> None:
        super().__init__(config)
        self.sat, self.gpt = SatAlone(config), gpt or build_network(GptConfig(**config.gpt))

    def write(self, features: Tensor, beams: int = BEAMS) -> list[list[int]]:
        features = features.repeat_interleave(beams, dim=0)
        openings = [self.vocabulary.encode([OPENING])] * (len(features) // beams)
        begun = self.continue_texts(self.sat.steps(features), openings, beams, until=CONTINUE)
        gpt = gpt_steps(self.gpt)
        return self.continue_texts(gpt, begun, beams, rank=self.config.beam_rank)
