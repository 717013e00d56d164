"""The app as a public demo: a store for each visitor, which holds no identifiers and expires."""

import hashlib
import math
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from pydicom.uid import generate_uid
from starlette.requests import Request

from cxrcap import Engine
from cxrcap.connections.hub import Hub
from cxrcap.errors import ForbiddenError, RefusedFilmError, TooManyError
from cxrcap.imaging.anonymous import anonymous_dicom
from cxrcap.imaging.limits import check_file_size
from cxrcap.imaging.read import decode_film
from cxrcap.settings import Settings
from cxrcap.store.accounts import User
from cxrcap.store.database import Store
from cxrcap.store.grouping import study_digest
from cxrcap.store.queue import draft_waiting
from cxrcap.support.background import Worker

from . import zero_gpu
from .addresses import caller_address
from .guard import UPLOADS
from .health import health_route
from .room import IN_MEMORY_BYTES, Room
from .site import Running

MAX_VISITORS = 200
MAX_PIXELS = 20_000_000
_IDLE_SECONDS = 10
_GPU_WAIT_SECONDS = 5
# Anyone can become a new visitor, so the rates go by address as well.
RATES = {
    "films from one visitor": "30/hour",
    "films from one address": "60/hour",
    "uploads from one address": "60/hour",
    "films in all": "600/hour",
    "new visitors from one address": "60/hour",
    "requests from one address": "1200/minute",
}


class _Visit:
    def __init__(self, folder: Path, seconds: float) -> None:
        self.store = Store(Path(tempfile.mkdtemp(dir=folder)))
        self.secret = secrets.token_hex(16)
        self.numbers: dict[str, int] = {}  # by a study's new UID
        self.seen = time.monotonic()
        self.ends = self.seen + seconds
        self.cpu_drafts_at = math.inf  # until then, its films are left to the GPU

    def end(self) -> None:
        self.store.close()
        shutil.rmtree(self.store.home, ignore_errors=True)


class DemoDoor(Worker):
    """A visitor is a random token in a header: in a Space's frame, browsers may drop cookies."""

    activity = "Looking after visits"

    def __init__(
        self, settings: Settings, engine: Engine, gpu_engine: Callable[[], Engine] | None = None
    ) -> None:
        super().__init__()
        self._gpu_engine = gpu_engine
        self._settings, self._engine, self._seconds = settings, engine, 60 * settings.demo_minutes
        self._visits: dict[str, _Visit] = {}
        self._limiter = MovingWindowRateLimiter(MemoryStorage())
        self._lock, self._decoding = threading.Lock(), threading.Semaphore(2)

    def work(self) -> None:
        with self._lock:
            for token in [x for x, visit in self._visits.items() if visit.ends < time.monotonic()]:
                self._visits.pop(token).end()
            for visit in self._visits.values():
                if visit.seen < time.monotonic() - _IDLE_SECONDS:
                    visit.store.close()  # frees its file handles until the visitor is back
            overdue = [x for x in self._visits.values() if x.cpu_drafts_at < time.monotonic()]
        for visit in overdue:  # its event never came, or is still queuing for a GPU
            visit.cpu_drafts_at = math.inf
            _draft(visit.store, self._engine)

    def draft_on_gpu(self, token: str) -> None:
        """Call it in the Gradio event that the visitor's page starts after an upload."""
        if self._gpu_engine and (visit := self._visits.get(token)):
            _draft(visit.store, self._gpu_engine())

    def room_for(self, request: Request) -> Room:
        token = request.headers.get("x-visitor", "")
        address = caller_address(request, self._settings)
        if not re.fullmatch("[0-9a-f]{32}", token):
            raise ForbiddenError("This is a demo. Send X-Visitor: 32 random hexadecimal digits.")
        self._count({"requests from one address": address})
        is_upload = request.method == "POST" and request.scope["path"] in UPLOADS
        if is_upload:  # before its body is read
            self._count({"uploads from one address": address})
        with self._lock:
            visit = self._visits.get(token) or self._begin(token, address)
            visit.seen = time.monotonic()
            if is_upload:
                visit.ends = visit.seen + self._seconds
        store = visit.store
        # None of the operator's connections is for a visitor's films.
        own = Settings(
            store.home,
            "Visitor",
            examples=self._settings.examples,
            demo=True,
            demo_minutes=self._settings.demo_minutes,
        )
        return Room(
            own,
            store,
            self._engine,
            Hub(store, own),
            User(own.reader, is_admin=True),
            on_film=partial(self._take_film, visit, request.scope["path"].startswith("/room/")),
            upload_limit=IN_MEMORY_BYTES,  # so a file as it came never touches the disk
            screen=partial(self._screen, visit, address),
        )

    def _begin(self, token: str, address: str) -> _Visit:
        self._count({"new visitors from one address": address})
        if len(self._visits) >= MAX_VISITORS:
            empty = [x for x, visit in self._visits.items() if not visit.numbers]
            if not empty:
                raise TooManyError("The demo is full. Try again later.")
            self._visits.pop(empty[0]).end()
        visit = self._visits[token] = _Visit(self._settings.home, self._seconds)
        return visit

    def _count(self, keys: dict[str, str]) -> None:
        """What one rate refuses is not counted toward those after it."""
        for name, key in keys.items():
            if not self._limiter.hit(rate := parse(RATES[name]), name, key):
                raise TooManyError(
                    f"This demo takes {rate.amount} {name} per {rate.GRANULARITY.name}. "
                    "Try again later, or run cxrcap on your own computer."
                )

    def _screen(self, visit: _Visit, address: str, content: bytes) -> tuple[str, bytes]:
        """Also counts the films, since one upload can be a zip of many."""
        self._count(
            {
                "films from one visitor": visit.secret,
                "films from one address": address,
                "films in all": "",
            }
        )
        check_file_size(len(content), IN_MEMORY_BYTES)
        with self._decoding:
            film = decode_film(content)
            if film.levels.size > MAX_PIXELS:
                raise RefusedFilmError(f"This demo takes up to {MAX_PIXELS // 10**6} megapixels.")
            digest = hashlib.sha256(content).hexdigest()
            study_uid = generate_uid(entropy_srcs=[visit.secret, study_digest(film) or digest])
            instance_uid = generate_uid(entropy_srcs=[visit.secret, "film", digest])
            number = visit.numbers.setdefault(study_uid, len(visit.numbers) + 1)
            return "film.dcm", anonymous_dicom(film, f"Study {number}", study_uid, instance_uid)

    def _take_film(self, visit: _Visit, is_from_the_page: bool) -> None:
        if self._gpu_engine and is_from_the_page:
            visit.cpu_drafts_at = min(visit.cpu_drafts_at, time.monotonic() + _GPU_WAIT_SECONDS)
        else:
            _draft(visit.store, self._engine)


def _draft(store: Store, engine: Engine) -> None:
    for _ in draft_waiting(store, engine):
        pass


@contextmanager
def run_demo(settings: Settings) -> Iterator[Running]:
    """It never opens the operator's own store."""
    if settings.zero_gpu:
        engine = Engine.load(settings.model, device="cpu")
        gpu_engine = zero_gpu.gpu_engines(engine, settings.model)
    else:
        engine, gpu_engine = Engine.load(settings.model), None
    with (
        tempfile.TemporaryDirectory(prefix="cxrcap-demo-") as folder,
        DemoDoor(replace(settings, home=Path(folder)), engine, gpu_engine) as door,
    ):
        checks = {"expiry": lambda: not door.problem}
        on_gpu = door.draft_on_gpu if gpu_engine else None
        yield Running(door, [health_route(checks)], Path(folder, "uploads"), on_gpu)
