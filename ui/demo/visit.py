"""One visitor's stay."""

import math
import secrets
import shutil
import tempfile
import time
from pathlib import Path

from cxrcap import Engine
from cxrcap.service.drafter import draft_waiting
from cxrcap.store.database import Store


class Visit:
    def __init__(self, folder: Path, seconds: float) -> None:
        self.store = Store(Path(tempfile.mkdtemp(dir=folder)))
        self.secret = secrets.token_hex(16)
        self.numbers: dict[str, int] = {}  # by a study's new UID
        self.last_request_at = time.monotonic()
        self.ends_at = self.last_request_at + seconds
        self.cpu_drafts_at = math.inf  # until then, its films are left to the GPU

    def draft(self, engine: Engine) -> None:
        for _ in draft_waiting(self.store, engine):
            pass

    def end(self) -> None:
        self.store.close()
        shutil.rmtree(self.store.home, ignore_errors=True)
