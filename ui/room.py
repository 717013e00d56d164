"""What the page's routes and the public API share."""

import logging
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from io import BytesIO
from typing import Annotated, Any
from urllib.parse import unquote

from fastapi import APIRouter, Depends, FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from cxrcap import Engine, errors
from cxrcap.connections.hub import Hub
from cxrcap.imaging.limits import MAX_ZIP_BYTES, check_file_size
from cxrcap.settings import Settings
from cxrcap.store.accounts import User
from cxrcap.store.database import Store, StoreError
from cxrcap.store.intake import Arrival, Screen, Source, import_stream
from cxrcap.support.background import explain

IN_MEMORY_BYTES = 64 * 2**20
_STATUS_CODES = {
    errors.LoginError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooManyError: 429,
    StoreError: 503,
}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Room:
    """The store and the engine as one caller may use them. Only a door makes one."""

    settings: Settings
    store: Store
    engine: Engine
    hub: Hub
    user: User
    on_film: Callable[[], None]
    can_log_out: bool = False
    upload_limit: int = MAX_ZIP_BYTES
    screen: Screen | None = None

    @property
    def source(self) -> Source:
        return Source(self.user.name, screen=self.screen)

    def take_in(self, arrivals: Iterable[Arrival]) -> list[Arrival]:
        taken = []
        try:
            for arrival in arrivals:
                taken.append(arrival)
                self.on_film()
        except (errors.TooManyError, StoreError) as error:
            if not any(arrival.study for arrival in taken):
                raise
            taken.append(Arrival("The rest of this upload", "turned away", reason=str(error)))
        return taken


async def _room_of(request: Request) -> Room:
    room: Room = request.state.room
    return room


InRoom = Annotated[Room, Depends(_room_of)]


async def _admins_room(room: InRoom) -> Room:
    if not room.user.is_admin:
        raise errors.ForbiddenError("Only an admin may do this.")
    return room


AsAdmin = Annotated[Room, Depends(_admins_room)]


async def _upload(
    room: InRoom,
    request: Request,
    x_file_name: Annotated[str, Header(max_length=4096)] = "film",
    content_length: Annotated[int, Header(include_in_schema=False)] = 0,
    x_on_disc: Annotated[bool, Header(include_in_schema=False)] = False,
) -> list[Arrival]:
    """The body is the file. It bypasses Gradio's cache, which keeps what it is given."""
    check_file_size(content_length, room.upload_limit)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise errors.CxrcapError("Send the file itself as the body, not a form.")
    # Not a SpooledTemporaryFile, which zipfile cannot read on Python 3.10.
    is_small = (content_length or room.upload_limit) <= IN_MEMORY_BYTES
    with (
        room.store.explaining_failures(),
        BytesIO() if is_small else tempfile.TemporaryFile(dir=room.store.home) as stream,
    ):
        async for chunk in request.stream():
            check_file_size(stream.tell() + len(chunk), room.upload_limit)
            stream.write(chunk)
        arrivals = import_stream(room.store, unquote(x_file_name), stream, room.source, x_on_disc)
        return await run_in_threadpool(room.take_in, arrivals)


Uploaded = Annotated[list[Arrival], Depends(_upload)]


def build_app(routes: APIRouter, **options: Any) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another site.
    handlers: dict[Any, Any] = {errors.CxrcapError: _explain}
    app = FastAPI(docs_url=None, redoc_url=None, exception_handlers=handlers, **options)
    app.include_router(routes)
    return app


def log_failure(error: Exception) -> str:
    """Returns what to tell the caller. The error's own message can quote a patient."""
    _log.error("A request failed. %s", explain(error))
    return "The server failed. Its log says where."


def status_of(error: errors.CxrcapError) -> int:
    return _STATUS_CODES.get(type(error), 400)


def refusal(error: errors.CxrcapError) -> Response:
    return JSONResponse({"error": str(error)}, status_of(error))


async def _explain(_request: Request, error: errors.CxrcapError) -> Response:
    return refusal(error)
