"""Signed reports on their way to the PACS. The queue is a table, so it survives a restart."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from ..errors import CxrcapError
from ..settings import Settings
from . import audit
from .database import Store, find_study
from .outcomes import agreed_findings
from .records import DeliveryRecord, UnsentCounts, UnsentDelivery
from .schema import Delivery, Revision, Study, now
from .serialisation import fields_of
from .statuses import DeliveryState, RevisionKind, StudyStatus

LONGEST_PAUSE_SECONDS = 60
_LISTED = 200


class PendingDelivery(NamedTuple):
    id: int
    study: str
    revision: int
    kind: str
    corrections: int = 0  # how many its study's details had had when it was taken


def queue_on_signing(session: Session, study: Study, settings: Settings | None) -> None:
    """Call it in the transaction that signs, so that no crash can come between the two.

    Also in the one that first receives a study, which may have been uploaded and signed before.
    """
    # An addendum follows a report that was sent, whatever the settings are by now.
    kinds = set(session.scalars(select(Delivery.kind).join(Revision).where(_of(study))))
    wanted = ("all", "received") if study.received else ("all",)
    if settings and settings.pacs and settings.auto_send in wanted and study.identity["study_uid"]:
        kinds |= set(settings.pacs_gets)
    _queue(session, study, kinds)


def queue_study(store: Store, uid: str, settings: Settings, by: str) -> None:
    """Sends the report and its addenda now, and again if they went before."""
    settings.required_pacs()
    with store.writing() as session:
        study = find_study(session, uid)
        if study.status != StudyStatus.SIGNED:
            raise CxrcapError("Only a signed report can go to the PACS.")
        if not study.identity["study_uid"]:
            raise CxrcapError("This film came with no DICOM study to file its report under.")
        _queue(session, study, settings.pacs_gets)
        queue_again(session, study)
        audit.add(session, by, "export", uid, "to the PACS")


def queue_again(session: Session, study: Study) -> None:
    """All of this study that has ever been in the outbox."""
    _make_due(session, Delivery.revision_id.in_(select(Revision.id).where(_of(study))))


def _of(study: Study) -> ColumnElement[bool]:
    return Revision.study_id == study.id


def _queue(session: Session, study: Study, kinds: Collection[str]) -> None:
    query = select(Delivery.revision_id, Delivery.kind).join(Revision).where(_of(study))
    queued = {tuple(row) for row in session.execute(query)}
    signed = (
        select(Revision)
        .where(_of(study), Revision.kind != RevisionKind.EDIT)
        .order_by(Revision.number)
    )
    for revision in session.scalars(signed).all():
        for kind in sorted(kinds, reverse=True):  # the SR first
            is_empty = kind == "overlay" and not (
                revision.kind == RevisionKind.SIGNATURE and agreed_findings(session, study)
            )
            if not is_empty and (revision.id, kind) not in queued:
                session.add(Delivery(revision_id=revision.id, kind=kind))


def _make_due(session: Session, which: ColumnElement[bool]) -> None:
    session.execute(
        update(Delivery).where(which).values(state=DeliveryState.WAITING, due_at="", problem="")
    )


def retry_unsent(store: Store) -> None:
    with store.writing() as session:
        _make_due(session, Delivery.state != DeliveryState.SENT)


def take_due(store: Store) -> list[PendingDelivery]:
    """Everything that waits, once any of it is due: so an addendum never overtakes its report."""
    waits = Delivery.state == DeliveryState.WAITING
    first_due = select(Delivery.id).where(waits, Delivery.due_at <= now()).limit(1)
    columns = (Delivery.id, Study.uid, Revision.number, Delivery.kind, Study.corrections)
    query = select(*columns).select_from(Delivery).join(Revision).join(Study).where(waits)
    with store.reading() as session:  # an idle sender takes no lock
        if not session.scalar(first_due):
            return []
    with store.writing() as session:
        if not session.scalar(first_due):
            return []
        # Other processes leave these alone for a while.
        session.execute(update(Delivery).where(waits).values(due_at=now(LONGEST_PAUSE_SECONDS)))
        rows = session.execute(query.order_by(Delivery.id))
        return [PendingDelivery(*row[:-1], corrections=len(row.corrections)) for row in rows]


def record(
    store: Store,
    pending: Sequence[PendingDelivery],
    destination: str,
    state: DeliveryState,
    problem: str = "",
) -> None:
    with store.writing() as session:
        for item in pending:
            if state == DeliveryState.SENT:
                sent = f"{item.kind} of revision {item.revision} to {destination}"
                audit.add(session, "cxrcap", "send", item.study, sent)
            own = select(Delivery).join(Revision).join(Study).where(Study.uid == item.study)
            delivery = session.scalar(own.where(Delivery.id == item.id))
            if (
                delivery is None or delivery.state == DeliveryState.SENT
            ):  # erased or sent, meanwhile
                continue
            if len(find_study(session, item.study).corrections) != item.corrections:
                continue  # it may have gone under the former details, so it still waits
            delivery.attempts += 1
            delivery.state, delivery.problem, delivery.destination = state, problem, destination
            delivery.tried_at = now()
            if state == DeliveryState.SENT:
                delivery.stored_at = delivery.tried_at
            delivery.due_at = now(min(2 ** min(delivery.attempts, 10), LONGEST_PAUSE_SECONDS))


def _describe(delivery: Delivery, revision: Revision) -> DeliveryRecord:
    names = ("kind", "state", "problem", "attempts", "destination", "tried_at", "stored_at")
    return DeliveryRecord(
        **{name: getattr(delivery, name) for name in names},
        revision=revision.number,
        is_addendum=revision.kind == RevisionKind.ADDENDUM,
    )


def deliveries_of(session: Session, study: Study) -> list[DeliveryRecord]:
    query = select(Delivery, Revision).join(Revision).where(_of(study)).order_by(Delivery.id)
    return [_describe(*row) for row in session.execute(query)]


def is_undelivered(session: Session, study: Study) -> bool:
    """Whether the outbox holds something of this study that the PACS has never had."""
    return any(not delivery.stored_at for delivery in deliveries_of(session, study))


def has_undelivered(store: Store, uid: str) -> bool:
    with store.reading() as session:
        return is_undelivered(session, find_study(session, uid))


def unsent(store: Store) -> list[UnsentDelivery]:
    """The oldest deliveries that are waiting or have failed."""
    query = select(Delivery, Revision, Study).select_from(Delivery).join(Revision).join(Study)
    query = query.where(Delivery.state != DeliveryState.SENT).order_by(Delivery.id).limit(_LISTED)
    with store.reading() as session:
        return [
            UnsentDelivery(
                **fields_of(_describe(delivery, revision)), study=study.uid, name=study.name
            )
            for delivery, revision, study in session.execute(query)
        ]


def count_unsent(store: Store) -> UnsentCounts:
    waits = Delivery.state == DeliveryState.WAITING
    tests = (waits, waits & (Delivery.problem != ""), Delivery.state == DeliveryState.FAILED)
    with store.reading() as session:
        count = select(func.count(Delivery.id))
        return UnsentCounts(*(session.scalar(count.where(test)) or 0 for test in tests))
