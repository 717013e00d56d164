"""Whether a site's recent studies differ from those that its model was calibrated on."""

import math
from dataclasses import dataclass
from typing import Literal

from ..language.findings import ABNORMAL, SCORED
from ..models.checkpoint import Model
from ..models.site import CORRECTIONS, REFUSALS, Baseline, Sample
from ..store import recent
from ..store.database import Store

Verdict = Literal["steady", "higher", "lower", "too few"]

MIN_STUDIES = 30
_STANDARD_ERRORS = 3.3  # with up to 17 measures, two would raise an alarm on most days
_LEAST_CHANGE = 0.03  # a smaller one is not worth an alarm, however sure


@dataclass(frozen=True)
class Measure:
    name: str
    calibrated: float
    recent: float | None
    studies: int
    verdict: Verdict


@dataclass(frozen=True)
class Drift:
    model: str
    calibrated_at: str
    measures: list[Measure]


def verdict_on(before: Sample, now: Sample) -> Verdict:
    if min(before.films, now.films) < MIN_STUDIES:
        return "too few"
    # Pooled, since a table without one refusal has no variance of its own.
    both, change = before.films + now.films, now.mean - before.mean
    variance = (before.films * before.variance + now.films * now.variance) / both
    error = math.sqrt(variance * (1 / before.films + 1 / now.films))
    if abs(change) <= max(_STANDARD_ERRORS * error, _LEAST_CHANGE):
        return "steady"
    return "higher" if change > 0 else "lower"


def drift(store: Store, model: Model) -> Drift | None:
    """None for a model that was not calibrated at a site."""
    if not model.settings.baseline:
        return None
    baseline = Baseline(**model.settings.baseline)
    drafts = recent.probabilities(store, model.version)
    signed = recent.corrections(store, model.version)
    samples = {
        REFUSALS: Sample.of(recent.refusals(store, baseline.made_at)),
        CORRECTIONS: Sample.of([len(names.intersection(baseline.corrected)) for names in signed]),
    } | {name: Sample.of([draft[name] for draft in drafts]) for name in (ABNORMAL, *SCORED)}
    measures = [
        Measure(name, then.mean, now.mean if now.films else None, now.films, verdict_on(then, now))
        for name, now in samples.items()
        if name in baseline.measures
        for then in [Sample(*baseline.measures[name])]
    ]
    return Drift(model.version, baseline.made_at, measures)
