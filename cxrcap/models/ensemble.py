"""The concept ensemble of Rio-Torto et al.: autoregressive heads backed by image retrieval."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..language.concepts import ConceptKey, Detail
from ..language.findings import ABNORMAL, SCORED, SIDED_FINDINGS
from .heads import AutoregressiveHeads
from .sides import SIDES, Sides

EMBEDDING_SIZE = 64
NEIGHBOURS = 16
OPINIONS = ("heads", "neighbours", "base rate", "constant", "nearness")


class EnsembleOutput(NamedTuple):
    """All that the ensemble reads off feature maps."""

    evidence: Tensor  # (batch, concepts, rows, columns)
    embedding: Tensor  # (batch, EMBEDDING_SIZE)


def nearness(embeddings: Tensor, points: Tensor) -> Tensor:
    """(films, concepts): positive for the concepts that lie within 1 of a film."""
    return 1 - torch.cdist(embeddings, points).square()


class ConceptEnsemble(nn.Module):
    """The neighbours' votes enter the probability; they never bypass its threshold."""

    centre: Tensor
    projection: Tensor
    archive: Tensor
    archive_labels: Tensor
    points: Tensor
    blend: Tensor

    def __init__(
        self, channels: int, concept_count: int, archive_size: int, neighbours: int
    ) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.heads = AutoregressiveHeads(channels, concept_count)
        self.sides = Sides()
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("projection", torch.zeros(channels, EMBEDDING_SIZE))
        self.register_buffer("archive", torch.zeros(archive_size, EMBEDDING_SIZE))
        self.register_buffer("archive_labels", torch.zeros(archive_size, concept_count).bool())
        self.register_buffer("points", torch.zeros(concept_count, EMBEDDING_SIZE))
        self.register_buffer("blend", torch.zeros(concept_count, len(OPINIONS)))

    def embed(self, features: Tensor) -> Tensor:
        """(batch, channels, rows, columns) -> (batch, EMBEDDING_SIZE)."""
        return (features.mean(dim=(2, 3)) - self.centre) @ self.projection

    def output(self, features: Tensor) -> EnsembleOutput:
        return EnsembleOutput(self.heads.evidence(features), self.embed(features))

    @property
    def is_linear(self) -> bool:
        """Whether the evidence maps explain the scores. Nearness to a concept is quadratic."""
        return not self.blend[:, OPINIONS.index("nearness")].any()

    def differentiable_scores(self, features: Tensor) -> Tensor:
        """(batch, concepts): what a heat map explains. The neighbours' votes have no gradient."""
        logits = self.heads(features)
        if self.is_linear:
            return logits
        weights = dict(zip(OPINIONS, self.blend.T, strict=True))
        near = nearness(self.embed(features), self.points)
        return weights["heads"] * logits + weights["nearness"] * near

    def neighbours_labels(self, embedding: Tensor) -> Tensor:
        """(batch, neighbours, concepts), the nearest first."""
        distances = torch.cdist(embedding, self.archive)
        count = min(self.neighbours, len(self.archive))
        return self.archive_labels[distances.topk(count, largest=False).indices]

    @cached_property
    def base_rates(self) -> Tensor:
        return self.archive_labels.float().mean(dim=0).clamp(1e-3, 1 - 1e-3)

    def opinions(self, features: Tensor) -> Tensor:
        """(batch, concepts, OPINIONS), each higher for a likelier concept."""
        return self._member_scores(self.output(features))

    def _member_scores(self, output: EnsembleOutput) -> Tensor:
        neighbours = self.neighbours_labels(output.embedding)
        # Two votes at the base rate keep a unanimous vote short of certainty.
        votes = (neighbours.sum(dim=1) + 2 * self.base_rates) / (neighbours.shape[1] + 2)
        parts = [
            self.heads.logits(output.evidence),
            votes.logit(),
            self.base_rates.logit().expand_as(votes),
            torch.ones_like(votes),
            nearness(output.embedding, self.points),
        ]
        return torch.stack(parts, dim=2)

    def probabilities(
        self, output: EnsembleOutput, concepts: Sequence[ConceptKey]
    ) -> list[dict[ConceptKey, float]]:
        """For each film, calibrated and by name: the concepts, and the findings' sides."""
        found = (self._member_scores(output) * self.blend).sum(dim=2).sigmoid()
        # Its own head can rate a film as less likely to have any finding than to have one of them.
        abnormal, scored = concepts.index(ABNORMAL), [concepts.index(name) for name in SCORED]
        found[:, abnormal] = found[:, [abnormal, *scored]].amax(dim=1)
        sided = [concepts.index(name) for name in SIDED_FINDINGS]
        sides = self.sides(output.evidence[:, sided]) * found[:, sided, None]
        names = [*concepts, *(Detail(name, side) for name in SIDED_FINDINGS for side in SIDES)]
        rows = torch.cat([found, sides.flatten(1)], dim=1).tolist()
        return [dict(zip(names, row, strict=True)) for row in rows]
