"""Build the retrieval archive on the training films; calibrate and choose thresholds on val."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor

from cxrcap.calls import likeliest_detail
from cxrcap.language.findings import ABNORMAL, DETAILS, SCORED, detail_kinds
from cxrcap.models.checkpoint import ModelSettings
from cxrcap.models.ensemble import EMBEDDING_SIZE, ConceptEnsemble
from cxrcap.models.heads import AutoregressiveHeads

RELIABLE_AUROC = 0.75
RELIABLE_CASES = 10
DETAIL_PRECISION = 0.8
LOWEST_THRESHOLD = 0.12


@torch.no_grad()
def build_ensemble(heads: AutoregressiveHeads, features: Tensor, labels: Tensor) -> ConceptEnsemble:
    ensemble = ConceptEnsemble(labels.shape[1], len(labels))
    ensemble.heads.load_state_dict(heads.state_dict())
    pooled = features.mean(dim=(2, 3), dtype=torch.float32)
    ensemble.centre = pooled.mean(dim=0)
    axes = torch.linalg.svd(pooled - ensemble.centre, full_matrices=False).Vh[:EMBEDDING_SIZE]
    ensemble.projection[:, : len(axes)] = axes.T
    ensemble.archive = ensemble.embed(pooled[:, :, None, None])
    ensemble.archive_labels = labels.bool()
    return ensemble.eval()


@torch.no_grad()
def calibrate(
    ensemble: ConceptEnsemble, features: Tensor, labels: Tensor, concepts: Sequence[str]
) -> ModelSettings:
    """Val has few cases of each finding, so the findings share one blend and one threshold rule."""
    opinions = ensemble.opinions(features.float())
    scored, abnormal = [concepts.index(name) for name in SCORED], concepts.index(ABNORMAL)
    ensemble.blend[:] = _fit_blend(opinions[:, scored].flatten(0, 1), labels[:, scored].flatten())
    ensemble.blend[abnormal] = _fit_blend(opinions[:, abnormal], labels[:, abnormal])
    probabilities = ensemble(features.float())

    base_rates = ensemble.archive_labels[:, scored].float().mean(dim=0)
    thresholds = _thresholds(probabilities[:, scored], labels[:, scored], base_rates)
    present_from = dict(zip(SCORED, (round(t, 3) for t in thresholds.tolist()), strict=True))
    return ModelSettings(
        concepts=list(concepts),
        archive_size=len(ensemble.archive),
        present_from=present_from,
        detail_from=_detail_thresholds(probabilities, labels, concepts, present_from),
        reliable=[
            name
            for index, name in enumerate(concepts)
            if name in SCORED
            and RELIABLE_CASES <= labels[:, index].sum() < len(labels)
            and roc_auc_score(labels[:, index], probabilities[:, index]) >= RELIABLE_AUROC
        ],
    )


def _fit_blend(opinions: Tensor, labels: Tensor) -> Tensor:
    if min(labels.sum(), (1 - labels).sum()) < RELIABLE_CASES:
        return torch.tensor([1.0, 0, 0, 0])  # too few cases to improve on the heads
    fitted = LogisticRegression(max_iter=1000).fit(opinions[:, :3], labels)
    return torch.tensor([*fitted.coef_[0], *fitted.intercept_], dtype=torch.float32)


def _thresholds(probabilities: Tensor, labels: Tensor, base_rates: Tensor) -> Tensor:
    """One level, lowered for rarer findings, at the best macro F1."""
    rarity = (base_rates.clamp_min(1e-3) / base_rates.mean().clamp_min(1e-3)).clamp_max(1).sqrt()
    options = [(level * rarity).clamp_min(LOWEST_THRESHOLD) for level in np.arange(0.12, 0.5, 0.01)]
    scores = []
    for thresholds in options:
        calls = probabilities >= thresholds
        scores.append((2 * (calls * labels).sum(0) / (calls + labels).sum(0).clamp_min(1)).mean())
    # Smoothed, so that one lucky case does not pick the level.
    return options[int(np.convolve(scores, np.ones(5), mode="same").argmax())]


def detail_outcomes(
    probabilities: Tensor,
    labels: Tensor,
    concepts: Sequence[str],
    present_from: dict[str, float],
    kind: str,
) -> list[tuple[float, bool]]:
    """Confidence and rightness of the likeliest detail, over the findings rightly called."""
    outcomes = []
    for row, truth in zip(probabilities.tolist(), labels.tolist(), strict=True):
        film, coded = dict(zip(concepts, row, strict=True)), dict(zip(concepts, truth, strict=True))
        for name in SCORED:
            found = coded[name] and film[name] >= present_from[name] and kind in detail_kinds(name)
            if found and (likeliest := likeliest_detail(film, name, kind)):
                outcomes.append((likeliest[1], bool(coded[f"{name}/{likeliest[0]}"])))
    return sorted(outcomes, reverse=True)


def _detail_thresholds(
    probabilities: Tensor, labels: Tensor, concepts: Sequence[str], present_from: dict[str, float]
) -> dict[str, float]:
    """The lowest confidence at which a kind of detail is right often enough; else no entry."""
    thresholds = {}
    for kind in DETAILS:
        outcomes = detail_outcomes(probabilities, labels, concepts, present_from, kind)
        right = 0
        for count, (confidence, is_right) in enumerate(outcomes, start=1):
            right += is_right
            if count >= RELIABLE_CASES and is_right and right / count >= DETAIL_PRECISION:
                thresholds[kind] = round(confidence, 3)
    return thresholds
