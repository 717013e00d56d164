"""A signed study returns to the worklist when it changes, until a reader has seen how."""

from sqlalchemy.orm import Session

from ..errors import ConflictError
from . import audit
from .database import Store, find_study
from .schema import SIGNED_RANK, Study
from .statuses import FilmState, ReturnCause


def return_to_worklist(study: Study, cause: ReturnCause) -> None:
    """As a routine study. The draft of a late film may raise its rank."""
    study.rank = max(study.rank, 0)
    if study.returned != ReturnCause.FILM:
        study.returned = cause


def mark_as_seen(store: Store, uid: str, films: int, corrections: int, by: str) -> None:
    """The reader has seen this many films and corrections, and the report stands."""
    with store.writing() as session:
        study = find_study(session, uid)
        if (films, corrections) != (len(study.films), len(study.corrections)):
            raise ConflictError("This study has changed again. Look at it first.")
        _mark_as_seen(session, study, by, "the report stands")


def mark_as_seen_by_addendum(session: Session, study: Study, by: str) -> None:
    """A film that is still in the queue may have come while the addendum was on its way."""
    if not any(film.is_late and film.state == FilmState.QUEUED for film in study.films):
        _mark_as_seen(session, study, by, "by an addendum")


def _mark_as_seen(session: Session, study: Study, by: str, how: str) -> None:
    if not study.returned:
        return
    study.returned, study.rank, study.urgency = "", SIGNED_RANK, 0
    for film in study.films:
        film.is_late = False
    audit.add(session, by, "settle", study.uid, how)
