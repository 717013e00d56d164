"""Film files as they arrived, and a bounded cache of their decoded levels."""

import errno
import hashlib
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import UnreadableFilmError
from ..imaging.radiograph import Levels, Radiograph
from ..imaging.read import decode_film
from ..support.files import write_whole

CACHE_BYTES = 2 * 2**30
_CACHE_FILES = 500
_CHECKSUM_BYTES = 4
_RESERVED_BYTES, _RESERVED_SHARE = 256 * 2**20, 0.05
_DIGEST = "[0-9a-f]" * 64  # the folder may have held other files before it became a store


class Archive:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._films, self._cache, self._others = home / "films", home / "cache", home / "others"

    def prepare(self) -> None:
        for folder in (self._films, self._cache, self._others):
            folder.mkdir(mode=0o700, exist_ok=True)

    def exists(self) -> bool:
        return self._cache.is_dir()

    def path(self, digest: str) -> Path:
        return self._films / digest[:2] / digest

    def digests(self) -> Iterator[str]:
        return (path.name for path in self._films.glob(f"*/{_DIGEST}"))

    def others(self) -> list[Path]:
        return sorted(self._others.glob(f"{_DIGEST}.dcm"))

    def is_whole(self, digest: str) -> bool:
        return not state_of(self.path(digest))

    def has_space(self, size: int = 0) -> bool:
        """Films leave the last of the disk free, so that reports can still be saved."""
        disk = shutil.disk_usage(self._home)
        return disk.free - size > min(_RESERVED_BYTES, disk.total * _RESERVED_SHARE)

    def make_space(self, size: int = 0) -> bool:
        """At the cost of the cache."""
        if not self.has_space(size):
            self._prune(0)
        return self.has_space(size)

    def keep(self, digest: str, content: bytes) -> None:
        self._keep(self.path(digest), content)

    def keep_other_object(self, content: bytes) -> None:
        """For an object that is no film, but whose sender is told that it was stored."""
        self._keep(self._others / f"{hashlib.sha256(content).hexdigest()}.dcm", content)

    def _keep(self, path: Path, content: bytes) -> None:
        if not self.make_space(len(content)):
            raise OSError(errno.ENOSPC, "its disk is full")
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(path, content)
        sync_folders(path.parent, path.parent.parent)

    def discard(self, digest: str) -> None:
        """The film or other object of this digest, its levels, and any unfinished copy."""
        for folder in (self.path(digest).parent, self._others, self._cache):
            for path in folder.glob(f"{digest}*"):
                path.unlink(missing_ok=True)
                sync_folders(folder)

    def content(self, digest: str) -> bytes:
        """The film's file. Raises `UnreadableFilmError` unless it is as it arrived."""
        content, fault = _verified(self.path(digest))
        if fault:
            raise UnreadableFilmError(
                f"The film is damaged in the store: its file {fault}. Import the same file again."
            )
        return content

    def read(self, digest: str) -> Radiograph:
        return decode_film(self.content(digest))

    def levels(self, digest: str) -> bytes:
        """Little-endian 16-bit levels, row by row. Decoding JPEG 2000 again would take seconds."""
        self.content(digest)  # a cached copy must not hide that the film is damaged
        with suppress(OSError):
            cached = (self._cache / digest).read_bytes()
            content = cached[:-_CHECKSUM_BYTES]
            if cached[-_CHECKSUM_BYTES:] == _checksum(digest, content):
                return content
        return level_bytes(self.decode_afresh(digest).levels)

    def decode_afresh(self, digest: str) -> Radiograph:
        """As `read`, and its levels replace any in the cache."""
        radiograph = self.read(digest)
        self.cache(digest, radiograph.levels)
        if not self.path(digest).exists():  # erased while it was being decoded
            (self._cache / digest).unlink(missing_ok=True)
        return radiograph

    def cache(self, digest: str, levels: Levels) -> None:
        content = level_bytes(levels)
        with suppress(OSError):  # a full disk costs only speed
            if self.has_space(len(content)):
                write_whole(self._cache / digest, content + _checksum(digest, content))
                self._prune(CACHE_BYTES)

    def _cached(self) -> list[os.DirEntry[str]]:
        return [file for file in os.scandir(self._cache) if fnmatchcase(file.name, f"{_DIGEST}*")]

    def _prune(self, most_bytes: int) -> None:
        with suppress(FileNotFoundError):  # another process is pruning
            files = sorted(self._cached(), key=lambda file: -file.stat().st_mtime)
            total = 0
            for count, file in enumerate(files):
                total += file.stat().st_size
                if total > most_bytes or count >= _CACHE_FILES:
                    os.unlink(file)


def _checksum(digest: str, levels: bytes) -> bytes:
    """With the digest in it, one film's levels cannot pass for another's."""
    return zlib.crc32(levels, zlib.crc32(digest.encode())).to_bytes(_CHECKSUM_BYTES, "little")


def _verified(path: Path) -> tuple[bytes, str]:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return b"", "is missing"
    except OSError as error:
        return b"", f"cannot be read ({error.strerror})"
    return content, "" if hashlib.sha256(content).hexdigest() == path.stem else "has changed"


def state_of(path: Path) -> str:
    """What is wrong with a stored file, or nothing if it has the digest that it is named by."""
    return _verified(path)[1]


def level_bytes(levels: Levels) -> bytes:
    return levels.astype("<u2", copy=False).tobytes()


def sync_folders(*folders: Path) -> None:
    """A new name outlasts a power cut only once its folder is on disk. Windows has no such call."""
    for folder in folders if os.name == "posix" else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
