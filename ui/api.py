"""The routes behind the page. They are private to it and may change in any release."""

import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import Field

from cxrcap import Engine
from cxrcap.errors import ConflictError, CxrcapError, NotFoundError
from cxrcap.exchange.pdf import as_pdf
from cxrcap.exchange.text import as_text
from cxrcap.imaging.read import check_file_size
from cxrcap.language.checks import critical_findings
from cxrcap.language.findings import FINDINGS, SCORED, detail_kinds
from cxrcap.language.labeller import Mention
from cxrcap.settings import Settings
from cxrcap.store import drafts, intake, macros, outcomes, reports, studies, worklist
from cxrcap.store.database import Store, StoreError
from cxrcap.store.queue import Drafter

from .examples import example_films

_STATUS_CODES = {NotFoundError: 404, ConflictError: 409, StoreError: 503}

routes = APIRouter()


@dataclass(frozen=True)
class Room:
    settings: Settings
    store: Store
    engine: Engine
    drafter: Drafter


async def _room_of(request: Request) -> Room:
    room: Room = request.app.state.room
    return room


InRoom = Annotated[Room, Depends(_room_of)]


def build_api(room: Room) -> FastAPI:
    api = FastAPI(openapi_url=None, exception_handlers={CxrcapError: _explain})
    api.state.room = room
    api.include_router(routes)
    return api


async def _explain(_request: Request, error: CxrcapError) -> Response:
    return JSONResponse({"error": str(error)}, _STATUS_CODES.get(type(error), 400))


@routes.get("/setup")
def setup(room: InRoom) -> dict[str, Any]:
    return {
        "reader": room.settings.reader,
        "model": room.engine.version,
        "labels": {name: finding.label for name, finding in FINDINGS.items()},
        "scored": list(SCORED),
        "sided": [name for name in SCORED if "side" in detail_kinds(name)],
        "reliable": room.engine.model.settings.reliable,
        "macros": macros.macros_of(room.store, room.settings.reader),
        "upload_limit": intake.MAX_ZIP_BYTES,
    }


@dataclass
class Listing:
    show: worklist.Filter = "unsigned"
    search: Annotated[str, Field(max_length=200)] = ""
    page: Annotated[int, Field(ge=0)] = 0


@routes.post("/worklist")  # not GET: a search holds a patient's name, and URLs get logged
def list_studies(room: InRoom, listing: Listing) -> dict[str, Any]:
    return worklist.page_of(room.store, listing.show, listing.search, listing.page)


@routes.post("/films")
async def upload(
    room: InRoom,
    request: Request,
    x_file_name: Annotated[str, Header()],
    content_length: Annotated[int, Header()],
) -> list[dict[str, Any]]:
    """The body is the file. It bypasses Gradio's cache, which keeps and serves what it is given."""
    check_file_size(content_length, intake.MAX_ZIP_BYTES)
    with tempfile.SpooledTemporaryFile(32 * 2**20, dir=str(room.store.home)) as stream:
        async for chunk in request.stream():
            check_file_size(stream.tell() + len(chunk), intake.MAX_ZIP_BYTES)
            stream.write(chunk)
        arrivals = intake.import_stream(room.store, unquote(x_file_name), stream)
        return await run_in_threadpool(_take_in, room, arrivals)


@routes.post("/examples")
def import_examples(room: InRoom) -> list[dict[str, Any]]:
    paths = example_films(room.settings.examples)
    return _take_in(room, (one for path in paths for one in intake.import_path(room.store, path)))


def _take_in(room: Room, arrivals: Iterable[intake.Arrival]) -> list[dict[str, Any]]:
    records = []
    for arrival in arrivals:
        records.append(asdict(arrival))
        room.drafter.wake()
    return records


@routes.get("/films/{digest}")
def film_levels(room: InRoom, digest: str) -> Response:
    return Response(studies.film_levels(room.store, digest), media_type="application/octet-stream")


@routes.get("/studies/{uid}")
def open_study(room: InRoom, uid: str, draft: int | None = None) -> dict[str, Any]:
    return studies.open_study(room.store, uid, draft)


@routes.get("/studies/{uid}/similar")
def similar_cases(room: InRoom, uid: str) -> list[dict[str, Any]]:
    return outcomes.similar_cases(room.store, uid)


@routes.get("/studies/{uid}/history")
def history(room: InRoom, uid: str) -> dict[str, Any]:
    return reports.history(room.store, uid)


@routes.get("/studies/{uid}/report.txt")
def report_text(room: InRoom, uid: str) -> Response:
    return PlainTextResponse(as_text(studies.open_study(room.store, uid)))


@routes.get("/studies/{uid}/report.pdf")
def report_pdf(room: InRoom, uid: str) -> Response:
    return Response(as_pdf(studies.open_study(room.store, uid)), media_type="application/pdf")


@routes.post("/studies/{uid}/rewrite")
def rewrite(room: InRoom, uid: str, changes: list[Mention]) -> dict[str, Any]:
    return drafts.rewrite(room.store, room.engine, uid, changes)


@routes.post("/studies/{uid}/review")
def review(room: InRoom, uid: str, edit: reports.Edit) -> dict[str, Any]:
    return reports.review(room.store, uid, edit)


@routes.post("/studies/{uid}/save")
def save(room: InRoom, uid: str, edit: reports.Edit) -> dict[str, int]:
    return {"revision": reports.save(room.store, uid, edit, room.settings.reader)}


@dataclass
class Signature:
    edit: reports.Edit
    confirmed: list[str]
    communication: reports.Communication | None = None


@routes.post("/studies/{uid}/sign")
def sign(room: InRoom, uid: str, signature: Signature) -> None:
    reader, told = room.settings.reader, signature.communication
    reports.sign(room.store, uid, signature.edit, reader, signature.confirmed, told)


@dataclass
class Addendum:
    base: int
    text: str
    communication: reports.Communication | None = None


@routes.post("/addendum/review")
def review_addendum(addendum: Addendum) -> dict[str, Any]:
    return {"checks": [], "critical": critical_findings(addendum.text)}


@routes.post("/studies/{uid}/addendum")
def add_addendum(room: InRoom, uid: str, addendum: Addendum) -> None:
    reader, told = room.settings.reader, addendum.communication
    reports.add_addendum(room.store, uid, addendum.base, addendum.text, reader, told)


@dataclass
class Macro:
    name: str
    text: str


@routes.post("/macros")
def set_macro(room: InRoom, macro: Macro) -> dict[str, str]:
    macros.set_macro(room.store, room.settings.reader, macro.name, macro.text)
    return macros.macros_of(room.store, room.settings.reader)


@routes.get("/insights")
def insights(room: InRoom) -> list[dict[str, Any]]:
    return outcomes.insights(room.store)
