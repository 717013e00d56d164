"""The site's list of recommendations. They are offered, and only a reader writes one in."""

from collections.abc import Mapping, Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..errors import CxrcapError
from ..language.claims import claims_in
from ..language.findings import SCORED
from . import audit
from .database import Store
from .macros import FIELD
from .schema import Recommendation

MAX_A_FINDING, MAX_LENGTH = 5, 300
# They name no finding, so that writing one in states nothing new.
DEFAULTS = {
    "nodule_or_mass": [
        "Chest CT is recommended for further evaluation.",
        "Comparison with earlier imaging is recommended.",
    ],
    "opacity": ["A follow-up radiograph in [6 to 8] weeks is recommended."],
    "pneumothorax": ["Urgent clinical review is recommended."],
}


def recommendations_of(store: Store) -> dict[str, list[str]]:
    with store.reading() as session:
        return recommendations_in(session)


def recommendations_in(session: Session) -> dict[str, list[str]]:
    """For each scored finding, the most pressing first."""
    own = {row.finding: row.text.splitlines() for row in session.scalars(select(Recommendation))}
    return {name: own.get(name, DEFAULTS.get(name, [])) for name in SCORED}


def set_recommendations(store: Store, finding: str, text: str, by: str) -> None:
    """`text` has one a line. With none, nothing is offered for this finding."""
    lines = list(dict.fromkeys(line.strip() for line in text.splitlines() if line.strip()))
    if finding not in SCORED:
        raise CxrcapError(f"Recommendations are for these findings: {', '.join(SCORED)}.")
    if len(lines) > MAX_A_FINDING or any(len(line) > MAX_LENGTH for line in lines):
        raise CxrcapError(
            f"A finding has up to {MAX_A_FINDING} recommendations of {MAX_LENGTH} characters each."
        )
    with store.writing() as session:
        session.execute(delete(Recommendation).where(Recommendation.finding == finding))
        session.add(Recommendation(finding=finding, text="\n".join(lines)))
        audit.add(session, by, "recommendations", detail=finding)


def offered_for(text: str, listed: Mapping[str, Sequence[str]]) -> list[str]:
    """Those for the findings that the report states, less those that it already makes."""
    stated = claims_in(text).findings
    fitting = (one for name, some in listed.items() if name in stated for one in some)
    return [one for one in dict.fromkeys(fitting) if not is_made(one, text)]


def is_made(recommendation: str, text: str) -> bool:
    """However its fields were filled in."""
    return all(part in text for part in FIELD.split(recommendation))
