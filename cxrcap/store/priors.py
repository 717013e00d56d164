"""Which of a patient's studies is the prior."""

from collections.abc import Iterable, Sequence
from datetime import date, time
from typing import NamedTuple

from sqlalchemy.orm import Session

from ..errors import CxrcapError
from ..imaging.radiograph import RADIOGRAPH_MODALITIES, Identity
from . import audit
from .database import Store, find_study
from .dates import real_date, real_time
from .identity_line import identity_line
from .patients import RelatedStudy, related_studies
from .records import OtherStudy
from .schema import Film, Study
from .serialisation import fields_of
from .statuses import FilmState
from .worklist import describe

_FRONTAL_CHEST_TAGS = {
    "modality": RADIOGRAPH_MODALITIES,
    "flaw": ("",),
    "body_part": ("", "CHEST", "THORAX"),
    "view": ("", "PA", "AP"),
}


class Priors(NamedTuple):
    prior: Study | None
    possible: Study | None  # it would be the prior, but its patient or its time is in doubt
    lateral: Study | None  # of the same day, for a study that has none of its own


def priors_of(session: Session, study: Study) -> Priors:
    return priors_among(study, related_studies(session, study))


def priors_among(study: Study, related: Sequence[RelatedStudy]) -> Priors:
    own = [one.study for one in related if one.verdict == "same"]
    lateral = None if _has_lateral(study) else _latest(x for x in own if _is_lateral_of(study, x))
    if chosen := next((one for one in own if one.uid == study.chosen_prior), None):
        return Priors(chosen, None, lateral)
    prior = _latest(x for x in own if _has_frontal(x) and _is_before(x, study))
    possible = _latest(
        other
        for other, verdict, *_ in related
        if verdict != "different"
        and _has_frontal(other)
        and not (_is_before(study, other) or other.chosen_prior == study.uid)
        and not (verdict == "same" and _is_before(other, study))
        and not (prior and _is_before(other, prior))
    )
    return Priors(prior, possible, lateral)


def choose_prior(store: Store, uid: str, prior_uid: str | None, by: str) -> None:
    """Any study of the same patient. With `None`, the latest earlier one is the prior again."""
    with store.writing() as session:
        study = find_study(session, uid)
        own = [one.study.uid for one in related_studies(session, study) if one.verdict == "same"]
        if prior_uid and prior_uid not in own:
            raise CxrcapError("That study is not known to be this patient's. Link it first.")
        if study.chosen_prior != (prior_uid or ""):
            study.chosen_prior = prior_uid or ""
            chosen = f"study {prior_uid[:8]}" if prior_uid else "the latest earlier study"
            audit.add(session, by, "prior", uid, chosen)


def other_studies(store: Store, uid: str) -> list[OtherStudy]:
    """The studies that are, may be, or only look like this patient's. The newest come first."""
    with store.reading() as session:
        study = find_study(session, uid)
        related = sorted(related_studies(session, study), key=lambda x: _order(x.study))
        prior, possible, _ = priors_among(study, related)
        return [
            OtherStudy(
                **fields_of(describe(other)),
                identity=(identity := Identity(**other.identity)),
                identity_line=identity_line(identity),
                has_frontal=_has_frontal(other),
                verdict=verdict,
                reason=reason,
                is_decided=is_decided,
                is_prior=other is prior,
                is_possible_prior=other is possible,
                is_chosen=other is prior and other.uid == study.chosen_prior,
            )
            for other, verdict, reason, is_decided in reversed(related)
        ]


def _taken(study: Study) -> tuple[date | None, time | None]:
    return real_date(study.identity["study_date"]), real_time(study.identity["study_time"])


def _is_before(one: Study, other: Study) -> bool:
    """False both ways round if the headers do not tell."""
    (day, clock), (other_day, other_clock) = _taken(one), _taken(other)
    if day and day == other_day:
        return bool(clock and other_clock and clock < other_clock)
    return bool(day and other_day and day < other_day)


def _order(study: Study) -> tuple[date, time, int]:
    day, clock = _taken(study)
    return day or date.min, clock or time.min, study.id


def _latest(studies: Iterable[Study]) -> Study | None:
    return max(studies, key=_order, default=None)


def _has_frontal(study: Study) -> bool:
    return any(map(_is_frontal_chest, study.films))


def _is_frontal_chest(film: Film) -> bool:
    """By the gate, or until it has spoken by the tags."""
    if film.state in (FilmState.QUEUED, FilmState.FAILED):
        return all(film.display.get(tag, "") in x for tag, x in _FRONTAL_CHEST_TAGS.items())
    return film.state in (FilmState.DRAFTED, FilmState.SPARE, FilmState.CHILD)


def _has_lateral(study: Study) -> bool:
    return any(film.state == FilmState.LATERAL for film in study.films)


def _is_lateral_of(study: Study, other: Study) -> bool:
    """Some equipment gives each exposure a study of its own."""
    day, chest = _taken(study)[0], _FRONTAL_CHEST_TAGS["body_part"]
    return (
        day is not None
        and day == _taken(other)[0]
        and not _has_frontal(other)
        and any(
            x.state == FilmState.LATERAL and x.display.get("body_part", "") in chest
            for x in other.films
        )
    )
