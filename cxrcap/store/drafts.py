"""Drafts in and out of the database."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..draft import Reading
from ..errors import NotFoundError
from ..language.checks import DraftCalls
from ..language.editing import body_of
from ..language.labeller import Mention, affirmed_findings
from .database import Store, find_study, stored_film
from .draft_format import DraftContent, as_column, reading_of
from .records import DraftRecord
from .schema import Film, StoredDraft, Study
from .serialisation import adapter, fields_of


class OriginalDraft(NamedTuple):
    draft: DraftRecord
    reading: Reading | None  # only for the model that made it


def draft_row(
    film: Film,
    content: DraftContent,
    model_version: str,
    changes: Sequence[Mention] = (),
    features: bytes | None = None,
) -> StoredDraft:
    return StoredDraft(
        study_id=film.study_id,
        film_id=film.id,
        model_version=model_version,
        changes=[asdict(change) for change in changes],
        content=as_column(content),
        features=features,
    )


def describe_draft(row: StoredDraft) -> DraftRecord:
    """It checks every field, so call it once a request."""
    own = {"id": row.id, "film": row.film.digest, "changes": row.changes}
    return adapter(DraftRecord).validate_python(row.content | own)


def original_rows(session: Session, study: Study) -> list[StoredDraft]:
    """The models' own drafts, oldest first."""
    query = select(StoredDraft).where(StoredDraft.study_id == study.id).order_by(StoredDraft.id)
    return [*session.scalars(query.limit(1)), *session.scalars(query.where(StoredDraft.is_redraft))]


def original_row(session: Session, study: Study, draft_id: int | None = None) -> StoredDraft | None:
    """The model's own draft that this one is, or is a rewrite of. With no id, the latest."""
    originals = original_rows(session, study)
    if draft_id is None or not (row := find_row(session, study, draft_id)):
        return originals[-1] if originals else None
    return next((one for one in originals if one.id in (row.id, row.original_id)), originals[0])


def find_row(session: Session, study: Study, draft_id: int | None) -> StoredDraft | None:
    """That draft of this study, or with no id the latest model's own."""
    if draft_id is None:
        return original_row(session, study)
    row = session.get(StoredDraft, draft_id) if 0 < draft_id < 2**31 else None
    if row is None or row.study_id != study.id:
        raise NotFoundError("This study has no such draft.")
    return row


def find_draft(session: Session, study: Study, draft_id: int | None) -> DraftRecord | None:
    row = find_row(session, study, draft_id)
    return describe_draft(row) if row else None


def load_draft(store: Store, uid: str, draft_id: int | None) -> DraftRecord | None:
    with store.reading() as session:
        return find_draft(session, find_study(session, uid), draft_id)


def load_original(
    store: Store, uid: str, draft_id: int | None, model_version: str
) -> OriginalDraft | None:
    with store.reading() as session:
        if (row := original_row(session, find_study(session, uid), draft_id)) is None:
            return None
        features = row.features if row.model_version == model_version else None
        draft = describe_draft(row)
    return OriginalDraft(draft, reading_of(draft, features) if features else None)


def add_rewrite(
    store: Store,
    uid: str,
    original: DraftRecord,
    content: DraftContent,
    model_version: str,
    changes: Sequence[Mention],
) -> DraftRecord:
    with store.writing() as session:
        study, film = find_study(session, uid), stored_film(session, original.film)
        if film is None or film.study is not study:
            raise NotFoundError("This study has no such film.")
        row = draft_row(film, content, model_version, changes)
        row.original_id = original.id
        session.add(row)
        session.flush()
    own = fields_of(content, DraftContent)
    return DraftRecord(**own, id=row.id, film=original.film, changes=list(changes))


def calls_of(draft: DraftRecord | None) -> DraftCalls:
    if draft is None:
        return DraftCalls()
    changes = {change.finding: change for change in draft.changes}
    own = [call for name, call in draft.mentions.items() if name not in changes]
    written = affirmed_findings(text := body_of(draft.sections))
    return DraftCalls(
        [call for call in own if call.call == "present"],
        list(changes.values()),
        [call.finding for call in own if call.call == "uncertain" and call.finding not in written],
        draft.unchecked,
        text,
    )
