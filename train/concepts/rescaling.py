"""A site's own probabilities and levels, from labels that may be few and patchy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import binom

from cxrcap.language.findings import ABNORMAL
from cxrcap.models.checkpoint import ModelSettings
from cxrcap.models.site import Scale, log_odds

from .levels import MIN_CASES, RULE_OUT_SENSITIVITY, SUGGESTED_TIMES_RATE

Numbers = NDArray[np.float64]

# The prior on the shift, in log odds. Its long tails let enough labels move it any distance.
_SHIFT_SCALE, _SHIFT_DEGREES = 0.7, 3
_LOG_SLOPE_DEVIATION = 0.3
_DOUBT = 0.05  # that a loosened level falls short of its sensitivity


class Column(NamedTuple):
    """One concept, on the films that are labelled for it."""

    probabilities: Numbers
    truth: NDArray[np.bool_]
    patients: NDArray[Any]

    @classmethod
    def of(cls, probabilities: Numbers, labels: Numbers, patients: NDArray[Any]) -> "Column":
        """`labels` are 1, 0, or NaN for unknown."""
        known = ~np.isnan(labels)
        return cls(probabilities[known], labels[known] > 0, patients[known])

    @property
    def can_calibrate(self) -> bool:
        """A column of ones and blanks tells nothing of how common its finding is."""
        return not self.truth.all()

    def cases(self) -> Numbers:
        """Each patient's least likely case, in order. A patient's films are not separate proof."""
        order = self.probabilities[self.truth].argsort()
        _, firsts = np.unique(self.patients[self.truth][order], return_index=True)
        return self.probabilities[self.truth][order][np.sort(firsts)]


def fit_scale(column: Column) -> Scale:
    """The likeliest slope and offset, given that the model is probably about right as it is."""
    logits = log_odds(column.probabilities)
    # Turning about the films that are most in doubt keeps the slope and the shift apart.
    centre = np.average(logits, weights=expit(logits) * expit(-logits))

    def scale_of(shift: float, log_slope: float) -> Scale:
        slope = float(np.exp(log_slope))
        return Scale(slope, float(shift + (1 - slope) * centre))

    def cost(guess: Numbers) -> float:
        (shift, log_slope), (slope, offset) = guess, scale_of(*guess)
        moved = slope * logits + offset
        misfit = (np.logaddexp(0, moved) - column.truth * moved).sum()
        tails = (_SHIFT_DEGREES + 1) / 2 * np.log1p((shift / _SHIFT_SCALE) ** 2 / _SHIFT_DEGREES)
        return float(misfit + tails + (log_slope / _LOG_SLOPE_DEVIATION) ** 2 / 2)

    return scale_of(*minimize(cost, np.zeros(2), bounds=[(-10, 10), (-2, 2)]).x)


def cases_to_loosen(sensitivity: float) -> int:
    """The fewest patients with a finding who can show that a level has this sensitivity."""
    return int(np.ceil(np.log(_DOUBT) / np.log(sensitivity)))


def level_for(cases: Numbers, sensitivity: float) -> float:
    """The level that is expected to lie under that share of further cases, or the lowest case."""
    return float(cases[max(int((1 - sensitivity) * (len(cases) + 1)) - 1, 0)])


def rule_out_level(kept: float, cases: Numbers, chosen: float | None) -> float:
    """Tightening needs only a missed case. Loosening needs proof."""
    if not len(cases):
        return kept
    sensitivity = chosen or RULE_OUT_SENSITIVITY
    if (wanted := level_for(cases, sensitivity)) < kept:
        # Unless a sensitivity was asked for, one odd case does not set the level alone.
        weight = 1 if chosen else len(cases) / (len(cases) + MIN_CASES)
        return float(kept ** (1 - weight) * wanted**weight)
    proven = binom.cdf(np.arange(len(cases)), len(cases), 1 - sensitivity) <= _DOUBT
    return max(kept, float(cases[proven].max(initial=0)))


def _with_scales(settings: ModelSettings, scales: Mapping[str, Scale]) -> ModelSettings:
    """They follow any that the model has."""
    joined: dict[str, Sequence[float]] = {
        name: scale.after(Scale(*settings.scales.get(name, ()))) for name, scale in scales.items()
    }
    return replace(settings, scales=settings.scales | joined)


def fit_site(
    settings: ModelSettings, columns: Mapping[str, Column], sensitivity: float | None = None
) -> ModelSettings:
    """Concepts that can't be calibrated stay as they are.

    A finding is still stated from the same probability, since that now means what it says.
    """
    scales = {name: fit_scale(one) for name, one in columns.items() if one.can_calibrate}
    suggested, ruled_out = dict(settings.suggested_from), dict(settings.ruled_out_below)
    for name in scales.keys() - {ABNORMAL}:
        scale, column = scales[name], columns[name]
        rare = SUGGESTED_TIMES_RATE * scale(column.probabilities).mean()
        suggested[name] = float(min(suggested[name], max(scale(suggested[name]), rare)))
        # No further film is ruled out, and none whose probability has risen past the level.
        kept = float(min(ruled_out[name], scale(ruled_out[name])))
        # A case's probability was rounded, and must not fall under a level that it set.
        cases = scale(column.cases() - 5e-5)
        ruled_out[name] = min(rule_out_level(kept, cases, sensitivity), suggested[name])
    levelled = replace(settings, suggested_from=suggested, ruled_out_below=ruled_out)
    return _with_scales(levelled, scales)
