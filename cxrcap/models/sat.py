"""Show, Attend and Tell (Xu et al. 2015), writing one sentence under a head of labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..language.findings import SCORED
from .search import Choices, Tokens, likeliest

HEAD_LENGTH = 6  # a finding, its kind, whether it is hedged, and its severity, side and zone


@dataclass(frozen=True)
class SatConfig:
    vocabulary_size: int
    channels: int
    places: int
    embedding_size: int = 64
    annotation_size: int = 64
    attention_size: int = 64
    hidden_size: int = 192
    dropout: float = 0.1


@dataclass(frozen=True)
class AttentionInputs:
    """What SAT attends to in films, whatever it writes about them."""

    annotations: Tensor  # (films, places, annotation)
    keys: Tensor  # (films, places, attention)
    evidence: Tensor  # (films, findings, places)

    def of(self, films: Tensor | list[int]) -> "AttentionInputs":
        return AttentionInputs(*(part[films] for part in vars(self).values()))


State = tuple[Tensor, Tensor]


class ShowAttendTell(nn.Module):
    def __init__(self, config: SatConfig) -> None:
        super().__init__()
        self.config = config
        word, annotation, hidden = config.embedding_size, config.annotation_size, config.hidden_size
        self.embedding = nn.Embedding(config.vocabulary_size, word, padding_idx=0)
        self.annotate = nn.Linear(config.channels, annotation)
        self.place = nn.Parameter(0.1 * torch.randn(config.places, annotation))
        self.initial = nn.Linear(annotation + word, 2 * hidden)
        self.key = nn.Linear(annotation, config.attention_size)
        self.query = nn.Linear(hidden + word, config.attention_size)
        self.energy = nn.Linear(config.attention_size, 1)
        self.guide = nn.Linear(hidden + word, len(SCORED) + config.places)
        self.context_gate = nn.Linear(hidden, annotation)
        self.lstm = nn.LSTMCell(2 * word + annotation, hidden)
        self.deep_output = nn.Linear(hidden + annotation, word)
        self.scores = nn.Linear(word, config.vocabulary_size)
        self.dropout = nn.Dropout(config.dropout)

    def attention_inputs(self, features: Tensor, evidence: Tensor) -> AttentionInputs:
        """From the feature map, and the scored findings' evidence maps."""
        annotations = (self.annotate(features.flatten(2).mT) + self.place).tanh()
        evidence = evidence.flatten(2)
        centred = evidence - evidence.mean(dim=2, keepdim=True)
        return AttentionInputs(annotations, self.key(annotations), centred)

    def initial_state(self, inputs: AttentionInputs, head: Tensor) -> State:
        mean_annotation = inputs.annotations.mean(dim=1).expand(len(head), -1)
        hidden, cell = (
            self.initial(torch.cat([mean_annotation, head], dim=1)).tanh().chunk(2, dim=1)
        )
        return hidden, cell

    def step(
        self, inputs: AttentionInputs, head: Tensor, word: Tensor, state: State
    ) -> tuple[Tensor, Tensor, State]:
        """After an embedded word: the attention (batch, places), the context, and the new state."""
        query_input = torch.cat([state[0], head], dim=1)
        energy = self.energy((inputs.keys + self.query(query_input)[:, None]).tanh())[:, :, 0]
        # Beside the paper's additive attention, the state can ask for a finding or for a place.
        findings, places = self.guide(query_input).tensor_split([len(SCORED)], dim=1)
        attention = (energy + _weighted_sum(findings, inputs.evidence) + places).softmax(dim=1)
        context = (
            _weighted_sum(attention, inputs.annotations) * self.context_gate(state[0]).sigmoid()
        )
        return attention, context, self.lstm(torch.cat([word, head, context], dim=1), state)

    def next_word(self, word: Tensor, hidden: Tensor, context: Tensor) -> Tensor:
        """The deep output layer draws on the previous word, the state and the context."""
        output = self.deep_output(torch.cat([self.dropout(hidden), context], dim=-1)) + word
        return self.scores(self.dropout(output.tanh()))

    def forward(
        self, inputs: AttentionInputs, heads: Tensor, words: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Scores (batch, words, vocabulary) and attention (batch, words, places) for given words.

        `inputs` holds a film for each sentence, or one film for them all.
        """
        head = self.embedding(heads).sum(dim=1)
        state = self.initial_state(inputs, head)
        previous = self.embedding(torch.cat([heads[:, :1], words[:, :-1]], dim=1))
        return self.read(inputs, [head] * previous.shape[1], previous, state)

    def read(
        self, inputs: AttentionInputs, heads: Sequence[Tensor], previous: Tensor, state: State
    ) -> tuple[Tensor, Tensor]:
        """As `forward`, after embedded words that each have their own embedded head."""
        steps = []
        for head, word in zip(heads, previous.unbind(dim=1), strict=True):
            attention, context, state = self.step(inputs, head, word, state)
            steps.append((attention, state[0], context))
        attention, hidden, context = (torch.stack(part, dim=1) for part in zip(*steps, strict=True))
        return self.next_word(previous, hidden, context), attention

    def start(self, inputs: AttentionInputs, heads: Tensor) -> Callable[[Tokens], Choices]:
        """For one film and head: the choices after a sentence's words, asked for in order."""
        head = self.embedding(heads).sum(dim=1)
        first_state = self.initial_state(inputs, head)
        states: dict[Tokens, State] = {}

        def choices_after(tokens: Tokens) -> Choices:
            word = self.embedding.weight[tokens[-1] if tokens else heads[0, 0], None]
            state = states[tokens[:-1]] if tokens else first_state
            _, context, states[tokens] = self.step(inputs, head, word, state)
            return likeliest(self.next_word(word, states[tokens][0], context)[0].log_softmax(0))

        return choices_after


def _weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """(batch, n) and (batch or 1, n, size) -> (batch, size)."""
    return weights @ values[0] if len(values) == 1 else (weights[:, None] @ values)[:, 0]
