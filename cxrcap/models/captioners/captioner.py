"""What the papers' captioners share. Each writes a whole report from a feature map."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from ...language.text import join_words
from ...language.vocabulary import (
    END,
    IMPRESSION,
    OPENING,
    PAD,
    UNKNOWN,
    Section,
    Source,
    Vocabulary,
)
from ..search import BEAMS, Step
from .beams import beam_search

Report = dict[Section, list[str]]  # sentences


@dataclass(frozen=True)
class CaptionerConfig:
    architecture: str
    tokens: list[str]
    channels: int
    places: int
    beam_rank: int = 0  # 1 for the second-best beam
    archive_size: int = 0
    token_bonus: float = 0.0
    gpt: dict[str, Any] = field(default_factory=dict)  # a `GptConfig`, for those that have one


def normalised(features: Tensor) -> Tensor:
    """Encoders differ a hundredfold in the scale of their features."""
    return F.group_norm(features, 1)


class Captioner(nn.Module):
    """A text is OPENING, any labels, REPORT, Findings, IMPRESSION, the Impression and END."""

    source: Source = "gpt"

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__()
        self.config, self.vocabulary = config, Vocabulary(config.tokens)

    def steps(self, features: Tensor) -> Step:
        raise NotImplementedError

    def write(self, features: Tensor, beams: int = BEAMS) -> list[list[int]]:
        openings = [self.vocabulary.encode([OPENING])] * len(features)
        return self.continue_texts(
            self.steps(features.repeat_interleave(beams, 0)), openings, beams
        )

    def continue_texts(
        self, step: Step, begun: list[list[int]], beams: int, until: str = END, rank: int = 0
    ) -> list[list[int]]:
        stops, barred = map(self.vocabulary.encode, ([until, END], [PAD, UNKNOWN]))
        device = next(self.parameters()).device
        return beam_search(
            step,
            begun,
            beams=beams,
            stops=stops,
            barred=barred,
            rank=rank,
            bonus=self.config.token_bonus,
            device=device,
        )

    def reports(self, features: Tensor, beams: int = BEAMS) -> list[Report]:
        return [self._report(text) for text in self.write(features, beams)]

    def _report(self, text: list[int]) -> Report:
        report: Report = {"findings": [], "impression": []}
        sentences, words = report["findings"], list[str]()
        for token in text:
            if (word := self.vocabulary.tokens[token]) == IMPRESSION:
                sentences, words = report["impression"], []
            elif word == ".":
                sentences += [join_words(words)] if words else []
                words = []
            elif word == UNKNOWN:
                words.append("xxxx")  # as Open-I marks a word that was removed
            elif not self.vocabulary.is_marker(token):
                words.append(word)
        return report
