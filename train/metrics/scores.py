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


def aurocs(truth: Labels, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each finding; NaN where the studies all have it or all lack it."""
    cases = truth.sum(axis=0)
    pairs = cases * (len(truth) - cases)
    wins = (rankdata(probabilities, axis=0) * truth).sum(axis=0) - cases * (cases + 1) / 2
    return np.asarray(wins / np.where(pairs, pairs, np.nan))  # Mann-Whitney's U, for all at once


def calibration_error(truth: Labels, probabilities: NDArray[np.float64]) -> float:
    """The mean gap between stated probability and truth, in ten bins of equal width."""
    bins = (probabilities.ravel() * 10).astype(int).clip(0, 9)
    return float(abs(np.bincount(bins, (probabilities - truth).ravel())).sum() / truth.size)


def interval(score: Callable[[NDArray[np.intp]], Any], count: int) -> list[float]:
    """95% bootstrap interval of `score`, which is given the indices of each resample."""
    resamples = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    return np.nanpercentile([score(rows) for rows in resamples], [2.5, 97.5]).tolist()


def share(outcomes: Sequence[bool] | Labels) -> str:
    """How many hold, with Wilson's 95% interval."""
    if not len(outcomes):
        return "no cases"
    test = binomtest(int(np.sum(outcomes)), len(outcomes))
    low, high = test.proportion_ci(method="wilson")
    return f"{test.statistic:.2f} ({low:.2f} to {high:.2f}) of {test.n}"


class Estimate(float):
    """A score that also knows its 95% interval."""

    interval: list[float]


def estimate(score: Callable[[NDArray[np.intp]], Any], count: int) -> Estimate:
    value = Estimate(score(np.arange(count)))
    value.interval = interval(score, count)
    return value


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
    columns = zip(labels.T, scores.T, ~np.isnan(labels.T), strict=True)
    return np.array(
        [aurocs(t[k, None] > 0, s[k, None])[0] if k.any() else np.nan for t, s, k in columns]
    )


def mean_auroc(truth: Labels, probabilities: NDArray[np.float64]) -> Estimate:
    return estimate(lambda rows: np.nanmean(aurocs(truth[rows], probabilities[rows])), len(truth))
