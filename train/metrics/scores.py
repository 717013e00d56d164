"""Clinical scores, and intervals for any score."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, rankdata

from cxrcap.language.findings import SCORED

Labels = NDArray[np.bool_]  # (studies, scored findings)

_RESAMPLES = 500


def as_labels(findings: Sequence[Collection[object]]) -> Labels:
    return np.array([[name in found for name in SCORED] for found in findings])


def any_of(labels: Labels) -> Labels:
    return np.asarray(labels.any(axis=1))


def f1(truth: Labels, stated: Labels, axis: int | None = 0) -> NDArray[np.float64]:
    """For each finding, or with `axis=None` over them all. 0 where there is no case or call."""
    total = truth.sum(axis) + stated.sum(axis)
    return np.asarray(2 * (truth & stated).sum(axis) / np.maximum(total, 1))


def aurocs(
    truth: Labels, probabilities: NDArray[np.float64], known: Labels | None = None
) -> NDArray[np.float64]:
    """For each finding, over its `known` labels; NaN where those are all 1 or all 0."""
    known = np.ones_like(truth) if known is None else known
    cases = (truth & known).sum(axis=0)
    pairs = cases * (known.sum(axis=0) - cases)
    ranks = rankdata(np.where(known, probabilities, np.inf), axis=0)  # the unknown come last
    wins = (ranks * (truth & known)).sum(axis=0) - cases * (cases + 1) / 2
    return np.asarray(wins / np.where(pairs, pairs, np.nan))  # Mann-Whitney's U, for all at once


def calibration_error(truth: Labels, probabilities: NDArray[np.float64]) -> float:
    """The mean gap between stated probability and truth, in ten bins of equal width."""
    bins = (probabilities.ravel() * 10).astype(int).clip(0, 9)
    return float(abs(np.bincount(bins, (probabilities - truth).ravel())).sum() / truth.size)


def _resampled(score: Callable[[NDArray[np.intp]], Any], count: int) -> NDArray[np.float64]:
    """Every score of `count` studies gets the same resamples, so any two are paired."""
    generator = np.random.default_rng(0)
    return np.array([score(generator.integers(count, size=count)) for _ in range(_RESAMPLES)])


def _middle(values: NDArray[np.float64]) -> list[Any]:
    return np.nanpercentile(values, [2.5, 97.5], axis=0).tolist()


def interval(score: Callable[[NDArray[np.intp]], Any], count: int) -> list[Any]:
    """95% bootstrap interval of `score`, which is given the indices of each resample."""
    return _middle(_resampled(score, count))


class Estimate(float):
    """A score that also knows its 95% interval."""

    interval: list[float]
    resampled: NDArray[np.float64]  # only where `estimate` made it

    @classmethod
    def of(cls, value: float, interval: Sequence[float]) -> "Estimate":
        score = cls(value)
        score.interval = list(map(float, interval))
        return score


def estimate(score: Callable[[NDArray[np.intp]], Any], count: int) -> Estimate:
    resampled = _resampled(score, count)
    whole = Estimate.of(score(np.arange(count)), _middle(resampled))
    whole.resampled = resampled
    return whole


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Of two `estimate`s on the same studies, with its paired bootstrap interval."""
    return Estimate.of(first - second, _middle(first.resampled - second.resampled))


def proportion(outcomes: Sequence[bool] | Labels) -> Estimate:
    """How many hold, with Wilson's interval."""
    test = binomtest(int(np.sum(outcomes)), len(outcomes))
    return Estimate.of(test.statistic, test.proportion_ci(method="wilson"))


def share(outcomes: Sequence[bool] | Labels) -> str:
    """A `proportion` in words, with its count."""
    if not len(outcomes):
        return "no cases"
    low, high = (value := proportion(outcomes)).interval
    return f"{value:.2f} ({low:.2f} to {high:.2f}) of {len(outcomes)}"


def clinical_scores(truth: Labels, stated: Labels) -> dict[str, Estimate]:
    right = truth & stated
    scores: dict[str, Callable[[NDArray[np.intp]], Any]] = {
        "macro F1": lambda rows: f1(truth[rows], stated[rows]).mean(),
        "micro F1": lambda rows: f1(truth[rows], stated[rows], axis=None),
        "precision": lambda rows: right[rows].sum() / max(stated[rows].sum(), 1),
        "recall": lambda rows: right[rows].sum() / max(truth[rows].sum(), 1),
    }
    return {name: estimate(score, len(truth)) for name, score in scores.items()}


def known_aurocs(labels: NDArray[Any], scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """As `aurocs`, for labels that are NaN where unknown."""
    return aurocs(labels > 0, scores, ~np.isnan(labels))


def mean_auroc(
    truth: Labels, probabilities: NDArray[np.float64], known: Labels | None = None
) -> Estimate:
    """Over the findings that have one."""
    given = np.ones_like(truth) if known is None else known

    def score(rows: NDArray[np.intp]) -> float:
        each = aurocs(truth[rows], probabilities[rows], given[rows])
        return np.nan if np.isnan(each).all() else float(np.nanmean(each))

    return estimate(score, len(truth))
