"""The public API, under /api/v1. Its paths and keys stay: add to them, never rename."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from cxrcap.connections.manager import ConnectionStatus
from cxrcap.exchange.report import Report
from cxrcap.service import export, redrafting, reporting, viewing, writing
from cxrcap.store import queue, worklist
from cxrcap.store.records import Arrival, DeliveryRecord, WorklistPage
from cxrcap.store.serialisation import fields_of
from cxrcap.store.statuses import WorklistFilter

from ..context import Authenticated, RequestContext
from .uploads import Uploaded

WAIT_SECONDS = 120
_POLL_SECONDS = 0.05
_BINARY_BODY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

routes = APIRouter()


@dataclass
class Listing:
    show: WorklistFilter = WorklistFilter.ALL
    search: Annotated[str, Field(max_length=200)] = ""
    page: Annotated[int, Field(ge=0)] = 0


@dataclass(frozen=True)
class DraftedArrival(Arrival):
    """What became of one file. It has a report if it has a study."""

    report: Report | None = None


@routes.post("/studies", openapi_extra={"requestBody": {"required": True, "content": _BINARY_BODY}})
async def draft(
    context: Authenticated,
    arrivals: Uploaded,
    response: Response,
    wait: Annotated[float, Query(ge=0, le=600)] = WAIT_SECONDS,
) -> list[DraftedArrival]:
    """Adds a film or a zip to the worklist, and waits up to `wait` seconds for the drafts."""
    if not any(arrival.study for arrival in arrivals):
        response.status_code = 422
    return await with_reports(context, arrivals, wait)


async def with_reports(
    context: RequestContext, arrivals: list[Arrival], wait: float
) -> list[DraftedArrival]:
    uids, deadline = {one.study for one in arrivals if one.study}, time.monotonic() + wait
    # Asleep on the event loop, so that waiting callers hold no thread that a reader's save needs.
    while time.monotonic() < deadline:
        if await run_in_threadpool(queue.waiting, context.store, uids) == 0:
            break
        await asyncio.sleep(_POLL_SECONDS)
    reports = {uid: await run_in_threadpool(viewing.report, context, uid) for uid in uids}
    return [
        DraftedArrival(**fields_of(one), report=reports.get(one.study or "")) for one in arrivals
    ]


@routes.get("/studies")
def list_studies(
    context: Authenticated,
    show: WorklistFilter = WorklistFilter.ALL,
    page: Annotated[int, Query(ge=0)] = 0,
) -> WorklistPage:
    """A page of the worklist."""
    return search_studies(context, Listing(show, "", page))


@routes.post("/search")  # not GET: a search holds a patient's name, and URLs get logged
def search_studies(context: Authenticated, listing: Listing) -> WorklistPage:
    """A page of the studies that match a name, id, accession, date or file name."""
    return worklist.page_of(context.store, listing.show, listing.search, listing.page)


@routes.get("/studies/{study}")
def report(context: Authenticated, study: str) -> Report:
    """The report as it stands, the model's draft, and what went to the PACS."""
    return viewing.report(context, study)


@routes.get("/studies/{study}/{form}")
def report_file(
    context: Authenticated, study: str, form: str, revision: int | None = None
) -> Response:
    """The report as text, pdf, fhir, sr or dicom-pdf; or a zip of its heat maps, as overlay."""
    file = export.export_one_file(context, study, form, revision)
    headers = {"Content-Disposition": f'attachment; filename="{file.name}"'}
    return Response(file.content, media_type=file.media_type, headers=headers)


@routes.post("/studies/{study}/draft")
def redraft(context: Authenticated, study: str, children: bool = False) -> Report:
    """Drafts an unsigned study with the model in use. A child's film needs `children`."""
    redrafting.redraft(context, context.engine, study, children)
    return viewing.report(context, study)


@routes.post("/studies/{study}/send", status_code=202)
def send(context: Authenticated, study: str) -> list[DeliveryRecord]:
    """Puts a signed report in the outbox for the PACS."""
    return reporting.send(context, study)


@dataclass(frozen=True, repr=False)
class Findings:
    findings: str


@dataclass(frozen=True, repr=False)
class Impression:
    impression: str


@routes.post("/impression")
def impression(context: Authenticated, body: Findings) -> Impression:
    """The Impression for these Findings, of up to 5,000 characters. Nothing is stored."""
    return Impression(writing.impression(context.engine, body.findings))


@dataclass(frozen=True, repr=False)
class TextSoFar:
    text: str
    study: str | None = None


@dataclass(frozen=True, repr=False)
class Completion:
    completion: str


@routes.post("/complete")
def complete(context: Authenticated, body: TextSoFar) -> Completion:
    """What may follow a text of up to 5,000 characters, in keeping with the study's draft."""
    return Completion(writing.complete(context, context.engine, body.text, body.study))


@routes.get("/status")
def status(context: Authenticated) -> ConnectionStatus:
    """The connections, what has not been sent, and what was turned away."""
    return context.connections.status()
