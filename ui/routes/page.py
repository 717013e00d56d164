"""The routes behind the page. They are private to it and may change in any release."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from cxrcap.connections.manager import ConnectionSummary
from cxrcap.language.findings import ACUTE_FINDINGS, FINDINGS, SCORED
from cxrcap.language.labeller import Mention
from cxrcap.language.open_items import MINOR, NOT_ASSESSED
from cxrcap.service import (
    administration,
    drift,
    editing,
    importing,
    patients,
    redrafting,
    reporting,
    rewriting,
    viewing,
    writing,
)
from cxrcap.store import inbox, outbox, outcomes, priors, queue, recommendations, studies
from cxrcap.store.records import (
    Arrival,
    AuditEvent,
    Communication,
    DraftRecord,
    FilmStatus,
    History,
    OtherStudy,
    StudyRecord,
    WorklistPage,
    WorklistRow,
)
from cxrcap.store.reports import Edit, Review
from cxrcap.store.serialisation import fields_of

from ..context import Authenticated
from . import public
from .details import choices_for
from .examples import example_films
from .uploads import Uploaded

_LISTED_EVENTS = 200

routes = APIRouter()
routes.get("/studies/{study}/export/{form}")(public.report_file)
routes.post("/studies/{study}/send")(public.send)
routes.get("/connections")(public.status)


@routes.get("/setup")
def setup(context: Authenticated) -> dict[str, Any]:
    return {
        "reader": context.user.name,
        "is_admin": context.user.is_admin,
        "can_log_out": context.can_log_out,
        "is_shared": context.settings.is_shared,
        "demo_minutes": context.settings.demo and context.settings.demo_minutes,
        "model": context.engine.version,
        "labels": {name: finding.label for name, finding in FINDINGS.items()} | NOT_ASSESSED,
        "scored": list(SCORED),
        "details": {name: choices_for(name) for name in SCORED},
        "acute": ACUTE_FINDINGS,
        "minor": MINOR,
        "macros": reporting.own_macros(context),
        "upload_limit": context.upload_limit,
        "text_limit": writing.MAX_TEXT_LENGTH,
        "pacs": bool(context.settings.pacs),
        "connected": bool(
            context.settings.pacs or context.settings.receiver or context.settings.watch
        ),
    }


@dataclass(frozen=True)
class Worklist(WorklistPage):
    connections: ConnectionSummary


@routes.post("/worklist")
def list_studies(context: Authenticated, listing: public.Listing) -> Worklist:
    page = public.search_studies(context, listing)
    return Worklist(**fields_of(page), connections=context.connections.summary())


@routes.post("/films")
async def upload(arrivals: Uploaded) -> list[Arrival]:
    return arrivals


@routes.post("/undrafted")
def undrafted_films(
    context: Authenticated, uids: Annotated[list[str], Body(max_length=500)]
) -> list[FilmStatus]:
    return queue.undrafted_films(context.store, uids)


@routes.post("/examples")
def import_examples(context: Authenticated) -> list[Arrival]:
    return importing.upload_files(context, example_films(context.settings.examples))


@routes.get("/films/{digest}")
def film_levels(context: Authenticated, digest: str) -> Response:
    return Response(viewing.film_levels(context, digest), media_type="application/octet-stream")


@routes.get("/studies/{uid}")
def open_study(
    context: Authenticated, uid: str, draft: int | None = None, ahead: bool = False
) -> StudyRecord:
    """`ahead`: the page expects to show it next."""
    return viewing.open_study(context, uid, draft, ahead)


@routes.post("/studies/{uid}/erase")
def erase(context: Authenticated, uid: str) -> None:
    administration.erase(context, [uid])


@routes.post("/erased")
def erased_among(
    context: Authenticated, uids: Annotated[list[str], Body(max_length=50)]
) -> set[str]:
    return studies.erased_among(context.store, uids)


@routes.get("/audit")
def audit_log(context: Authenticated, study: str = "") -> list[AuditEvent]:
    return list(administration.audit_log(context, study, newest=_LISTED_EVENTS))


@routes.get("/studies/{uid}/similar")
def similar_cases(context: Authenticated, uid: str) -> list[WorklistRow]:
    return outcomes.similar_cases(context.store, uid)


@routes.get("/studies/{uid}/patient")
def other_studies(context: Authenticated, uid: str) -> list[OtherStudy]:
    return priors.other_studies(context.store, uid)


@dataclass
class LinkRequest:
    other: str
    is_same: bool | None


@routes.post("/studies/{uid}/link")
def link(context: Authenticated, uid: str, body: LinkRequest) -> None:
    patients.link(context, uid, body.other, body.is_same)


@routes.post("/studies/{uid}/prior")
def choose_prior(
    context: Authenticated, uid: str, prior: Annotated[str | None, Body(embed=True)] = None
) -> None:
    patients.choose_prior(context, uid, prior)


@dataclass
class ShownCounts:
    """How many of each the reader had on screen."""

    films: int
    corrections: int


@routes.post("/studies/{uid}/seen")
def mark_as_seen(context: Authenticated, uid: str, shown: ShownCounts) -> None:
    patients.mark_as_seen(context, uid, shown.films, shown.corrections)


@routes.post("/studies/{uid}/undo-correction")
def undo_correction(context: Authenticated, uid: str, shown: ShownCounts) -> None:
    patients.undo_correction(context, uid, shown.corrections)


@routes.get("/studies/{uid}/history")
def history(context: Authenticated, uid: str) -> History:
    return viewing.history(context, uid)


@dataclass
class RewriteRequest:
    changes: list[Mention]
    draft_id: int | None = None
    edit: Edit | None = None  # the report, if it is to follow in the `changed` findings
    changed: list[str] = field(default_factory=list)


@dataclass
class Rewritten:
    draft: DraftRecord
    sections: dict[str, str] | None


@routes.post("/studies/{uid}/rewrite")
def rewrite(context: Authenticated, uid: str, body: RewriteRequest) -> Rewritten:
    draft = rewriting.rewrite(context, context.engine, uid, body.changes, body.draft_id)
    if body.edit is None:
        return Rewritten(draft, None)
    return Rewritten(draft, editing.follow_draft(context, uid, body.edit, draft.id, body.changed))


@dataclass
class RedraftRequest:
    base: int
    children: bool = False


@routes.post("/studies/{uid}/draft")
def redraft(context: Authenticated, uid: str, body: RedraftRequest) -> StudyRecord:
    redrafting.redraft(context, context.engine, uid, body.children, body.base)
    return viewing.open_study(context, uid)


@dataclass
class FollowRequest:
    edit: Edit
    draft_id: int
    changed: list[str]


@routes.post("/studies/{uid}/follow")
def follow_draft(context: Authenticated, uid: str, body: FollowRequest) -> dict[str, str]:
    return editing.follow_draft(context, uid, body.edit, body.draft_id, body.changed)


@dataclass
class CloseRequest:
    edit: Edit
    only: list[str] = field(default_factory=list)


@routes.post("/studies/{uid}/close")
def close_open_items(context: Authenticated, uid: str, body: CloseRequest) -> dict[str, str]:
    return editing.close_open_items(context, uid, body.edit, body.only)


@routes.post("/studies/{uid}/normal")
def normal_template(
    context: Authenticated, uid: str, edit: Annotated[Edit, Body(embed=True)]
) -> dict[str, str]:
    return editing.normal_template(context, uid, edit)


@routes.post("/studies/{uid}/impression")
def write_impression(
    context: Authenticated, uid: str, edit: Annotated[Edit, Body(embed=True)]
) -> dict[str, str]:
    return writing.write_impression(context, context.engine, uid, edit)


@dataclass
class CompleteRequest:
    text: str
    draft_id: int | None = None


@routes.post("/studies/{uid}/complete")
def complete(context: Authenticated, uid: str, body: CompleteRequest) -> public.Completion:
    offer = writing.complete(context, context.engine, body.text, uid, body.draft_id)
    return public.Completion(offer)


@routes.post("/studies/{uid}/ratio")
def write_ratio(uid: str, edit: Annotated[Edit, Body(embed=True)]) -> dict[str, str]:
    return editing.write_ratio(edit)


@dataclass
class RecommendRequest:
    edit: Edit
    text: str


@routes.post("/studies/{uid}/recommend")
def recommend(uid: str, body: RecommendRequest) -> dict[str, str]:
    return editing.recommend(body.edit, body.text)


@routes.post("/studies/{uid}/review")
def review(context: Authenticated, uid: str, edit: Edit) -> Review:
    return reporting.review(context, uid, edit)


@routes.post("/studies/{uid}/save")
def save(context: Authenticated, uid: str, edit: Edit) -> dict[str, int]:
    return {"revision": reporting.save(context, uid, edit)}


@dataclass
class SignRequest:
    edit: Edit
    confirmed: list[str]
    communication: Communication | None = None
    not_critical: list[str] = field(default_factory=list)


@routes.post("/studies/{uid}/sign")
def sign(context: Authenticated, uid: str, signature: SignRequest) -> None:
    reporting.sign(context, uid, **vars(signature))


@dataclass
class AddendumRequest:
    base: int
    text: str
    communication: Communication | None = None
    not_critical: list[str] = field(default_factory=list)
    key: str = ""


@routes.post("/addendum/review")
def review_addendum(context: Authenticated, addendum: AddendumRequest) -> Review:
    return reporting.review_addendum(context, addendum.text)


@routes.post("/studies/{uid}/addendum")
def add_addendum(context: Authenticated, uid: str, addendum: AddendumRequest) -> None:
    reporting.add_addendum(context, uid, **vars(addendum))


@dataclass
class MacroRequest:
    name: str
    text: str


@routes.post("/macros")
def set_macro(context: Authenticated, macro: MacroRequest) -> dict[str, str]:
    return reporting.set_macro(context, macro.name, macro.text)


@routes.get("/recommendations")
def list_recommendations(context: Authenticated) -> dict[str, list[str]]:
    return recommendations.recommendations_of(context.store)


@dataclass
class RecommendationsRequest:
    finding: str
    text: str


@routes.post("/recommendations")
def set_recommendations(
    context: Authenticated, body: RecommendationsRequest
) -> dict[str, list[str]]:
    return administration.set_recommendations(context, body.finding, body.text)


@routes.get("/insights")
def insights(context: Authenticated) -> list[outcomes.ModelInsights]:
    return outcomes.insights(context.store)


@routes.get("/drift")
def drift_since_calibration(context: Authenticated) -> drift.Drift | None:
    return drift.drift(context.store, context.engine.model)


@routes.post("/outbox/retry")
def retry_unsent(context: Authenticated) -> None:
    outbox.retry_unsent(context.store)


@routes.post("/rejections/clear")
def clear_rejections(context: Authenticated, ids: list[int]) -> None:
    inbox.clear_rejections(context.store, ids)
