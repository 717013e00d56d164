"""Each concept method, deciding by its paper's rules."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.ensemble import MEMBERS, ConceptEnsemble

from ..concepts import DEFAULT_METHOD, METHODS, Method, build_ensemble
from ..concepts.calibration import calibrate, film_probabilities, scored_columns
from ..concepts.image_retrieval import vote
from ..concepts.training import Training
from ..loop.schedule import Choices
from ..metrics.scores import Estimate, Labels, calibration_error, estimate, f1, mean_auroc
from .folds import OWN_ENCODER, Folds


def _decide(ensemble: ConceptEnsemble, method: Method, abnormal: int, maps: Tensor) -> Tensor:
    """By the paper's rules. The column for "abnormal" becomes the concept "normal"."""
    signs = torch.ones(ensemble.archive_labels.shape[1]).index_fill(0, torch.tensor(abnormal), -1)
    members = dict(zip(MEMBERS, ensemble.member_scores(maps).movedim(2, 0) * signs, strict=True))
    nearness = members["nearness"]
    decisions = {
        "heads": members["heads"] > 0,
        "nearness": (nearness > 0) | (nearness == nearness.amax(dim=1, keepdim=True)),
        "neighbours": vote(ensemble.neighbours_labels(ensemble.embed(maps)) ^ (signs < 0)),
    }
    first, second = decisions[method.members[0]], decisions[method.members[-1]]
    return torch.where(first.any(dim=1, keepdim=True), first, second)


def _example_f1(truth: Labels, decided: Labels) -> Estimate:
    """The mean over films. One with no concept, given none, scores 1, as in ImageCLEF."""
    each = np.where((truth | decided).any(axis=1), f1(truth, decided, axis=1), 1.0)
    return estimate(lambda rows: each[rows].mean(), len(each))


def compare_concepts(
    folds: Folds, names: Sequence[str], encoder: str, choices: Choices, secondary: Sequence[str]
) -> dict[str, dict[str, Any]]:
    concepts, model = folds.concepts, folds.engine.model
    abnormal = concepts.index(ABNORMAL)
    scored, subset = ([concepts.index(name) for name in some] for some in (SCORED, secondary))
    # The model's own heads have a place in the table only if it learned these concepts.
    own = encoder == OWN_ENCODER and model.settings.concepts == concepts
    heads = model.ensemble.heads if own else None

    def row(method: Method) -> dict[str, Any]:
        parts = []
        for learn, score, work in folds.each(encoder):
            material = Training(learn.features, learn.labels, heads, work, choices)
            ensemble = build_ensemble(method, material)
            calibrate(
                ensemble, method, score.features, score.studies, concepts, learn.labels.mean(0)
            )
            decisions = score.features.each(partial(_decide, ensemble, method, abnormal))
            films = film_probabilities(ensemble, score.features, concepts)
            parts.append((score.labels.bool(), decisions, scored_columns(films).double()))
        labels, decided, found = (torch.cat(part).numpy() for part in zip(*parts, strict=True))
        truth = labels ^ (np.arange(len(concepts)) == abnormal)
        cases = labels[:, scored]
        return {
            "F1": _example_f1(truth, decided),
            "secondary F1": _example_f1(truth[:, subset], decided[:, subset]),
            "mean AUROC": mean_auroc(cases, found),
            "calibration error": estimate(
                lambda r: calibration_error(cases[r], found[r]), len(cases)
            ),
        }

    wanted = [name for name in names if name in METHODS and (own or name != DEFAULT_METHOD)]
    return {name: row(METHODS[name]) for name in wanted}
