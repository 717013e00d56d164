"""The drafting queue. It is the films table, so it survives a restart and can be shared."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import func, select, update

from ..draft import Draft
from .database import Store, stored_film
from .draft_format import content_of, features_of
from .drafts import draft_row, original_row
from .records import FilmStatus
from .schema import Film, Study
from .statuses import FilmState, StudyStatus
from .worklist import refresh_status


class DraftResult(NamedTuple):
    """What the model made of one film."""

    digest: str
    state: FilmState
    reason: str = ""
    draft: Draft | None = None
    priority: tuple[int, float] = (0, 0.0)  # rank and urgency


def waiting(store: Store, studies: Collection[str] | None = None) -> int:
    """How many films have yet to be drafted: of these studies, or of all."""
    query = select(func.count(Film.id)).where(Film.state == FilmState.QUEUED)
    if studies is not None:
        query = query.join(Study).where(Study.uid.in_(studies))
    with store.reading() as session:
        return session.scalar(query) or 0


def undrafted_films(store: Store, uids: Collection[str]) -> list[FilmStatus]:
    """The films of these studies that wait for a draft, or will get none."""
    states = (FilmState.QUEUED, FilmState.CHILD, FilmState.REFUSED, FilmState.FAILED)
    query = select(Film.state, Film.reason).join(Study)
    query = query.where(Study.uid.in_(uids), Film.state.in_(states))
    with store.reading() as session:
        return [FilmStatus(*row) for row in session.execute(query.order_by(Film.id))]


def retry_failed(store: Store) -> None:
    failed = update(Film).where(Film.state == FilmState.FAILED)
    with store.writing() as session:
        session.execute(failed.values(state=FilmState.QUEUED))


def claim(store: Store, in_progress: Collection[str], most: int) -> list[str] | None:
    """The digests of the queued films of a few studies, the least claimed first. None if idle.

    So processes share the work, and a dead one's films are taken up with no timeout to wait for.
    A study goes whole to one process, which keeps its first frontal film the drafted one.
    """
    free = (Film.state == FilmState.QUEUED, Film.digest.not_in(in_progress))
    first = select(Film.study_id).where(*free).order_by(Film.claims, Film.id).limit(most)
    with store.reading() as session:  # an idle drafter takes no lock
        if session.scalar(first) is None:
            return None
    with store.writing() as session:
        query = select(Film).where(Film.study_id.in_(session.scalars(first).all()))
        films = [
            film
            for film in session.scalars(query.order_by(Film.id))
            if film.state == FilmState.QUEUED and film.digest not in in_progress
        ]
        for film in films:
            film.claims += 1
    return [film.digest for film in films]


def record(store: Store, result: DraftResult) -> None:
    with store.writing() as session:
        # By digest, since SQLite gives an erased film's id to the next one.
        film = stored_film(session, result.digest)
        if film is None or film.state != FilmState.QUEUED:  # erased, or drafted by another process
            return
        study, draft, state = film.study, result.draft, result.state
        is_signed = study.status == StudyStatus.SIGNED
        reason = result.reason
        if (draft or state == FilmState.CHILD) and original_row(session, study):
            state, reason = FilmState.SPARE, ""
        elif draft:
            features = features_of(draft.reading)
            session.add(draft_row(film, content_of(draft), draft.model_version, features=features))
            if not is_signed:
                study.summary = draft.impression
        if draft and (not is_signed or film.is_late):
            study.rank, study.urgency = max((study.rank, study.urgency), result.priority)
        film.state, film.reason = state, reason
        refresh_status(study)
