"""The list of studies: its order, filters and search."""

from collections.abc import Iterator

from sqlalchemy import Select, func, select

from .database import Store, find_study
from .dates import when_taken
from .records import WorklistPage, WorklistRow
from .schema import Study
from .search import Search
from .statuses import NO_DRAFT, FilmState, PriorityLevel, ReturnCause, StudyStatus, WorklistFilter

PAGE_SIZE = 50
_FILTERS = {
    WorklistFilter.ALL: Study.id.is_not(None),
    WorklistFilter.UNSIGNED: Study.rank >= 0,  # with signed studies that have returned
    WorklistFilter.PRIORITY: Study.rank > 0,
    WorklistFilter.EDITING: Study.status == StudyStatus.EDITING,
    WorklistFilter.NO_DRAFT: Study.status.in_(NO_DRAFT),
    WorklistFilter.SIGNED: Study.status == StudyStatus.SIGNED,
}
_PRIORITIES = {2: PriorityLevel.CRITICAL, 1: PriorityLevel.ACUTE}
_STATUS_BY_FILM = {  # the first that a film has decides
    FilmState.DRAFTED: StudyStatus.DRAFTED,
    FilmState.QUEUED: StudyStatus.QUEUED,
    FilmState.FAILED: StudyStatus.FAILED,
}


def refresh_status(study: Study) -> None:
    """Until a reader starts on a study, its status follows its films."""
    if study.status in (StudyStatus.EDITING, StudyStatus.SIGNED):
        return
    states = {film.state for film in study.films}
    statuses = (status for state, status in _STATUS_BY_FILM.items() if state in states)
    study.status = next(statuses, StudyStatus.REFUSED)
    if study.status != StudyStatus.DRAFTED:
        film = next((x for x in study.films if x.state == FilmState.CHILD), study.films[0])
        study.summary = "" if study.status == StudyStatus.QUEUED else film.reason


def describe(study: Study) -> WorklistRow:
    return WorklistRow(
        uid=study.uid,
        status=study.status,
        priority=_PRIORITIES.get(study.rank),
        name=study.name,
        patient_id=study.patient_id,
        accession=study.identity["accession"],
        study_date=study.identity["study_date"],
        taken=when_taken(study.identity),
        returned=ReturnCause(study.returned) if study.returned else None,
        imported_at=study.created_at,
        summary=study.summary,
    )


def _matching(show: WorklistFilter, search: Search) -> Select[Study]:
    return select(Study).where(_FILTERS[show], search.matches)


def _in_order(show: WorklistFilter, search: Search) -> Select[Study]:
    """The best matches first. Then by priority and the longest waiting, or the newest if signed."""
    query = _matching(show, search).order_by(*search.order)
    if show == WorklistFilter.SIGNED:
        return query.order_by(Study.id.desc())
    return query.order_by(Study.rank.desc(), Study.urgency.desc(), Study.id)


def page_of(
    store: Store, show: WorklistFilter = WorklistFilter.UNSIGNED, search: str = "", page: int = 0
) -> WorklistPage:
    wanted = Search(search)
    query = _in_order(show, wanted).limit(PAGE_SIZE)
    count = _matching(show, wanted).with_only_columns(func.count(Study.id))
    with store.reading() as session:
        rows = [] if page else session.scalars(query).all()
        # A search reads every study, so it is not run again to count less than a page.
        total = (session.scalar(count) or 0) if page or len(rows) == PAGE_SIZE else len(rows)
        pages = max(-(-total // PAGE_SIZE), 1)
        if page:
            page = min(page, pages - 1)
            rows = session.scalars(query.offset(page * PAGE_SIZE)).all()
        counts = session.execute(select(Study.status, func.count()).group_by(Study.status))
        return WorklistPage(
            studies=[describe(study) for study in rows],
            total=total,
            page=page,
            pages=pages,
            counts=dict(counts.all()),
            is_partial=bool(rows) and wanted.has_part_of_a_number(rows[0]),
        )


def all_studies(
    store: Store, show: WorklistFilter = WorklistFilter.ALL, search: str = ""
) -> Iterator[WorklistRow]:
    query = _in_order(show, Search(search)).execution_options(yield_per=500)
    with store.reading() as session:
        yield from map(describe, session.scalars(query))


def describe_study(store: Store, uid: str) -> WorklistRow:
    with store.reading() as session:
        return describe(find_study(session, uid))
