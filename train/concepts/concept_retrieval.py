"""Films and concepts in one space, each film near its own concepts (section 2.1.2)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.models.ensemble import EMBEDDING_SIZE, ConceptEnsemble, nearness

from .training import Training

_SHARPNESS = 4.0


def fit_space(ensemble: ConceptEnsemble, training: Training) -> None:
    centred = training.features.pooled() - ensemble.centre
    spread = centred.norm(dim=1).mean().clamp_min(1e-6)
    torch.manual_seed(training.choices.seed)
    project = nn.Linear(centred.shape[1], EMBEDDING_SIZE, bias=False)
    points = nn.Embedding(training.labels.shape[1], EMBEDDING_SIZE)
    # A concept starts as far from the average film as its base rate asks.
    distances = (1 - training.labels.mean(dim=0).logit(eps=1e-3) / _SHARPNESS).clamp_min(0.1).sqrt()
    points.weight.data = F.normalize(points.weight.data) * distances[:, None]

    def loss_of(rows: list[int]) -> Tensor:
        near = nearness(project(centred[rows] / spread), points.weight)
        return F.binary_cross_entropy_with_logits(_SHARPNESS * near, training.labels[rows])

    training.fit("concept-space", nn.ModuleList([project, points]), loss_of)
    ensemble.projection, ensemble.points = project.weight.data.T / spread, points.weight.data


def point_heads_at_concepts(ensemble: ConceptEnsemble, _training: Training) -> None:
    """So that a concept's map shows the places that draw the film towards it."""
    towards = 2 * _SHARPNESS * ensemble.points @ ensemble.projection.T
    ensemble.heads.evidence.weight.data = towards[:, :, None, None]
