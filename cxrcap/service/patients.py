"""A reader's decisions on whose study it is. The store commits each with its audit event."""

from ..store import after_signing, details, patients, priors
from .context import Context


def link(context: Context, uid: str, other_uid: str, is_same: bool | None) -> None:
    patients.link(context.store, uid, other_uid, is_same, context.user.name)


def choose_prior(context: Context, uid: str, prior_uid: str | None) -> None:
    priors.choose_prior(context.store, uid, prior_uid, context.user.name)


def mark_as_seen(context: Context, uid: str, films: int, corrections: int) -> None:
    after_signing.mark_as_seen(context.store, uid, films, corrections, context.user.name)


def undo_correction(context: Context, uid: str, corrections: int) -> None:
    details.undo_correction(context.store, uid, corrections, context.user.name)
