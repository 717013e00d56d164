"""The concept ensemble of Rio-Torto et al.: autoregressive heads backed by image retrieval."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..imaging.crop import Frame
from ..imaging.measurements import Anatomy, zone_map
from ..language.concepts import ConceptKey, Detail
from ..language.findings import ABNORMAL, LUNG_FINDINGS, SCORED, SIDED_FINDINGS
from .heads import AutoregressiveHeads
from .sides import SIDES, ZONES, Sides, by_zone, halves_as_zones, zone_shares

EMBEDDING_SIZE = 64
NEIGHBOURS = 16
MEMBERS = ("heads", "neighbours", "base rate", "constant", "nearness")


class EnsembleOutput(NamedTuple):
    """All that the ensemble reads off feature maps."""

    evidence: Tensor  # (batch, concepts, rows, columns)
    embedding: Tensor  # (batch, EMBEDDING_SIZE)


class Geometry(NamedTuple):
    """What films' outlines tell the ensemble."""

    ctr: Tensor  # (batch,); NaN where there is none, or it is magnified
    zones: Tensor  # (batch, rows, columns), as `zone_map` gives them
    outlined: Tensor  # (batch,); without outlines, `zones` tells only left from right


def geometry_of(anatomy: Anatomy | None, crop: Frame, grid: int) -> Geometry:
    """A batch of one film."""
    ratio = (
        anatomy.ctr.value if anatomy and anatomy.ctr and not anatomy.ctr.magnified else torch.nan
    )
    zones = torch.from_numpy(zone_map(anatomy, crop, grid)) if anatomy else halves_as_zones(grid)
    return Geometry(torch.tensor([ratio]), zones[None], torch.tensor([anatomy is not None]))


def ctr_inputs(logits: Tensor, ctr: Tensor) -> Tensor:
    """(batch, 3): cardiomegaly's logit, the ratio in tenths above a half, and a constant."""
    return torch.stack([logits, 10 * (ctr - 0.5), torch.ones_like(ctr)], dim=1)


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
    ctr_blend: Tensor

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
        self.register_buffer("blend", torch.zeros(concept_count, len(MEMBERS)))
        self.register_buffer("ctr_blend", torch.tensor([1.0, 0.0, 0.0]))

    def embed(self, features: Tensor) -> Tensor:
        """(batch, channels, rows, columns) -> (batch, EMBEDDING_SIZE)."""
        return (features.mean(dim=(2, 3)) - self.centre) @ self.projection

    def set_archive(self, pooled: Tensor, labels: Tensor) -> None:
        """The films that neighbours are found among: the mean of each one's map, and its labels."""
        self.archive, self.archive_labels = self.embed(pooled[:, :, None, None]), labels.bool()

    def output(self, features: Tensor) -> EnsembleOutput:
        return EnsembleOutput(self.heads.evidence(features), self.embed(features))

    @property
    def is_linear(self) -> bool:
        """Whether the evidence maps explain the scores. Nearness to a concept is quadratic."""
        return not self.blend[:, MEMBERS.index("nearness")].any()

    def differentiable_scores(self, features: Tensor) -> Tensor:
        """(batch, concepts): what a heat map explains. The neighbours' votes have no gradient."""
        logits = self.heads(features)
        if self.is_linear:
            return logits
        weights = dict(zip(MEMBERS, self.blend.T, strict=True))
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

    def member_scores(self, features: Tensor) -> Tensor:
        """(batch, concepts, MEMBERS), each higher for a likelier concept."""
        return self._scores_of(self.output(features))

    def _scores_of(self, output: EnsembleOutput) -> Tensor:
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
        self, output: EnsembleOutput, geometry: Geometry, concepts: Sequence[ConceptKey]
    ) -> list[dict[ConceptKey, float]]:
        """For each film, calibrated and by name: the concepts, and findings' sides and zones."""
        logits, heart = (
            (self._scores_of(output) * self.blend).sum(dim=2),
            concepts.index("cardiomegaly"),
        )
        measured = ctr_inputs(logits[:, heart], geometry.ctr) @ self.ctr_blend
        logits[:, heart] = measured.where(geometry.ctr.isfinite(), logits[:, heart])
        found = logits.sigmoid()
        # Its own head can rate a film as less likely to have any finding than to have one of them.
        abnormal, scored = concepts.index(ABNORMAL), [concepts.index(name) for name in SCORED]
        found[:, abnormal] = found[:, [abnormal, *scored]].amax(dim=1)

        sided = [concepts.index(name) for name in SIDED_FINDINGS]
        zoned = by_zone(output.evidence[:, sided], geometry.zones)
        sides = self.sides(zoned) * found[:, sided, None]
        zones = (zone_shares(zoned) * found[:, sided, None])[:, : len(LUNG_FINDINGS)]
        names = [*concepts, *(Detail(name, side) for name in SIDED_FINDINGS for side in SIDES)]
        names += [Detail(name, zone) for name in LUNG_FINDINGS for zone in ZONES]
        rows = torch.cat([found, sides.flatten(1), zones.flatten(1)], dim=1).tolist()
        return [
            dict(zip(names, row if outlined else row[: -zones[0].numel()], strict=False))
            for row, outlined in zip(rows, geometry.outlined, strict=True)
        ]
