"""Saving and signing, in the caller's name. The store commits each with its audit event."""

from collections.abc import Collection

from ..language.checks import critical_findings
from ..store import macros, outbox, reports
from ..store.records import Communication, DeliveryRecord
from ..store.reports import Edit, Review
from .context import Context
from .viewing import open_study


def review(context: Context, uid: str, edit: Edit) -> Review:
    return reports.review(context.store, uid, edit, context.user.name)


def save(context: Context, uid: str, edit: Edit) -> int:
    """Returns the new revision's number."""
    return reports.save(context.store, uid, edit, context.user.name)


def sign(
    context: Context,
    uid: str,
    edit: Edit,
    confirmed: Collection[str] = (),
    communication: Communication | None = None,
    not_critical: Collection[str] = (),
) -> None:
    """The report also joins the outbox, if the settings send it to a PACS."""
    store, author, settings = context.store, context.user.name, context.settings
    reports.sign(store, uid, edit, author, confirmed, communication, settings, not_critical)


def review_addendum(context: Context, text: str) -> Review:
    return Review(macros.field_checks(text, own_macros(context).values()), critical_findings(text))


def add_addendum(
    context: Context,
    uid: str,
    base: int,
    text: str,
    communication: Communication | None = None,
    not_critical: Collection[str] = (),
    key: str = "",
) -> None:
    store, author, settings = context.store, context.user.name, context.settings
    reports.add_addendum(store, uid, base, text, author, communication, settings, not_critical, key)


def queue_for_pacs(context: Context, uid: str) -> None:
    outbox.queue_study(context.store, uid, context.settings, context.user.name)


def send(context: Context, uid: str) -> list[DeliveryRecord]:
    """As `queue_for_pacs`, and gives all the study's deliveries."""
    queue_for_pacs(context, uid)
    return open_study(context, uid).deliveries


def own_macros(context: Context) -> dict[str, str]:
    return macros.macros_of(context.store, context.user.name)


def set_macro(context: Context, name: str, text: str) -> dict[str, str]:
    """Returns all the reader's macros."""
    macros.set_macro(context.store, context.user.name, name, text)
    return own_macros(context)
