"""Whether findings are there as often as the model says."""

from itertools import compress
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve

from cxrcap.language.findings import SCORED

from ..metrics.scores import Labels
from .drafting import Results


def calibration_of(truth: Labels, found: Results) -> dict[str, float]:
    count = int(found.present.sum())
    return {
        "count": count,
        "mean probability": float(found.probabilities[found.present].sum() / max(count, 1)),
        "right": float(truth[found.present].sum() / max(count, 1)),
    }


def plot_reliability(truth: Labels, found: Results, known: Labels, path: Path) -> None:
    each = zip(SCORED, zip(truth.T, found.probabilities.T, strict=True), strict=True)
    panels = {
        "any finding": (truth.any(axis=1), found.abnormal),
        "all findings": (truth[:, known].ravel(), found.probabilities[:, known].ravel()),
    } | dict(compress(each, known))
    figure = Figure(figsize=(9, 9), layout="constrained")
    grid = figure.subplots(4, 4, sharex=True, sharey=True)
    for axes, (name, (cases, probabilities)) in zip(grid.flat, panels.items(), strict=False):
        if not cases.size:
            continue
        seen, said = calibration_curve(cases, probabilities, n_bins=5)
        counts = np.bincount(np.searchsorted(np.linspace(0, 1, 6)[1:-1], probabilities))
        axes.plot([0, 1], [0, 1], color="0.75")
        axes.plot(said, seen, marker="o", clip_on=False)
        for x, y, count in zip(said, seen, counts[counts > 0], strict=True):
            axes.annotate(str(count), (x, y), (-4, 6), textcoords="offset points", size=8)
        axes.set(title=name, xlim=(0, 1), ylim=(0, 1.12))
    figure.supxlabel("stated probability (each point is labelled with its number of films)")
    figure.supylabel("share of films with the finding")
    figure.savefig(path, dpi=90)
