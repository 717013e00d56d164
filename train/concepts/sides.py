"""Fit the reading of a finding's side from its map."""

from collections.abc import Sequence

import torch
from sklearn.linear_model import LogisticRegression

from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import SIDED_FINDINGS
from cxrcap.models.ensemble import ConceptEnsemble
from cxrcap.models.sides import SIDES, by_zone, side_measures

from ..data.features import Features
from ..data.mesh import coded_details
from ..data.studies import Study


@torch.no_grad()
def fit_sides(
    ensemble: ConceptEnsemble,
    features: Features,
    studies: Sequence[Study],
    concepts: Sequence[ConceptKey],
) -> None:
    """Each case counts mirrored too, so that neither side is favoured."""
    sides, measures, answers = ensemble.sides, [], []
    other = {"left": "right", "right": "left", "bilateral": "bilateral"}
    for row, study in enumerate(studies):
        for name in SIDED_FINDINGS:
            for side in coded_details(study.concepts or set(), name, "side"):
                evidence = ensemble.heads.evidence(features.maps([row]))[:, [concepts.index(name)]]
                zoned = by_zone(evidence, features.geometry([row]).zones)[0, 0]
                measures += [side_measures(zoned), side_measures(zoned.flip(0))]
                answers += [SIDES.index(side), SIDES.index(other[side])]
    sides.linear.weight.zero_()
    sides.linear.bias.zero_()
    if len(set(answers)) == len(SIDES):
        fitted = LogisticRegression().fit(torch.stack(measures), answers)
        sides.linear.weight.copy_(torch.tensor(fitted.coef_))
        sides.linear.bias.copy_(torch.tensor(fitted.intercept_))
