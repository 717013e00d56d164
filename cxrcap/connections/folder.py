"""Imports what appears in a folder. It only reads: nothing there is moved, changed or deleted."""

import hashlib
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ..errors import CxrcapError, FilmError, SettingsError
from ..imaging.parsing import is_dicom
from ..imaging.read import open_file, walk
from ..service.importing import import_stream
from ..settings import Settings
from ..store import inbox
from ..store.database import Store
from ..store.intake import Source
from ..store.records import Arrival
from ..store.statuses import ImportOutcome
from ..support.background import Worker
from .discs import WatchedDiscs

_NAME = "Watched folder"
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart")
_ZERO_TAIL_BYTES = 512
_PREAMBLE_BYTES = 132
LONGEST_WAIT_SECONDS = 60


class Watcher(Worker):
    """It polls, because network shares send no change events."""

    activity = "Watching the folder"

    def __init__(
        self, store: Store, folder: Path, settings: Settings, on_film: Callable[[], None]
    ) -> None:
        super().__init__()
        if not folder.is_dir():
            raise SettingsError(f"CXRCAP_WATCH names {folder}, which is not a folder.")
        if folder.is_relative_to(store.home) or store.home.is_relative_to(folder):
            raise SettingsError("CXRCAP_WATCH and CXRCAP_HOME must not lie inside each other.")
        self._store, self._folder, self._on_film = store, folder, on_film
        self._source = Source(_NAME, is_unattended=True, settings=settings, restores_erased=False)
        self._done = inbox.watched_files(store)
        self._unchanged_since: dict[str, float] = {}
        self._unreadable: set[str] = set()
        self._disc_films: set[str] = set()

    def work(self) -> None:
        """A file is taken once two rounds find it unchanged, and again if it changes later."""
        if not self._folder.is_dir():
            raise CxrcapError(f"{self._folder} is gone. Is its disk or share still mounted?")
        paths = [p for p in walk([str(self._folder)]) if not p.lower().endswith(_UNFINISHED)]
        new = {
            fingerprint: path
            for path in paths
            if (fingerprint := _fingerprint(path)) not in self._done
        }
        unchanged = {
            fingerprint: path
            for fingerprint, path in new.items()
            if fingerprint in self._unchanged_since
        }
        self._unchanged_since = {m: self._unchanged_since.get(m, time.monotonic()) for m in new}
        if not unchanged:
            return
        discs = WatchedDiscs(self._folder, paths)
        is_copy_under_way = len(unchanged) < len(new)
        if discs.films - self._disc_films:
            unchanged |= self._refused_before_index(discs, paths)
        self._disc_films = discs.films
        for fingerprint, path in unchanged.items():
            if not self.stopping:
                self._import(fingerprint, path, discs.hold(path), is_copy_under_way)

    def _refused_before_index(self, discs: WatchedDiscs, paths: list[str]) -> dict[str, str]:
        """A viewer that was copied well before its disc's index was taken for bad films."""
        names = [Path(name) for name in inbox.rejected_names(self._store, _NAME)]
        refused = {str(self._folder / x) for name in names for x in (name, *name.parents)}  # a zip
        by_fingerprint = {
            _fingerprint(path): path for path in paths if path in refused and discs.hold(path)
        }
        return {
            fingerprint: path
            for fingerprint, path in by_fingerprint.items()
            if fingerprint in self._done
        }

    def _import(self, fingerprint: str, path: str, on_disc: bool, is_copy_under_way: bool) -> None:
        name, arrivals = os.path.relpath(path, self._folder), []
        try:
            with open_file(Path(path)) as stream:
                quiet_seconds = time.monotonic() - self._unchanged_since.get(fingerprint, -math.inf)
                # What is not DICOM may turn out to be a disc's, once the index has come.
                awaits_index = is_copy_under_way and not is_dicom(stream.read(_PREAMBLE_BYTES))
                if quiet_seconds < LONGEST_WAIT_SECONDS and (
                    awaits_index or _ends_in_zeros(stream)
                ):
                    return
                for arrival in import_stream(self._store, name, stream, self._source, on_disc):
                    arrivals.append(arrival)
                    self._on_film()
        except FilmError as error:  # locked, forbidden or gone: it may open in a later round
            if fingerprint not in self._unreadable and os.path.lexists(path):
                self._unreadable.add(fingerprint)
                refusal = Arrival(name, ImportOutcome.REJECTED, reason=str(error))
                inbox.note_arrivals(self._store, _NAME, name, [refusal])
            return
        inbox.note_arrivals(self._store, _NAME, name, arrivals)
        inbox.remember_file(self._store, fingerprint)
        self._done.add(fingerprint)


def _ends_in_zeros(stream: BinaryIO) -> bool:
    """Windows sizes a copy first and fills it later, so such a file may yet be completed."""
    stream.seek(max(stream.seek(0, os.SEEK_END) - _ZERO_TAIL_BYTES, 0))
    return not any(stream.read())


def _fingerprint(path: str) -> str:
    try:
        stat = os.stat(path)
        # A copy can take its full size at once, and get its source's modification time at the end.
        state = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    except OSError:
        state = ""
    return hashlib.sha256(os.fsencode(f"{path}\0{state}")).hexdigest()
