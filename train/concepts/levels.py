"""The probabilities at which a finding is stated, suggested or ruled out."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED

RULE_OUT_SENSITIVITY = 0.94
MIN_CASES = 20  # with fewer, one case would set the level
# For acute findings, then the others. A finding stated at one half costs as much work as it saves.
_STATED_FROM = (0.45, 0.5)
_SUGGESTED_FROM = (0.15, 0.2)
SUGGESTED_TIMES_RATE = 8  # or a rare finding would never be suggested


class LabelledCase(NamedTuple):
    probabilities: Mapping[ConceptKey, float]
    labels: Mapping[ConceptKey, float]  # 1 or 0; a finding that is left out is unknown


class Levels(NamedTuple):
    present_from: dict[str, float]
    suggested_from: dict[str, float]
    ruled_out_below: dict[str, float]


def choose_levels(films: Sequence[LabelledCase]) -> Levels:
    levels = Levels({}, {}, {})
    for name in SCORED:
        found = np.array([film.probabilities[name] for film in films])
        cases = found[[bool(film.labels.get(name)) for film in films]]
        kind = 0 if name in ACUTE_FINDINGS else 1
        suggested = min(_SUGGESTED_FROM[kind], SUGGESTED_TIMES_RATE * found.mean())
        levels.present_from[name] = _STATED_FROM[kind]
        levels.suggested_from[name] = round(float(suggested), 4)
        # Rounded down: a model that gives every film about one value must not rule them all out.
        lowest = min(_rule_out_level(found, cases), suggested)
        levels.ruled_out_below[name] = math.floor(1e4 * lowest) / 1e4
    return levels


def _rule_out_level(found: np.ndarray, cases: np.ndarray) -> float:
    """Few real cases lie under it. Where cases are few, nor do many that the model expects."""
    missed = 1 - RULE_OUT_SENSITIVITY
    seen = float(np.quantile(cases, missed)) if len(cases) else 1.0
    if len(cases) >= MIN_CASES:
        return seen
    expected = np.quantile(found, missed, weights=found + 1e-9, method="inverted_cdf")
    return min(seen, float(expected))
