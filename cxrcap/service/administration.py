"""What only an admin may do."""

from collections.abc import Iterable, Iterator

from ..store import audit, erasure, recommendations
from ..store.records import AuditEvent
from .context import Context


def erase(context: Context, uids: Iterable[str]) -> None:
    context.require_admin()
    erasure.erase(context.store, uids, context.user.name)


def audit_log(
    context: Context, study: str = "", actor: str = "", since: str = "", newest: int | None = None
) -> Iterator[AuditEvent]:
    context.require_admin()
    return audit.events(context.store, study, actor, since, newest)


def set_recommendations(context: Context, finding: str, text: str) -> dict[str, list[str]]:
    """Returns the site's whole list."""
    context.require_admin()
    recommendations.set_recommendations(context.store, finding, text, context.user.name)
    return recommendations.recommendations_of(context.store)
