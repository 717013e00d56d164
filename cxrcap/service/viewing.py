"""Looking at a study. Each look is in the audit log before anything is handed over."""

from ..exchange.report import Report, as_report
from ..store import audit, reports, studies
from ..store.records import History, StudyRecord
from .context import Context


def open_study(
    context: Context, uid: str, draft_id: int | None = None, ahead: bool = False
) -> StudyRecord:
    """`ahead`: it is fetched in case the reader opens it next."""
    study = studies.open_study(context.store, uid, draft_id)
    audit.record_view(context.store, context.user.name, "fetch" if ahead else "view", uid)
    return study


def report(context: Context, uid: str) -> Report:
    return as_report(open_study(context, uid))


def history(context: Context, uid: str) -> History:
    revisions = reports.history(context.store, uid)
    audit.record_view(context.store, context.user.name, "view", uid)
    return revisions


def film_levels(context: Context, digest: str) -> bytes:
    uid = studies.study_of_film(context.store, digest)
    audit.record_view(context.store, context.user.name, "fetch", uid)
    return context.store.archive.levels(digest)
