"""Show, Attend and Tell (Xu et al. 2015), writing one sentence under a head of labels."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .encoder import CHANNELS, INPUT_SIDE
from .search import Advance

PLACES = (INPUT_SIDE // 32) ** 2
HEAD_LENGTH = 4  # a finding, and its severity, side and zone


@dataclass(frozen=True)
class SatConfig:
    vocabulary_size: int
    embedding_size: int = 128
    annotation_size: int = 128
    attention_size: int = 64
    hidden_size: int = 256
    dropout: float = 0.25


@dataclass(frozen=True)
class _Context:
    annotations: Tensor  # (batch, PLACES, annotation)
    keys: Tensor  # (batch, PLACES, attention)
    head: Tensor  # (batch, embedding)


class ShowAttendTell(nn.Module):
    def __init__(self, config: SatConfig) -> None:
        super().__init__()
        word, annotation, hidden = config.embedding_size, config.annotation_size, config.hidden_size
        self.embedding = nn.Embedding(config.vocabulary_size, word, padding_idx=0)
        self.annotate = nn.Linear(CHANNELS, annotation)
        self.place = nn.Parameter(0.1 * torch.randn(PLACES, annotation))
        self.initial = nn.Linear(annotation + word, 2 * hidden)
        self.key = nn.Linear(annotation, config.attention_size)
        self.query = nn.Linear(hidden + word, config.attention_size)
        self.energy = nn.Linear(config.attention_size, 1)
        self.context_gate = nn.Linear(hidden, annotation)
        self.lstm = nn.LSTMCell(2 * word + annotation, hidden)
        self.deep_output = nn.Linear(hidden + annotation, word)
        self.scores = nn.Linear(word, config.vocabulary_size)
        self.dropout = nn.Dropout(config.dropout)

    def _begin(self, features: Tensor, heads: Tensor) -> tuple[_Context, Tensor, Tensor]:
        annotations = self.annotate(features.flatten(2).mT) + self.place
        annotations = self.dropout(annotations.tanh()).expand(len(heads), -1, -1)
        head = self.embedding(heads).sum(dim=1)
        state = self.initial(torch.cat([annotations.mean(dim=1), head], dim=1)).tanh()
        hidden, cell = state.chunk(2, dim=1)
        return _Context(annotations, self.key(annotations), head), hidden, cell

    def _step(
        self, context: _Context, previous: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Scores (batch, vocabulary), attention (batch, PLACES) and the new state."""
        word, head = self.embedding(previous), context.head.expand(len(previous), -1)
        query = self.query(torch.cat([hidden, head], dim=1))
        attention = self.energy((context.keys + query[:, None]).tanh()).squeeze(2).softmax(dim=1)
        seen = (attention[:, :, None] * context.annotations).sum(dim=1)
        seen = seen * self.context_gate(hidden).sigmoid()
        hidden, cell = self.lstm(torch.cat([word, head, seen], dim=1), (hidden, cell))
        # The deep output layer draws on the state, what was seen and the previous word.
        output = self.deep_output(torch.cat([self.dropout(hidden), seen], dim=1)) + word
        return self.scores(self.dropout(output.tanh())), attention, hidden, cell

    def forward(self, features: Tensor, heads: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Scores (batch, words, vocabulary) and attention (batch, words, PLACES) for given words.

        `features` holds a film for each sentence, or one film for them all.
        """
        context, hidden, cell = self._begin(features, heads)
        scores, attention = [], []
        for previous in [heads[:, 0], *words[:, :-1].unbind(dim=1)]:
            step_scores, step_attention, hidden, cell = self._step(context, previous, hidden, cell)
            scores.append(step_scores)
            attention.append(step_attention)
        return torch.stack(scores, dim=1), torch.stack(attention, dim=1)

    def start(self, features: Tensor, head: Tensor) -> tuple[Tensor, Advance]:
        """The first word's scores for one film and head, and the way on for beam search."""
        context, hidden, cell = self._begin(features, head)

        def advance(parents: Tensor, words: Tensor) -> Tensor:
            nonlocal hidden, cell
            scores, _, hidden, cell = self._step(context, words, hidden[parents], cell[parents])
            return scores

        return advance(head.new_zeros(1), head[:, 0]), advance
