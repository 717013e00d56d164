"""What only an admin may do with studies."""

from collections.abc import Iterable, Iterator

from ..store import audit, erasure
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
