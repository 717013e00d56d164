"""Show, Attend and Tell by itself: the baseline of Selivanov et al."""

import torch
from torch import Tensor

from ...language.findings import SCORED
from ...language.vocabulary import OPENING
from ..sat import AttentionInputs, SatConfig, ShowAttendTell, State
from ..search import Step
from .captioner import Captioner, CaptionerConfig
from .labels import LABELS
from .overview import Overview


class SatAlone(Captioner):
    source = "sat"
    is_recalled: Tensor

    def __init__(self, config: CaptionerConfig) -> None:
        super().__init__(config)
        self.sat = ShowAttendTell(
            SatConfig(len(config.tokens), config.channels, config.places, **config.sat)
        )
        size = self.sat.config.embedding_size
        self.overview = Overview(config.channels, size) if config.overview else None
        recalled = [config.recalls_labels and token in LABELS for token in config.tokens]
        self.register_buffer("is_recalled", torch.tensor(recalled), persistent=False)

    def _start(self, features: Tensor) -> tuple[AttentionInputs, Tensor, State]:
        """With neither evidence nor calls, as in the paper. The head is given at every word."""
        evidence = features.new_zeros(len(features), len(SCORED), self.config.places)
        inputs = self.sat.attention_inputs(self.attended_map(features), evidence)
        head = self.sat.embedding.weight[self.vocabulary.encode([OPENING]) * len(features)]
        if self.overview:
            head = head + self.overview(features)
        return inputs, head, self.sat.initial_state(inputs, head)

    def _recalled(self, tokens: Tensor, words: Tensor) -> Tensor:
        """What joins the head: the labels that SAT wrote, which an LSTM would soon forget."""
        return words * self.is_recalled[tokens, None]

    def forward(self, features: Tensor, texts: Tensor) -> Tensor:
        """Scores (batch, length - 1, vocabulary) for each token after the first."""
        inputs, head, state = self._start(features)
        words = self.sat.embedding(texts[:, :-1])
        heads = head[:, None] + self._recalled(texts[:, :-1], words).cumsum(dim=1)
        return self.sat.read(inputs, heads.unbind(dim=1), words, state)[0]

    def steps(self, features: Tensor) -> Step:
        inputs, head, state = self._start(features)

        def step(tokens: Tensor, parents: Tensor) -> Tensor:
            nonlocal inputs, head, state
            if len(parents) < len(head):  # some films are finished
                inputs = inputs.of(parents)
            word = self.sat.embedding(tokens)
            head = head[parents] + self._recalled(tokens, word)
            _, context, state = self.sat.step(
                inputs, head, word, (state[0][parents], state[1][parents])
            )
            return self.sat.next_word(word, state[0], context)

        return step
