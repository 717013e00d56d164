"""Calibrate the ensemble and choose its levels, on val."""

from collections.abc import Sequence
from itertools import compress

import torch
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from cxrcap.drafting.calls import likeliest_detail, likeliest_lung
from cxrcap.language.concepts import ConceptKey, Detail
from cxrcap.language.findings import ABNORMAL, DETAILS, SCORED, SIDED_FINDINGS, predicted_kinds
from cxrcap.models.checkpoint import ModelSettings
from cxrcap.models.ensemble import MEMBERS, ConceptEnsemble, ctr_inputs

from ..data.corpus import Validation
from ..data.features import Features
from ..data.films import LabelledFilm, label_matrix
from ..data.mesh import coded_details, lung_has_it
from ..data.places import place_of
from ..data.studies import Study
from . import Method
from .levels import LabelledCase, choose_levels

MIN_CASES = 10  # to fit a slope by
DETAIL_PRECISION = 0.8
LUNG_PRECISION = 0.9  # the wrong lung is a worse error than a missing "bilateral"
DETAIL_CALLS = 20
# Fitted, the neighbours weigh twice this. That gains nothing at home and loses at other hospitals.
_MEMBER_WEIGHTS = (1.0, 0.12)


def evenly_mixed(labels: Tensor, concepts: Sequence[ConceptKey]) -> Tensor:
    """Each concept's rate if half the films were normal. Research sets are picked for disease."""
    return _weights(labels[:, concepts.index(ABNORMAL)], 0.5) @ labels


def _weights(abnormal: Tensor, share: float) -> Tensor:
    """For each film, so that the abnormal ones make up `share`. They add up to 1."""
    own = abnormal.mean().clamp(1e-3, 1 - 1e-3)
    weights = torch.where(abnormal > 0, share / own, (1 - share) / (1 - own)).clamp_min(1e-6)
    return weights / weights.sum()


def film_probabilities(
    ensemble: ConceptEnsemble, features: Features, concepts: Sequence[ConceptKey]
) -> list[dict[ConceptKey, float]]:
    """What the engine would make its calls from."""
    films = []
    for batch in torch.arange(len(features)).split(32):
        output = ensemble.output(features.maps(rows := batch.tolist()))
        films += ensemble.probabilities(output, features.geometry(rows), concepts)
    return films


def scored_columns(films: Sequence[dict[ConceptKey, float]]) -> Tensor:
    """(films, SCORED)."""
    return torch.tensor([[film[name] for name in SCORED] for film in films])


def method_of(ensemble: ConceptEnsemble) -> Method:
    """As much of a trained ensemble's method as calibrating it again needs."""
    heard = set(compress(MEMBERS, ensemble.blend.any(dim=0))) - {"base rate", "constant"}
    return Method((), tuple(filter(heard.__contains__, MEMBERS)), ensemble.neighbours)


@torch.no_grad()
def calibrate(
    ensemble: ConceptEnsemble,
    method: Method,
    features: Features,
    studies: Sequence[Study],
    concepts: Sequence[ConceptKey],
    rates: Tensor,
) -> None:
    """For films that have the concepts at these `rates`.

    Val has few cases of each finding, so the findings share one slope.
    """
    truths = [study.concepts or set() for study in studies]
    labels = torch.tensor([[float(name in truth) for name in concepts] for truth in truths])
    scored, abnormal = [concepts.index(name) for name in SCORED], concepts.index(ABNORMAL)
    weights = _weights(labels[:, abnormal], float(rates[abnormal]))

    members, mix = features.each(ensemble.member_scores), torch.zeros(len(MEMBERS))
    for name, weight in zip(method.members, _MEMBER_WEIGHTS, strict=False):
        mix[MEMBERS.index(name)] = weight
    scores = members @ mix
    ensemble.blend[:] = mix * _slope(scores[:, scored], labels[:, scored])
    ensemble.blend[abnormal] = mix * _slope(scores[:, [abnormal]], labels[:, [abnormal]])
    logits = (members * ensemble.blend).sum(dim=2)
    ensemble.blend[:, MEMBERS.index("constant")] = _offsets(logits, weights, rates)


@torch.no_grad()
def calibrate_each(
    ensemble: ConceptEnsemble, features: Features, sets: Sequence[Tensor], columns: Sequence[int]
) -> None:
    """A slope and offset of its own for each of these concepts that has cases enough.

    `sets` holds each source's labels: those of `columns`, then `abnormal`. Each source is weighted
    as if half of its films were normal.
    """
    labels = torch.cat(list(sets))
    weights = torch.cat([len(one) * _weights(one.nansum(dim=1).sign(), 0.5) for one in sets])
    logits = (features.each(ensemble.member_scores) * ensemble.blend).sum(dim=2)
    for column, given in zip(columns, labels.T, strict=False):
        known = ~given.isnan()
        truth = given[known]
        if min(truth.sum(), (1 - truth).sum()) >= MIN_CASES:
            fitted = LogisticRegression(C=3).fit(logits[known, column, None], truth, weights[known])
            if (slope := float(fitted.coef_[0, 0])) > 0:
                ensemble.blend[column] *= slope
                ensemble.blend[column, MEMBERS.index("constant")] += float(fitted.intercept_[0])


@torch.no_grad()
def calibrate_ctr(
    ensemble: ConceptEnsemble, features: Features, sets: Sequence[Tensor], column: int
) -> None:
    """How much the heart's ratio adds to its logit. `sets` are cardiomegaly's and `abnormal`."""
    truth = torch.cat(list(sets))[:, 0]
    weights = torch.cat([len(one) * _weights(one.nansum(dim=1).sign(), 0.5) for one in sets])
    logits = (features.each(ensemble.member_scores) * ensemble.blend).sum(dim=2)[:, column]
    inputs = ctr_inputs(logits, features.geometry(range(len(features))).ctr)[:, :2]
    known = truth.isfinite() & inputs.isfinite().all(dim=1)
    ensemble.ctr_blend[:] = torch.tensor([1.0, 0.0, 0.0])
    if min(truth[known].sum(), (1 - truth[known]).sum()) >= MIN_CASES:
        fitted = LogisticRegression(C=3).fit(inputs[known], truth[known], weights[known])
        if (fitted.coef_ > 0).all():
            ensemble.ctr_blend[:] = torch.tensor([*fitted.coef_[0], *fitted.intercept_])


@torch.no_grad()
def fit_calls(
    ensemble: ConceptEnsemble,
    method: Method,
    features: Features,
    validation: Validation,
    concepts: Sequence[ConceptKey],
    rates: Tensor,
) -> ModelSettings:
    """Calibrates the ensemble and chooses its levels. `features` are of `validation.films`."""
    studies, trusted = validation.studies, (validation.reported, validation.read)
    calibrate(ensemble, method, features.subset(range(len(studies))), studies, concepts, rates)
    both = features.subset(range(sum(map(len, trusted))))
    if read := [name for name in SCORED if any(name in film.labels for film in validation.read)]:
        sets = [label_matrix(films, [*read, ABNORMAL]) for films in trusted]
        calibrate_each(ensemble, both, sets, list(map(concepts.index, read)))
    sets = [label_matrix(films, ["cardiomegaly", ABNORMAL]) for films in trusted if films]
    calibrate_ctr(ensemble, both, sets, concepts.index("cardiomegaly"))
    films = film_probabilities(ensemble, features, concepts)
    levels = choose_levels(list(map(LabelledCase, films, (f.labels for f in validation.films))))
    # A model that has seen no case of a finding gives it a low probability on every film.
    unseen = [name for name in SCORED if not rates[concepts.index(name)]]
    levels.ruled_out_below.update(dict.fromkeys(unseen, 0.0))
    truths = [study.concepts or set() for study in studies]
    truths += [
        _boxed_places(film, features, row)
        for row, film in enumerate(validation.films)
        if row >= len(studies)
    ]
    return ModelSettings(
        concepts=list(concepts),
        archive_size=len(ensemble.archive),
        **levels._asdict(),
        detail_from=_detail_thresholds(films, truths, len(studies), levels.suggested_from),
        one_side_from=_lowest_confidence(
            _lung_outcomes(films, truths, levels.suggested_from), LUNG_PRECISION
        ),
        neighbours=method.neighbours,
    )


def _boxed_places(film: LabelledFilm, features: Features, row: int) -> set[ConceptKey]:
    """The sides and zones of radiologists' boxes, as if they had been coded."""
    geometry = features.geometry([row])
    return {
        Detail(box.finding, detail)
        for box in (film.boxes if geometry.outlined else ())
        for detail in place_of(box, geometry.zones[0].numpy(), features.crop(row)) or ()
    }


def _slope(scores: Tensor, labels: Tensor) -> float:
    """Of a logistic fit to (films, concepts), in which each concept has its own intercept."""
    if min(labels.sum(), (1 - labels).sum()) < MIN_CASES:
        return 1.0
    kinds = 10 * torch.eye(scores.shape[1]).repeat(len(scores), 1)  # large, to escape the penalty
    inputs = torch.cat([scores.reshape(-1, 1), kinds], dim=1)
    return float(LogisticRegression(max_iter=1000).fit(inputs, labels.flatten()).coef_[0, 0])


def _offsets(logits: Tensor, weights: Tensor, rates: Tensor) -> Tensor:
    """They bring each concept's mean probability to its rate, which drawn-in findings inflate."""

    def excess(offset: float, own: Tensor, rate: Tensor) -> float:
        return float(weights @ (own + offset).sigmoid() - rate)

    concepts = zip(logits.T, rates.clamp(1e-3, 1 - 1e-3), strict=True)
    return torch.tensor([brentq(excess, -1e4, 1e4, concept) for concept in concepts])


def is_judged(kind: str, coded: set[str]) -> bool:
    """A side or zone that was not coded is unknown. A severity that was not coded is wrong."""
    return bool(coded) or kind == "severity"


def detail_outcomes(
    films: Sequence[dict[ConceptKey, float]],
    truths: Sequence[set[ConceptKey]],
    flagged_from: dict[str, float],
    kind: str,
) -> list[tuple[float, bool]]:
    """Confidence and rightness of the likeliest detail, over the findings rightly flagged."""
    outcomes = []
    for film, truth in zip(films, truths, strict=True):
        for name in SCORED:
            found = film[name] >= flagged_from[name] and kind in predicted_kinds(name)
            coded = coded_details(truth, name, kind)
            if (
                found
                and is_judged(kind, coded)
                and (likeliest := likeliest_detail(film, name, kind))
            ):
                outcomes.append((likeliest[1], likeliest[0] in coded))
    return sorted(outcomes, reverse=True)


def _lung_outcomes(
    films: Sequence[dict[ConceptKey, float]],
    truths: Sequence[set[ConceptKey]],
    flagged_from: dict[str, float],
) -> list[tuple[float, bool]]:
    """As `detail_outcomes`, where a side is right if that lung has the finding, alone or not."""
    outcomes = []
    for film, truth in zip(films, truths, strict=True):
        for name in SIDED_FINDINGS:
            coded, lung = coded_details(truth, name, "side"), likeliest_lung(film, name)
            if film[name] >= flagged_from[name] and coded and lung:
                outcomes.append((lung[1], lung_has_it(lung[0], coded)))
    return sorted(outcomes, reverse=True)


def _lowest_confidence(outcomes: Sequence[tuple[float, bool]], precision: float) -> float | None:
    """From which the calls are right that often. `outcomes` has the most confident first."""
    right, lowest, found = 0, 1.0, None
    for count, (confidence, is_right) in enumerate(outcomes, start=1):
        if is_right:
            right, lowest = right + 1, confidence
        if count >= DETAIL_CALLS and right / count >= precision:
            found = round(lowest, 3)
    return found


def _detail_thresholds(
    films: Sequence[dict[ConceptKey, float]],
    truths: Sequence[set[ConceptKey]],
    coded_count: int,
    flagged_from: dict[str, float],
) -> dict[str, float]:
    """The lowest confidence at which a kind of detail is right often enough; else no entry.

    The first `coded_count` films have codes. The rest have only boxes, which give no severity.
    """
    thresholds = {}
    for kind in DETAILS:
        judged = slice(coded_count if kind == "severity" else None)
        outcomes = detail_outcomes(films[judged], truths[judged], flagged_from, kind)
        if (lowest := _lowest_confidence(outcomes, DETAIL_PRECISION)) is not None:
            thresholds[kind] = lowest
    return thresholds
