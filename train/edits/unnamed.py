"""A concept that a site's table never names is unknown, not absent, so tuning leaves it alone."""

from dataclasses import replace

import torch
from torch import Tensor

from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.checkpoint import Model
from cxrcap.models.heads import GROUP_SIZE

_RARE = 0.05  # as a share of films
_BY_FINDING = ("present_from", "suggested_from", "ruled_out_below", "scales")


def named_concepts(model: Model, labels: Tensor) -> Tensor:
    """Which columns of `labels` can be learned from."""
    named, concepts = labels.any(dim=0), model.settings.concepts
    unnamed = [column for column in map(concepts.index, SCORED) if not named[column]]
    # A film with no code is known to be normal only if little was left out of the coding.
    named[concepts.index(ABNORMAL)] &= model.ensemble.base_rates[unnamed].sum() < _RARE
    return named


@torch.no_grad()
def restore_unnamed(tuned: Model, before: Model, named: Tensor) -> None:
    """Gives the other concepts their old weights, calibration and levels back."""
    new, old, concepts = tuned.ensemble, before.ensemble, before.settings.concepts
    weights, old_weights = new.heads.state_dict(), old.heads.state_dict()
    rows = dict.fromkeys(("evidence.weight", "evidence.bias"), ~named)
    for layer, group in enumerate((~named).split(GROUP_SIZE)[1:]):
        rows[f"conditioning.{layer}.weight"] = group
    for name, some in rows.items():
        weights[name][some] = old_weights[name][some]
    new.blend[~named] = old.blend[~named]
    unnamed = {name for name, is_named in zip(concepts, named, strict=True) if not is_named}
    if "cardiomegaly" in unnamed:
        new.ctr_blend[:] = old.ctr_blend
    restored = {
        field: getattr(tuned.settings, field)
        | {name: x for name, x in getattr(before.settings, field).items() if name in unnamed}
        for field in _BY_FINDING
    }
    tuned.settings = replace(tuned.settings, **restored)
