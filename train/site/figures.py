"""The figures of a site's report. None is given where the cases are too few to tell."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrcap.language.findings import ABNORMAL

from ..data.cases import LABELS
from ..metrics.scores import Estimate, Labels, interval, known_aurocs, proportion
from ..scoring.usefulness import ratio
from .observing import Drafted, Level, Observed, names_of

MIN_CASES = 10
GROUP_KINDS = ("sex", "age", "view", "machine")
_MOST_GROUPS = 6  # of a kind
_FINDINGS = np.array([name != ABNORMAL for name in LABELS])


@dataclass(frozen=True)
class Share:
    count: int
    out_of: int
    estimate: Estimate | None

    @classmethod
    def of(cls, outcomes: Labels) -> "Share":
        enough = len(outcomes) >= MIN_CASES
        return cls(int(outcomes.sum()), len(outcomes), proportion(outcomes) if enough else None)

    @classmethod
    def pooled(cls, counted: Labels, among: Labels) -> "Share":
        """Over several findings of each film."""
        enough = among.sum() >= MIN_CASES
        return cls(int(counted.sum()), int(among.sum()), ratio(counted, among) if enough else None)


@dataclass(frozen=True)
class AtLevel:
    """A film counts as positive at this level or above it."""

    sensitivity: Share
    specificity: Share
    positive_value: Share | None  # None unless some films have the finding and some lack it
    negative_value: Share | None

    @classmethod
    def of(cls, truth: Labels, positive: Labels) -> "AtLevel":
        mixed = truth.any() and not truth.all()
        return cls(
            Share.of(positive[truth]),
            Share.of(~positive[~truth]),
            Share.of(truth[positive]) if mixed else None,
            Share.of(~truth[~positive]) if mixed else None,
        )


@dataclass(frozen=True)
class Finding:
    """One of `LABELS`, on the films that are labelled for it."""

    name: str
    auroc: Estimate | None
    truth: Labels
    probabilities: NDArray[np.float64]
    levels: NDArray[np.int8]
    stated: Labels
    denied: Labels

    @property
    def cases(self) -> int:
        return int(self.truth.sum())

    @cached_property
    def at(self) -> dict[Level, AtLevel]:
        levels = (Level.STATED, Level.SUGGESTED, Level.NOT_RULED_OUT)
        return {level: AtLevel.of(self.truth, self.levels >= level) for level in levels}

    @property
    def cases_denied(self) -> int:
        return int((self.truth & self.denied).sum())

    @property
    def to_add(self) -> int:
        return int((self.truth & ~self.stated).sum())

    @property
    def to_delete(self) -> int:
        return int((self.stated & ~self.truth).sum())


def aurocs_of(films: Drafted) -> dict[str, Estimate]:
    """Of the labels that enough films have, and enough lack."""
    enough = np.minimum(films.has.sum(axis=0), films.lacks.sum(axis=0)) >= MIN_CASES
    if not enough.any():
        return {}
    labels, probabilities = films.labels[:, enough], films.probabilities[:, enough]

    def score(rows: Any) -> NDArray[np.float64]:
        return known_aurocs(labels[rows], probabilities[rows])

    each = zip(names_of(enough), score(...), *interval(score, len(films)), strict=True)
    return {name: Estimate.of(value, bounds) for name, value, *bounds in each}


def findings_of(films: Drafted) -> list[Finding]:
    """Those that are labelled."""
    aurocs = aurocs_of(films)
    parts: list[Any] = [films.has, films.probabilities, films.levels, films.stated, films.denied]
    return [
        Finding(name, aurocs.get(name), *(part[rows, column] for part in parts))
        for column, name in enumerate(LABELS)
        if (rows := films.known[:, column]).any()
    ]


def correctable(films: Drafted) -> Labels:
    """The findings over which corrections are counted. Ones and blanks would hide false calls."""
    return np.asarray(films.lacks.any(axis=0) & _FINDINGS)


def corrections_of(films: Drafted, columns: Labels) -> Share:
    """Findings to add to or delete from the drafts, out of those to add to a normal template."""
    wrong = (films.has & ~films.stated) | (films.lacks & films.stated)
    return Share.pooled(wrong[:, columns], films.has[:, columns])


@dataclass(frozen=True)
class Group:
    films: int
    undrafted: Share
    flagged: Share  # of the labelled findings that are there, or else of the abnormal films
    corrections: Share
    aurocs: dict[str, Estimate]


def _group(films: Drafted, undrafted: int, whole: Drafted) -> Group:
    columns = _FINDINGS if whole.has[:, _FINDINGS].any() else ~_FINDINGS
    real = films.has[:, columns]
    return Group(
        len(films) + undrafted,
        Share.of(np.arange(len(films) + undrafted) < undrafted),
        Share.pooled(real & (films.levels[:, columns] >= Level.SUGGESTED), real),
        corrections_of(films, correctable(whole)),
        aurocs_of(films),
    )


def groups_of(observed: Observed) -> dict[str, dict[str, Group]]:
    """By kind and value, for the kinds that are known of some film."""
    films, groups = observed.drafted, {}
    cases = [*films.cases, *(one.case for one in observed.undrafted)]
    for kind in GROUP_KINDS:
        given = [case.groups.get(kind) for case in cases]
        usual = [value for value, _ in Counter(filter(None, given)).most_common(_MOST_GROUPS)]
        values = np.array([x if x in usual else "others" if x else "not known" for x in given])
        # "under 40" belongs before "40 to 59".
        order = sorted(usual, key=lambda value: (not value.startswith("under"), value))
        if usual:
            groups[kind] = {
                value: _group(
                    films.subset(rows[: len(films)]), int(rows[len(films) :].sum()), films
                )
                for value in (*order, "others", "not known")
                if (rows := values == value).any()
            }
    return groups
