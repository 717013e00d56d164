"""A draft that a reader asks for: of a child's film, or by a later model than made the first."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from ..draft import Draft, FilmWarning
from ..errors import ConflictError, CxrcapError
from ..language.editing import DRAFTED
from ..language.labeller import Mention
from . import audit
from .database import Store, find_study
from .draft_format import content_of, features_of
from .drafts import describe_draft, draft_row, find_draft
from .measurements import ratio_among
from .records import DraftRecord
from .reports import Edit, current_revisions, describe_revision, new_revision
from .schema import Film, Study
from .statuses import FilmState, RevisionKind, StudyStatus
from .worklist import refresh_status


@dataclass(frozen=True)
class Redraftable:
    """How a study stood when a draft was asked for."""

    film: str  # the digest of the one to draft
    revision: int
    draft_id: int | None = None
    model: str = ""  # that made the draft
    changes: Sequence[Mention] = ()  # the reader's calls
    is_child: bool = False  # and was drafted as one


def redraftable(store: Store, uid: str) -> Redraftable:
    with store.reading() as session:
        return _redraftable(session, find_study(session, uid))[0]


def _redraftable(session: Session, study: Study) -> tuple[Redraftable, DraftRecord | None]:
    if study.status == StudyStatus.SIGNED:
        raise ConflictError("This report is signed, so its draft stays as it is.")
    revisions = current_revisions(session, study)
    number = revisions[0].number if revisions else 0
    if draft := find_draft(session, study, revisions[0].draft_id if revisions else None):
        is_child = FilmWarning.CHILD in draft.warnings
        return Redraftable(
            draft.film, number, draft.id, draft.model, draft.changes, is_child
        ), draft
    if any(film.state == FilmState.QUEUED for film in study.films):
        raise ConflictError("The model has yet to read a film of this study. Wait for that.")
    # An earlier model may have refused what this one takes.
    for state in (FilmState.CHILD, FilmState.FAILED, FilmState.REFUSED):
        if film := next((film for film in study.films if film.state == state), None):
            return Redraftable(film.digest, number), None
    raise CxrcapError(f"This study has no frontal film to draft. {study.films[0].reason}")


def record(
    store: Store,
    uid: str,
    asked: Redraftable,
    own: Draft,
    rewritten: Draft | None,
    priority: tuple[int, float],
    by: str,
) -> None:
    """`own` has the model's calls, and `rewritten` the reader's, if they made any."""
    with store.writing() as session:
        study = find_study(session, uid)
        standing, earlier = _redraftable(session, study)
        if standing != asked:
            raise ConflictError("This study changed while it was being drafted. Ask again.")
        film = next(film for film in study.films if film.digest == asked.film)
        row = draft_row(film, content_of(own), own.model_version, (), features_of(own.reading))
        row.is_redraft = earlier is not None
        session.add(row)
        session.flush()
        if rewritten:
            original_id = row.id
            row = draft_row(film, content_of(rewritten), own.model_version, asked.changes)
            row.original_id = original_id
            session.add(row)
            session.flush()
        _update_study(study, film, own.impression, priority)
        _carry_report(session, study, earlier, describe_draft(row), by)
        whose = ", a child's film" if FilmWarning.CHILD in own.reading.warnings else ""
        audit.add(session, by, "draft", uid, f"model {own.model_version}{whose}")


def _update_study(study: Study, film: Film, summary: str, priority: tuple[int, float]) -> None:
    # The rank may be that of a further frontal, which was not read again.
    if any(other.state == FilmState.SPARE for other in study.films):
        priority = max(priority, (study.rank, study.urgency))
    study.rank, study.urgency = priority
    study.summary, film.state, film.reason = summary, FilmState.DRAFTED, ""
    for other in study.films:
        if other.state == FilmState.CHILD:
            other.state, other.reason = FilmState.SPARE, ""
    refresh_status(study)


def _carry_report(
    session: Session, study: Study, earlier: DraftRecord | None, draft: DraftRecord, by: str
) -> None:
    """Puts the new draft beside the report. It replaces only text that the reader left alone."""
    if not (revisions := current_revisions(session, study)):
        return
    latest = describe_revision(revisions[0])
    sections = dict(latest.sections)
    if all(sections[x].strip() == (earlier.sections[x] if earlier else "") for x in DRAFTED):
        sections |= draft.sections
    measurements = [one for one in latest.measurements if one.source == "reader"]
    was_removed = earlier and earlier.ratio and not ratio_among(latest.measurements)
    if draft.ratio and not was_removed and not ratio_among(measurements):
        measurements.insert(0, draft.ratio)
    edit = Edit(latest.number, sections, draft.id, measurements=measurements)
    session.add(new_revision(session, study, RevisionKind.EDIT, edit, by))
