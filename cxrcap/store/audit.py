"""Who did what to which study. It names studies by their random id, so it outlives an erasure."""

from collections.abc import Iterator
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from ..settings import login_name
from .database import Store
from .names import folded
from .records import AuditEvent
from .schema import Event, now
from .serialisation import fields_of

Action = Literal[
    "import",
    "fetch",
    "view",
    "draft",
    "edit",
    "sign",
    "addendum",
    "link",
    "unlink",
    "prior",
    "correct",
    "settle",
    "export",
    "send",
    "erase",
    "login",
    "failed login",
    "logout",
    "account",
    "recommendations",
    "backup",
    "restore",
]
_SAME_VIEW_SECONDS = 10 * 60
_BY_COMMAND = " (command line)"


def at_the_command_line() -> str:
    return login_name() + _BY_COMMAND


def add(session: Session, actor: str, action: Action, study: str = "", detail: str = "") -> None:
    """Call it in the transaction that acts, so that both happen or neither."""
    session.add(Event(actor=actor, action=action, study=study, detail=detail))


def record(store: Store, actor: str, action: Action, study: str = "", detail: str = "") -> None:
    """Call it before anything is handed over, so that nothing is seen off the record."""
    with store.writing() as session:
        add(session, actor, action, study, detail)


def record_view(store: Store, actor: str, action: Literal["fetch", "view"], study: str) -> None:
    """Once in a while, since an open page asks for its study every few seconds."""
    is_recent = Event.created_at > now(-_SAME_VIEW_SECONDS)
    same = (Event.study == study, Event.actor == actor, Event.action.in_([action, "view"]))
    with store.reading() as session:
        if session.scalar(select(Event.id).where(*same, is_recent).limit(1)):
            return
    record(store, actor, action, study)


def events(
    store: Store, study: str = "", actor: str = "", since: str = "", newest: int | None = None
) -> Iterator[AuditEvent]:
    """Oldest first, unless only the `newest` few are wanted. `study` is an id or its start."""
    query = select(*fields_of(Event, AuditEvent).values()).where(Event.created_at >= since)
    if study:  # as a range, which the index can answer
        query = query.where(Event.study.between(study.lower(), study.lower().ljust(32, "f")))
    with store.reading() as session:
        if actor:
            wanted = (folded(actor), folded(actor + _BY_COMMAND))
            actors = session.scalars(select(Event.actor).distinct())
            query = query.where(Event.actor.in_([x for x in actors if folded(x) in wanted]))
        query = query.order_by(Event.id.desc() if newest else Event.id).limit(newest)
        for row in session.execute(query.execution_options(yield_per=500)):
            yield AuditEvent(*row)
