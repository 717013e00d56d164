"""Gives each visitor a store of their own, and ends it in time."""

import math
import re
import threading
import time
from collections.abc import Callable
from functools import partial

from starlette.requests import Request

from cxrcap import Engine
from cxrcap.connections.manager import Connections
from cxrcap.errors import ForbiddenError, TooManyError
from cxrcap.imaging.limits import check_file_size
from cxrcap.settings import Settings
from cxrcap.store.accounts import User
from cxrcap.support.background import Worker

from ..access.addresses import caller_address
from ..access.guard import UPLOADS
from ..context import RequestContext
from ..routes.uploads import IN_MEMORY_BYTES
from .anonymiser import anonymised
from .rates import RateLimiter
from .visit import Visit

MAX_VISITORS = 200
_IDLE_SECONDS = 10
_GPU_WAIT_SECONDS = 5


class DemoAuthenticator(Worker):
    """A visitor is a random token in a header: in a Space's frame, browsers may drop cookies."""

    activity = "Looking after visits"

    def __init__(
        self, settings: Settings, engine: Engine, gpu_engine: Callable[[], Engine] | None = None
    ) -> None:
        super().__init__()
        self._gpu_engine = gpu_engine
        self._settings, self._engine, self._seconds = settings, engine, 60 * settings.demo_minutes
        self._visits: dict[str, Visit] = {}
        self._limiter = RateLimiter()
        self._lock, self._decoding = threading.Lock(), threading.Semaphore(2)

    def work(self) -> None:
        with self._lock:
            now = time.monotonic()
            for token in [x for x, visit in self._visits.items() if visit.ends_at < now]:
                self._visits.pop(token).end()
            for visit in self._visits.values():
                if visit.last_request_at < now - _IDLE_SECONDS:
                    visit.store.close()  # frees its file handles until the visitor is back
            overdue = [x for x in self._visits.values() if x.cpu_drafts_at < now]
        for visit in overdue:  # its event never came, or is still queuing for a GPU
            visit.cpu_drafts_at = math.inf
            visit.draft(self._engine)

    def draft_on_gpu(self, token: str) -> None:
        """Call it in the Gradio event that the visitor's page starts after an upload."""
        if self._gpu_engine and (visit := self._visits.get(token)):
            visit.draft(self._gpu_engine())

    def authenticate(self, request: Request) -> RequestContext:
        token = request.headers.get("x-visitor", "")
        address = caller_address(request, self._settings)
        if not re.fullmatch("[0-9a-f]{32}", token):
            raise ForbiddenError("This is a demo. Send X-Visitor: 32 random hexadecimal digits.")
        # Counted apart, so that fast typing never uses up what a save needs.
        is_aid = request.scope["path"].endswith(("/complete", "/impression"))
        self._limiter.count(
            {f"{'writing aids' if is_aid else 'requests'} from one address": address}
        )
        is_upload = request.method == "POST" and request.scope["path"] in UPLOADS
        if is_upload:  # before its body is read
            self._limiter.count({"uploads from one address": address})
        with self._lock:
            visit = self._visits.get(token) or self._begin(token, address)
            visit.last_request_at = time.monotonic()
            if is_upload:
                visit.ends_at = visit.last_request_at + self._seconds
        store, is_from_the_page = visit.store, request.scope["path"].startswith("/page/")
        # None of the operator's connections is for a visitor's films.
        own = Settings(
            store.home,
            "Visitor",
            examples=self._settings.examples,
            demo=True,
            demo_minutes=self._settings.demo_minutes,
        )
        return RequestContext(
            own,
            store,
            User(own.reader, is_admin=True),
            on_film=partial(self._schedule_draft, visit, is_from_the_page),
            on_redraft=partial(self._count_film, visit, address),
            engine=self._engine,
            connections=Connections(store, own),
            upload_limit=IN_MEMORY_BYTES,  # so a file as it came never touches the disk
            anonymise=partial(self._anonymise, visit, address),
        )

    def _begin(self, token: str, address: str) -> Visit:
        self._limiter.count({"new visitors from one address": address})
        if len(self._visits) >= MAX_VISITORS:
            empty = [x for x, visit in self._visits.items() if not visit.numbers]
            if not empty:
                raise TooManyError("The demo is full. Try again later.")
            self._visits.pop(empty[0]).end()
        visit = self._visits[token] = Visit(self._settings.home, self._seconds)
        return visit

    def _count_film(self, visit: Visit, address: str) -> None:
        self._limiter.count(
            {
                "films from one visitor": visit.secret,
                "films from one address": address,
                "films in all": "",
            }
        )

    def _anonymise(self, visit: Visit, address: str, content: bytes) -> tuple[str, bytes]:
        """Also counts the films, since one upload can be a zip of many."""
        self._count_film(visit, address)
        check_file_size(len(content), IN_MEMORY_BYTES)
        with self._decoding:
            return "film.dcm", anonymised(visit, content)

    def _schedule_draft(self, visit: Visit, is_from_the_page: bool) -> None:
        if self._gpu_engine and is_from_the_page:
            visit.cpu_drafts_at = min(visit.cpu_drafts_at, time.monotonic() + _GPU_WAIT_SECONDS)
        else:
            visit.draft(self._engine)
