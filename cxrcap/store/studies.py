"""One study, whole, as the page and the exports need it."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from ..errors import CxrcapError, NotFoundError
from ..imaging.radiograph import Identity
from ..language.editing import DRAFTED
from .database import Store, find_study
from .displays import refresh_displays
from .drafts import calls_of, find_draft
from .identity_line import identity_line
from .macros import macros_in
from .outbox import deliveries_of
from .outcomes import agreed_findings
from .patients import related_studies
from .priors import priors_among
from .records import Correction, DraftRecord, FilmRecord, StudyRecord
from .reports import current_revisions, describe_revision
from .schema import Film, Study
from .serialisation import adapter, fields_of
from .statuses import FilmState
from .technique import default_technique
from .worklist import describe

_FILM_ORDER = (
    *(FilmState.DRAFTED, FilmState.SPARE, FilmState.CHILD, FilmState.QUEUED),
    *(FilmState.LATERAL, FilmState.FAILED, FilmState.REFUSED),
)


def open_study(store: Store, uid: str, draft_id: int | None = None) -> StudyRecord:
    """With the draft that stood beside the latest text, unless `draft_id` names another."""
    refresh_displays(store, Study.uid == uid)
    with store.reading() as session:
        study = find_study(session, uid)
        revisions = [describe_revision(one) for one in current_revisions(session, study)]
        draft = find_draft(
            session, study, draft_id or (revisions[0].draft_id if revisions else None)
        )
        related = related_studies(session, study)
        priors = priors_among(study, related)
        films = sorted(study.films, key=lambda film: _FILM_ORDER.index(film.state))
        comparison = "" if priors.prior or priors.possible else "None."
        defaults = {"technique": default_technique(study), "comparison": comparison}
        drafted = draft.sections if draft else dict.fromkeys(DRAFTED, "")
        sections = revisions[0].sections if revisions else {"indication": "", **defaults, **drafted}
        by_model = [draft.ratio] if draft and draft.ratio else []
        macros = macros_in(session, revisions[0].author if revisions else "")
        suggestions, open_items = calls_of(draft).still_open(sections, macros)
        return StudyRecord(
            **fields_of(describe(study)),
            identity=(identity := Identity(**study.identity)),
            identity_line=identity_line(identity),
            is_issuer_known="issuer" in study.identity,
            corrections=[
                Correction(one["at"], Identity(**one["former"]), one["changed"])
                for one in study.corrections
            ],
            films=[_describe_film(film) for film in films],
            draft=draft,
            sections=sections,
            measurements=revisions[0].measurements if revisions else by_model,
            defaults=defaults,
            suggestions=suggestions,
            open_items=open_items,
            revisions=revisions,
            revision=revisions[-1].number if revisions else 0,
            prior=describe(priors.prior) if priors.prior else None,
            possible_prior=describe(priors.possible) if priors.possible else None,
            lateral_study=describe(priors.lateral) if priors.lateral else None,
            other_studies=dict(Counter(one.verdict for one in related)),
            agreed_findings=agreed_findings(session, study),
            deliveries=deliveries_of(session, study),
        )


def load_draft_beside(store: Store, uid: str, draft_id: int | None = None) -> DraftRecord | None:
    """The draft that `open_study` would give, in far less time."""
    with store.reading() as session:
        study = find_study(session, uid)
        revisions = [] if draft_id else current_revisions(session, study)
        return find_draft(session, study, revisions[0].draft_id if revisions else draft_id)


def _describe_film(film: Film) -> FilmRecord:
    names = ("digest", "file_name", "state", "reason", "is_late")
    columns = {name: getattr(film, name) for name in names} | {"added_at": film.created_at}
    return adapter(FilmRecord).validate_python(film.display | columns)


def as_of(study: StudyRecord, revision: int) -> StudyRecord:
    """A signed study as it stood when that signature or addendum was made."""
    revisions = [one for one in study.revisions if one.number <= revision]
    if not study.is_signed or not revisions or revisions[-1].number != revision:
        raise NotFoundError(f"This report has no signature or addendum numbered {revision}.")
    return replace(study, revisions=revisions, revision=revision)


def full_id(store: Store, start: str) -> str:
    """The id of the one study whose id starts so, as `list` prints it."""
    query = select(Study.uid).where(Study.uid.startswith(start.lower(), autoescape=True))
    with store.reading() as session:
        uids = session.scalars(query.limit(2)).all() if start else []
    if len(uids) > 1:
        raise CxrcapError(
            f"Several studies have an id that starts with {start!r}. Give more of it."
        )
    if not uids:
        raise NotFoundError(f"No study has an id that starts with {start!r}.")
    return uids[0]


def erased_among(store: Store, uids: Collection[str]) -> set[str]:
    with store.reading() as session:
        return set(uids) - set(session.scalars(select(Study.uid).where(Study.uid.in_(uids))))


def study_of_film(store: Store, digest: str) -> str:
    with store.reading() as session:
        if uid := session.scalar(select(Study.uid).join(Film).where(Film.digest == digest)):
            return uid
    raise NotFoundError("There is no such film in this store.")
