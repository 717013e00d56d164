"""Drafts in and out of the database."""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from io import BytesIO
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from ..draft import Draft, HeatMap
from ..errors import NotFoundError
from ..language.checks import DraftCalls
from ..language.concepts import Detail
from ..language.editing import body_of
from ..language.findings import DETAILS, SCORED
from ..language.labeller import Mention, affirmed_findings
from .schema import Film, StoredDraft, Study


def _packed(heat_map: HeatMap) -> str:
    """A square grid of bytes, row by row, in base64."""
    return base64.b64encode(np.rint(heat_map * 255).astype(np.uint8).tobytes()).decode()


def unpacked(packed: str) -> HeatMap:
    cells = np.frombuffer(base64.b64decode(packed), np.uint8)
    return np.divide(cells.reshape(math.isqrt(len(cells)), -1), 255, dtype=np.float32)


def to_row(draft: Draft, film: Film, changes: Sequence[Mention] | None = None) -> StoredDraft:
    content = draft.to_json()
    for record, concept in zip(content["concepts"], draft.concepts, strict=True):
        if not isinstance(concept.key, Detail):
            record["map"] = _packed(concept.heat_map)
    content["words"] = [
        asdict(word) | {"attention": _packed(word.attention)} for word in draft.words
    ]
    content["quarter_turns"] = draft.reading.quarter_turns
    content["frame"] = draft.reading.frame
    content["embedding"] = draft.embedding.tolist()
    features = BytesIO()
    np.save(features, draft.reading.features)
    return StoredDraft(
        study_id=film.study_id,
        film_id=film.id,
        model_version=draft.model_version,
        changes=[asdict(change) for change in changes or []],
        content=content,
        features=features.getvalue() if changes is None else None,
    )


def original_draft(session: Session, study: Study) -> StoredDraft | None:
    query = select(StoredDraft).where(StoredDraft.study_id == study.id).order_by(StoredDraft.id)
    return session.scalar(query.limit(1))


def find_draft(session: Session, study: Study, draft_id: int | None) -> StoredDraft | None:
    """That draft of this study, or with no id the model's own."""
    if draft_id is None:
        return original_draft(session, study)
    draft = session.get(StoredDraft, draft_id) if 0 < draft_id < 2**31 else None
    if draft is None or draft.study_id != study.id:
        raise NotFoundError("This study has no such draft.")
    return draft


def describe_draft(draft: StoredDraft) -> dict[str, Any]:
    return draft.content | {"id": draft.id, "film": draft.film.digest, "changes": draft.changes}


def stored_mentions(content: Mapping[str, Any]) -> dict[str, Mention]:
    return {
        one["name"]: Mention(one["name"], one["call"], **{k: one[k] for k in DETAILS if k in one})
        for one in content["concepts"]
        if one["name"] in SCORED
    }


def calls_of(draft: StoredDraft | None) -> DraftCalls:
    if draft is None:
        return DraftCalls()
    changes = {change["finding"]: Mention(**change) for change in draft.changes}
    own = [call for name, call in stored_mentions(draft.content).items() if name not in changes]
    written = affirmed_findings(text := body_of(draft.content))
    return DraftCalls(
        [call for call in own if call.call == "present"],
        list(changes.values()),
        [call.finding for call in own if call.call == "uncertain" and call.finding not in written],
        draft.content["unchecked"],
        text,
    )
