"""Show, Attend and Tell by itself: the baseline of Selivanov et al."""

from torch import Tensor

from ...language.findings import SCORED
from ...language.vocabulary import OPENING
from ..sat import AttentionInputs, SatConfig, ShowAttendTell
from ..search import Step
from .captioner import Captioner, CaptionerConfig, normalised


class SatAlone(Captioner):
    source = "sat"

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__(config)
        sizes = {"embedding_size": 128, "annotation_size": 64, "hidden_size": 256}
        self.sat = ShowAttendTell(
            SatConfig(len(config.tokens), config.channels, config.places, **sizes)
        )

    def _sat_inputs(self, features: Tensor) -> tuple[AttentionInputs, Tensor]:
        """With neither evidence nor calls, as in the paper."""
        evidence = features.new_zeros(len(features), len(SCORED), *features.shape[2:])
        heads = features.new_tensor([self.vocabulary.encode([OPENING])] * len(features)).long()
        return self.sat.attention_inputs(normalised(features), evidence), heads

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        """Scores (batch, length - 1, vocabulary) for each token after the first."""
        return self.sat(*self._sat_inputs(features), texts[:, 1:])[0]

    def steps(self, features: Tensor) -> Step:
        return self.sat.steps(*self._sat_inputs(features))
