"""What `train calibrate` adds to a model's settings: a site's scales, and what is usual there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..language.concepts import ConceptKey, Detail
from ..language.findings import ABNORMAL, SCORED

REFUSALS, CORRECTIONS = "refusals", "corrections"  # measures, beside each concept's probability
_NEAREST = 5e-5  # to 0 or 1; a draft rounds its probabilities to four places


def log_odds(probabilities: ArrayLike) -> Any:
    inside = np.clip(probabilities, _NEAREST, 1 - _NEAREST)
    return np.log(inside / (1 - inside))


class Scale(NamedTuple):
    """A line in log odds. Its slope is positive, so films keep their order."""

    slope: float = 1.0
    offset: float = 0.0

    def __call__(self, probabilities: ArrayLike) -> Any:
        return 1 / (1 + np.exp(-self.slope * log_odds(probabilities) - self.offset))

    def inverse(self) -> "Scale":
        return Scale(1 / self.slope, -self.offset / self.slope)

    def after(self, first: "Scale") -> "Scale":
        return Scale(self.slope * first.slope, self.slope * first.offset + self.offset)


def rescaled(
    probabilities: Mapping[ConceptKey, float], scales: Mapping[str, Sequence[float]]
) -> dict[ConceptKey, float]:
    """A detail moves with its finding, so its probability given the finding stays."""
    moved = dict(probabilities)
    if not scales:
        return moved
    for name, scale in scales.items():
        moved[name] = float(Scale(*scale)(probabilities[name]))
    for key, probability in probabilities.items():
        if isinstance(key, Detail) and key.finding in scales:
            share = probability / max(probabilities[key.finding], 1e-9)
            moved[key] = share * moved[key.finding]
    # A site that labels `abnormal` may mean less by it than "has any finding".
    if ABNORMAL not in scales:
        moved[ABNORMAL] = max(moved[name] for name in (ABNORMAL, *SCORED))
    return moved


class Sample(NamedTuple):
    """One measure over some films."""

    films: int
    mean: float
    variance: float

    @classmethod
    def of(cls, values: ArrayLike) -> "Sample":
        numbers = np.asarray(values, float)
        if not numbers.size:
            return cls(0, 0.0, 0.0)
        return cls(numbers.size, round(float(numbers.mean()), 6), round(float(numbers.var()), 8))


class Baseline(NamedTuple):
    """The films that a model was calibrated on, for Insights to compare later films with."""

    made_at: str  # ISO 8601, UTC
    measures: Mapping[str, Sequence[Any]]  # each a `Sample`
    corrected: Sequence[str]  # the findings over which corrections were counted
