"""A report's life: edits, one signature, then addenda. Nothing is ever overwritten."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta, timezone
from itertools import chain

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ..errors import ConflictError, CxrcapError
from ..language.checks import (
    MAX_SECTION_LENGTH,
    SECTIONS,
    Check,
    DraftCalls,
    check_report,
    critical_findings,
)
from ..language.editing import body_of
from ..settings import Settings
from . import audit
from .after_signing import mark_as_seen_by_addendum
from .database import Store, find_study
from .dates import real_date
from .details import correction_notice
from .drafts import calls_of, describe_draft, find_draft, original_row, original_rows
from .integrity import require_whole_films
from .macros import field_checks, macros_in
from .measurements import Measurement, ratio_checks, verified
from .outbox import queue_on_signing
from .outcomes import outcome_of
from .priors import priors_of
from .recommendations import offered_for, recommendations_in
from .records import Communication, DraftRecord, DraftText, History, RevisionRecord
from .schema import SIGNED_RANK, Revision, Study
from .serialisation import adapter, as_json, fields_of
from .statuses import FilmState, RevisionKind, StudyStatus
from .technique import is_default_for_one_view

_CLOCK_TOLERANCE = timedelta(minutes=5)


@dataclass(frozen=True)
class Edit:
    base: int  # the number of the revision that the reader last saw; 0 for none
    sections: dict[str, str]
    draft_id: int | None = None  # the draft that stood beside the text
    key: str = ""  # the same each time that one request is sent, so that it is carried out once
    # Text that the reader gave up for someone else's. It goes into the history just before this.
    given_up: dict[str, str] | None = None
    measurements: list[Measurement] = field(default_factory=list)  # those on the reader's screen


@dataclass(frozen=True)
class Review:
    checks: list[Check]
    critical: list[str]
    suggestions: list[str] = field(default_factory=list)
    open_items: list[str] = field(default_factory=list)
    recommendations: list[str] = field(default_factory=list)


def describe_revision(revision: Revision) -> RevisionRecord:
    told = Communication(**revision.communication) if revision.communication else None
    columns = fields_of(revision, RevisionRecord)
    columns["communication"] = told
    columns["measurements"] = list(map(adapter(Measurement).validate_python, revision.measurements))
    return RevisionRecord(**columns)


def current_revisions(session: Session, study: Study) -> list[Revision]:
    """The latest text of the report, then its addenda."""
    own = select(Revision).where(Revision.study_id == study.id)
    latest = (
        own.where(Revision.kind != RevisionKind.ADDENDUM).order_by(Revision.number.desc()).limit(1)
    )
    addenda = own.where(Revision.kind == RevisionKind.ADDENDUM).order_by(Revision.number)
    return [*session.scalars(latest), *session.scalars(addenda)]


def history(store: Store, uid: str) -> History:
    with store.reading() as session:
        study = find_study(session, uid)
        query = select(Revision).where(Revision.study_id == study.id).order_by(Revision.number)
        revisions = [describe_revision(revision) for revision in session.scalars(query)]
        drafts = [(describe_draft(row), row.created_at) for row in original_rows(session, study)]
    texts = [DraftText(one.findings, one.impression, one.model, at) for one, at in drafts]
    return History(texts[0] if texts else None, texts[1:], revisions)


def review(store: Store, uid: str, edit: Edit, reader: str = "") -> Review:
    """What signing this text would ask of the reader, and what it has yet to speak of."""
    check_sections(edit.sections)
    with store.reading() as session:
        study = find_study(session, uid)
        draft, macros = find_draft(session, study, edit.draft_id), macros_in(session, reader)
        calls = calls_of(draft)
        checks = _checks(session, study, edit, draft, calls, macros)
        listed = recommendations_in(session)
    body = body_of(edit.sections)
    still_open = calls.still_open(edit.sections, macros)
    return Review(checks, critical_findings(body), *still_open, offered_for(body, listed))


def save(store: Store, uid: str, edit: Edit, author: str) -> int:
    """Returns the new revision's number. Raises `ConflictError` if `edit.base` is out of date."""
    with store.writing() as session:
        study = find_study(session, uid)
        if done := _already_done(session, study, RevisionKind.EDIT, edit.key, edit.sections):
            return done.number
        if edit.given_up is not None:
            session.add(
                new_revision(
                    session, study, RevisionKind.EDIT, Edit(edit.base, edit.given_up), author
                )
            )
            edit = replace(edit, base=edit.base + 1)
        revision = new_revision(session, study, RevisionKind.EDIT, edit, author)
        session.add(revision)
        study.status = StudyStatus.EDITING
        audit.add(session, author, "edit", uid, f"revision {revision.number}")
        return revision.number


def sign(
    store: Store,
    uid: str,
    edit: Edit,
    author: str,
    confirmed: Collection[str] = (),
    communication: Communication | None = None,
    settings: Settings | None = None,
    not_critical: Collection[str] = (),
) -> None:
    """`confirmed` holds the message of every check that the reader was shown.

    Each critical finding in the text needs `communication`, or a place in `not_critical`.
    The report joins the outbox if `settings` names a PACS for it.
    """
    with store.writing() as session:
        study = find_study(session, uid)
        if done := _already_done(session, study, RevisionKind.SIGNATURE, edit.key, edit.sections):
            if not _reads_the_same(done, edit):
                raise ConflictError("This report was already signed, with other measurements.")
            return
        revision = new_revision(session, study, RevisionKind.SIGNATURE, edit, author)
        if not _reads_the_same(revision, edit):
            raise CxrcapError("Not signed. A measurement does not fit its lines. Draw it again.")
        require_whole_films(store, study)
        macros = macros_in(session, author)
        draft = find_draft(session, study, edit.draft_id)
        checks = _checks(session, study, edit, draft, calls_of(draft), macros)
        for check in checks:
            if check.level == "block" or check.message not in confirmed:
                raise CxrcapError(f"Not signed. {check.message}")
        revision.confirmed = [check.message for check in checks]
        _answer_critical(revision, study, body_of(edit.sections), communication, not_critical)
        session.add(revision)
        study.status, study.rank, study.urgency = StudyStatus.SIGNED, SIGNED_RANK, 0
        study.summary = edit.sections["impression"]
        if original := original_row(session, study, edit.draft_id):
            session.add(outcome_of(original, edit.sections, macros))
        audit.add(session, author, "sign", uid, f"revision {revision.number}")
        queue_on_signing(session, study, settings)


def add_addendum(
    store: Store,
    uid: str,
    base: int,
    text: str,
    author: str,
    communication: Communication | None = None,
    settings: Settings | None = None,
    not_critical: Collection[str] = (),
    key: str = "",
) -> None:
    sections = {"addendum": text}
    check_sections(sections, ["addendum"])
    if not text.strip():
        raise CxrcapError("The addendum is empty.")
    with store.writing() as session:
        study = find_study(session, uid)
        if study.status != StudyStatus.SIGNED:
            raise CxrcapError("This report is not signed yet; edit the report itself.")
        if _already_done(session, study, RevisionKind.ADDENDUM, key, sections):
            return
        revision = Revision(
            study_id=study.id,
            number=_next_number(session, study, base),
            kind=RevisionKind.ADDENDUM,
            author=author,
            sections=sections,
            request_key=key,
        )
        _answer_critical(revision, study, text, communication, not_critical)
        session.add(revision)
        audit.add(session, author, "addendum", uid, f"revision {base + 1}")
        mark_as_seen_by_addendum(session, study, author)
        queue_on_signing(session, study, settings)


def _reads_the_same(revision: Revision, edit: Edit) -> bool:
    """Whether its measurements say what those on the reader's screen did."""
    kept = describe_revision(revision).measurements
    shown = [(one.value, one.unit, one.magnified) for one in edit.measurements]
    return [(one.value, one.unit, one.magnified) for one in kept] == shown


def _already_done(
    session: Session, study: Study, kind: RevisionKind, key: str, sections: Mapping[str, str]
) -> Revision | None:
    query = select(Revision).where(Revision.study_id == study.id, Revision.request_key == key)
    done = session.scalar(query) if key else None
    if done and (done.kind, done.sections) != (kind, sections):
        raise ConflictError("This request was already carried out, with other text.")
    return done


def new_revision(
    session: Session, study: Study, kind: RevisionKind, edit: Edit, author: str
) -> Revision:
    check_sections(edit.sections)
    if study.status == StudyStatus.SIGNED:
        raise ConflictError("This report is signed. A change to it must be an addendum.")
    draft = find_draft(session, study, edit.draft_id)
    displays = {film.digest: film.display for film in study.films}
    measurements = verified(edit.measurements, displays, draft.ratio if draft else None)
    return Revision(
        study_id=study.id,
        number=_next_number(session, study, edit.base),
        kind=kind,
        author=author,
        draft_id=draft.id if draft else None,
        sections=edit.sections,
        request_key=edit.key,
        measurements=list(map(as_json, measurements)),
    )


def _next_number(session: Session, study: Study, base: int) -> int:
    latest = session.scalar(select(func.max(Revision.number)).where(Revision.study_id == study.id))
    if (latest or 0) != base:
        raise ConflictError("This report was changed elsewhere while you had it open.")
    return base + 1


def check_sections(sections: Mapping[str, str], names: Collection[str] = SECTIONS) -> None:
    if sections.keys() != set(names):
        raise CxrcapError(f"A report has exactly these sections: {', '.join(names)}.")
    for name, text in sections.items():
        if len(text) > MAX_SECTION_LENGTH:
            raise CxrcapError(f"{name.title()} is longer than {MAX_SECTION_LENGTH:,} characters.")


def _checks(
    session: Session,
    study: Study,
    edit: Edit,
    draft: DraftRecord | None,
    calls: DraftCalls,
    macros: Mapping[str, str],
) -> list[Check]:
    states = {film.state for film in study.films}
    priors = priors_of(session, study)
    has_prior = priors.prior is not None
    checks = check_report(edit.sections, calls, has_prior, macros)
    checks += ratio_checks(body_of(edit.sections), edit.measurements)
    recommendations = chain.from_iterable(recommendations_in(session).values())
    checks += field_checks("\n".join(edit.sections.values()), [*macros.values(), *recommendations])
    warnings = [warning.wording for warning in draft.warnings] if draft else []
    if draft and FilmState.SPARE in states:
        warnings.insert(0, "This study has more frontal films; the draft covers one.")
    if FilmState.LATERAL in states and is_default_for_one_view(edit.sections["technique"]):
        warnings.append("Technique names one view, but this study also has a lateral film.")
    if FilmState.QUEUED in states and len(study.films) > 1:
        warnings.append("A film of this study has just arrived, and the model has yet to read it.")
    if priors.possible:
        warnings.append("Another study may be this patient's prior. See Patient, under the film.")
    if study.corrections:
        warnings.append(correction_notice(study))
    return checks + [Check("warning", warning) for warning in warnings]


def _answer_critical(
    revision: Revision,
    study: Study,
    text: str,
    told: Communication | None,
    not_critical: Collection[str],
) -> None:
    """Records who was told of the text's critical findings, or that they are not critical."""
    critical = critical_findings(text)
    revision.not_critical = [] if told else [name for name in critical if name in not_critical]
    is_answered = (
        all(map(str.strip, asdict(told).values())) if told else revision.not_critical == critical
    )
    if not is_answered:
        finding = f" ({', '.join(critical)})" if critical else ""
        raise CxrcapError(
            f"For a critical finding{finding}, record who was told, when and how, "
            "or answer that it is not critical."
        )
    revision.communication = asdict(told) | {"when": _time_told(told.when, study)} if told else {}


def _time_told(when: str, study: Study) -> str:
    try:
        told = datetime.fromisoformat(when.strip().replace("Z", "+00:00"))
        told = told.replace(tzinfo=told.tzinfo or timezone.utc).astimezone(timezone.utc)
    except (ValueError, OverflowError):
        raise CxrcapError("The time when they were told is not a date and time.") from None
    if told > datetime.now(timezone.utc) + _CLOCK_TOLERANCE:
        raise CxrcapError("The time when they were told is in the future. Correct it.")
    # A day's grace, since the study's date is in the hospital's own time zone.
    taken = real_date(study.identity["study_date"])
    if taken and (told + timedelta(days=1)).date() < taken <= datetime.now().date():
        raise CxrcapError("The time when they were told is before the film was taken. Correct it.")
    return f"{told:%Y-%m-%d %H:%M} UTC"
