"""What the papers' captioners share. Each writes a whole report from a feature map."""

import math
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
from .labels import write_labels

Report = dict[Section, list[str]]  # sentences

_FIRST_SAT = {"embedding_size": 128, "annotation_size": 64, "hidden_size": 256}


@dataclass(frozen=True)
class CaptionerConfig:
    """The defaults are those of folders that were saved before a field was added."""

    architecture: str
    tokens: list[str]
    channels: int
    places: int
    beam_rank: int = 0  # 1 for the second-best beam
    archive_size: int = 0
    token_bonus: float = 0.0
    gpt: dict[str, Any] = field(default_factory=dict)  # a `GptConfig`, for those that have one
    sat: dict[str, Any] = field(default_factory=_FIRST_SAT.copy)  # sizes, as in `SatConfig`
    attention_size: int = 128  # of GPT's attention to the film
    attention_heads: int = 2
    bonus_for_repeats: bool = True
    overview: bool = False  # whether it is also given an `Overview` of the film
    recalls_labels: bool = False  # whether SAT is given its own labels again at every word
    label_from: float | None = None  # the chance from which a label is written; else beams choose


class Captioner(nn.Module):
    """A text is OPENING, any labels, REPORT, Findings, IMPRESSION, the Impression and END."""

    source: Source = "gpt"

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__()
        self.config, self.vocabulary = config, Vocabulary(config.tokens)

    def attended_map(self, features: Tensor) -> Tensor:
        """Pooled to its places, and normalised, as encoders differ a hundredfold in scale."""
        return F.group_norm(F.adaptive_avg_pool2d(features, math.isqrt(self.config.places)), 1)

    def steps(self, features: Tensor) -> Step:
        raise NotImplementedError

    def openings(self, features: Tensor) -> list[list[int]]:
        """What beam search goes on from."""
        if (threshold := self.config.label_from) is None:
            return [self.vocabulary.encode([OPENING])] * len(features)
        step = self.steps(features)
        return write_labels(step, len(features), self.vocabulary, threshold, features.device)

    def write(self, features: Tensor, beams: int = BEAMS) -> list[list[int]]:
        step = self.steps(features.repeat_interleave(beams, dim=0))
        return self.continue_texts(step, self.openings(features), beams)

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
            bonus_for_repeats=self.config.bonus_for_repeats,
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
