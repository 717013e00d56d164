"""The app as a site runs it: one store, with the work that goes on beside the page."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from cxrcap import Engine
from cxrcap.connections.manager import Connections
from cxrcap.models.device import choose_device
from cxrcap.service.drafter import Drafter
from cxrcap.settings import Settings
from cxrcap.store import outcomes, queue
from cxrcap.store.database import Store
from cxrcap.store.erasure import finish_erasures
from cxrcap.support.background import Worker

from .access.authenticator import SiteAuthenticator, require_accounts_if_shared
from .access.login import login_routes
from .deployment import Deployment
from .routes.health import health_route

_ABANDONED_SECONDS = 3600
_PREFIX = "cxrcap-cache-"


class _Cleaner(Worker):
    """Clears what a killed process or a lost client left behind, and keeps Insights ready."""

    activity = "Tidying the store"
    pause_seconds = 60

    def __init__(self, store: Store, uploads: Path) -> None:
        super().__init__()
        self._store, self._uploads = store, uploads

    def work(self) -> None:
        self._store.archive.make_space()
        finish_erasures(self._store)
        outcomes.insights(self._store)
        self._uploads.touch()  # a folder in use never looks abandoned
        for path in (*self._uploads.iterdir(), *self._uploads.parent.glob(f"{_PREFIX}*")):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


@contextmanager
def run_site(settings: Settings) -> Iterator[Deployment]:
    choose_device(settings.device)  # a wrong one is refused before a store is made or upgraded
    with closing(Store.of(settings)) as store:
        require_accounts_if_shared(settings, store)
        engine = Engine.load(settings.model, settings.device)
        drafter = Drafter(store, engine)
        connections = Connections(store, settings, drafter.wake)
        authenticator = SiteAuthenticator(settings, store, engine, connections, drafter.wake)
        checks = {
            "database": lambda: queue.waiting(store) >= 0,
            "disk": store.archive.has_space,
            "drafting": lambda: not drafter.problem,
        }
        routes = [health_route(checks), *login_routes(settings, store, authenticator)]
        with store.explaining_failures():
            (store.home / "uploads").mkdir(mode=0o700, exist_ok=True)
            uploads = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=store.home / "uploads")
        with uploads, drafter, connections, _Cleaner(store, Path(uploads.name)):
            yield Deployment(authenticator, routes, Path(uploads.name))
