"""The studies that came last, to tell whether a site's films or reports are changing."""

from sqlalchemy import select

from ..language.findings import ABNORMAL, SCORED
from .database import Store
from .schema import Film, Outcome, StoredDraft, Study
from .statuses import FilmState

RECENT_STUDIES = 200


def refusals(store: Store, since: str = "") -> list[bool]:
    """For each study that no longer waits, whether it got no draft."""
    drafted = select(StoredDraft.id).where(StoredDraft.study_id == Study.id).exists()
    waits = select(Film.study_id).where(Film.state == FilmState.QUEUED)
    query = select(drafted, Study.created_at).where(Study.id.not_in(waits))
    with store.reading() as session:
        rows = session.execute(query.order_by(Study.id.desc()).limit(RECENT_STUDIES))
        return [not has_draft for has_draft, created_at in rows if created_at >= since]


def probabilities(store: Store, model_version: str) -> list[dict[str, float]]:
    """Of `abnormal` and the scored findings, in that model's own drafts of the last studies."""
    last = select(Study.id).order_by(Study.id.desc()).limit(RECENT_STUDIES)
    content = StoredDraft.content
    query = select(content[ABNORMAL], content["concepts"]).where(
        StoredDraft.study_id.in_(last),
        StoredDraft.model_version == model_version,
        StoredDraft.original_id.is_(None),
    )
    with store.reading() as session:
        return [
            {ABNORMAL: abnormal}
            | {one["name"]: one["probability"] for one in concepts if one["name"] in SCORED}
            for abnormal, concepts in session.execute(query)
        ]


def corrections(store: Store, model_version: str) -> list[set[str]]:
    """For each of that model's last signed drafts, the findings that were added or deleted."""
    query = select(Outcome.drafted, Outcome.signed).where(Outcome.model_version == model_version)
    with store.reading() as session:
        rows = session.execute(query.order_by(Outcome.id.desc()).limit(RECENT_STUDIES))
        return [set(drafted) ^ set(signed) for drafted, signed in rows]
