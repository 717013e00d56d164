"""How soon a drafted study should be read."""

from typing import NamedTuple

from ..draft import Draft
from ..language.findings import ACUTE_FINDINGS, CRITICAL_FINDINGS

CRITICAL, ACUTE, ROUTINE = 2, 1, 0


class Priority(NamedTuple):
    """The greater is read first."""

    rank: int
    urgency: float  # the probability of the finding that gave the rank


def priority_of(draft: Draft) -> Priority:
    """Routine studies with everything acute ruled out tie, so they are read as they came."""
    for rank, names in ((CRITICAL, CRITICAL_FINDINGS), (ACUTE, ACUTE_FINDINGS)):
        flagged = [c.probability for c in draft.concepts if c.name in names and c.call != "absent"]
        if flagged:
            return Priority(rank, max(flagged))
    not_ruled_out = set(draft.unchecked) & set(ACUTE_FINDINGS)
    return Priority(
        ROUTINE,
        max((c.probability for c in draft.concepts if c.name in not_ruled_out), default=0.0),
    )
