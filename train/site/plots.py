"""A finding's ROC curve and reliability plot."""

from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..metrics.scores import proportion
from .figures import MIN_CASES, Finding
from .observing import Level

_INK, _MOST_BINS = "#1f5f8b", 8
_MARKS = {
    Level.STATED: ("stated", "o", "#b3261e"),
    Level.SUGGESTED: ("suggested", "s", "#b26a00"),
    Level.NOT_RULED_OUT: ("not ruled out", "^", "#2e7d32"),
}
# Text stays text, which keeps the file small, and ids repeat from run to run.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}


def _roc(axes: Axes, finding: Finding, with_levels: bool) -> None:
    axes.plot(*roc_curve(finding.truth, finding.probabilities)[:2], color=_INK, clip_on=False)
    if with_levels:
        for level, (name, marker, colour) in _MARKS.items():
            positive = finding.levels >= level
            point = positive[~finding.truth].mean(), positive[finding.truth].mean()
            axes.plot(*point, marker, color=colour, label=name, clip_on=False)
        axes.legend(loc="lower right", frameon=False, handletextpad=0.1)
    axes.set(title="ROC curve", xlabel="1 - specificity", ylabel="sensitivity")


def _reliability(axes: Axes, finding: Finding) -> None:
    """Bins hold about equal numbers of expected cases, or a rare finding's would crowd at zero."""
    order = finding.probabilities.argsort(kind="stable")
    weights = np.cumsum(finding.probabilities[order] + finding.probabilities.mean())
    count = min(max(finding.cases // MIN_CASES, 3), _MOST_BINS)
    edges = np.searchsorted(weights, np.linspace(0, weights[-1], count + 1)[1:-1])
    bins = [rows for rows in np.split(order, edges) if len(rows)]
    said = [finding.probabilities[rows].mean() for rows in bins]
    seen = [proportion(finding.truth[rows]) for rows in bins]
    axes.vlines(said, *zip(*(one.interval for one in seen), strict=True), color=_INK, alpha=0.45)
    axes.plot(said, seen, "o-", color=_INK, markersize=4, clip_on=False)
    axes.set(title="Reliability", xlabel="model's probability", ylabel="share that have it")


def plots_of(finding: Finding, with_levels: bool) -> bytes:
    """As SVG."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(6.4, 3.1))
        layout = {"left": 0.09, "right": 0.98, "bottom": 0.15, "top": 0.91, "wspace": 0.3}
        both = figure.subplots(1, 2, gridspec_kw=layout)
        for axes in both:
            axes.plot([0, 1], [0, 1], color="0.8", linestyle="--", linewidth=1)
            axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
            axes.spines[["top", "right"]].set_visible(False)
        _roc(both[0], finding, with_levels)
        _reliability(both[1], finding)
        figure.savefig(stream := BytesIO(), format="svg", metadata={"Date": None})
    return stream.getvalue()
