"""Approach 2 as Selivanov et al. give it: SAT begins a report, and GPT carries it on."""

from torch import Tensor

from ...language.vocabulary import CONTINUE, OPENING
from ..gpt import Gpt, GptConfig
from ..search import BEAMS
from .beams import MAX_TOKENS
from .captioner import Captioner, CaptionerConfig
from .sat_alone import SatAlone


class Stacked(Captioner):
    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__(config)
        self.sat, self.gpt = SatAlone(config), Gpt(GptConfig(len(config.tokens)))

    def write(self, features: Tensor, beams: int = BEAMS) -> list[list[int]]:
        features = features.repeat_interleave(beams, dim=0)
        openings = [self.vocabulary.encode([OPENING])] * (len(features) // beams)
        begun = self.continue_texts(self.sat.steps(features), openings, beams, until=CONTINUE)
        gpt = self.gpt.steps(len(features), MAX_TOKENS)
        return self.continue_texts(gpt, begun, beams, rank=self.config.beam_rank)
