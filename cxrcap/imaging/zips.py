"""The files in a zip, and in the zips inside it. Nothing is unpacked to disk."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from ..errors import FilmError, UnreadableFilmError
from . import limits
from .disc import MISSING, find_discs
from .read import ZIP_PREFIX, is_system_file
from .zipindex import open_zip, zip_too_large


class Member(NamedTuple):
    name: str
    content: bytes | FilmError
    on_disc: bool = False


@dataclass
class _RemainingLimits:
    files: int
    size: int

    def deduct(self, members: list[zipfile.ZipInfo]) -> None:
        self.files -= len(members)
        self.size -= sum(member.file_size for member in members)
        if min(self.files, self.size) < 0:
            raise zip_too_large()


def unzip(name: str, stream: IO[bytes]) -> Iterator[Member]:
    """Raises `FilmError` for the zip as a whole; a member's own error is its content."""
    limits.check_file_size(stream.seek(0, 2), limits.MAX_ZIP_BYTES)
    return _members(
        name, stream, _RemainingLimits(limits.MAX_ZIP_FILES, limits.MAX_UNZIPPED_BYTES), 1
    )


def _members(
    name: str, stream: IO[bytes], remaining: _RemainingLimits, depth: int
) -> Iterator[Member]:
    if depth > limits.MAX_ZIP_DEPTH:
        raise UnreadableFilmError(
            f"Zips may lie {limits.MAX_ZIP_DEPTH} deep inside each other. Unzip the outer ones."
        )
    archive = open_zip(stream)
    members = [member for member in archive.infolist() if _is_wanted(member)]
    if not members:
        raise UnreadableFilmError("This zip holds no files.")
    remaining.deduct(members)
    names = [member.filename for member in members]
    discs = find_discs(names, lambda index: _read(archive, archive.getinfo(index)))
    for member in members:
        member_name, on_disc = f"{name}/{member.filename}", discs.hold(member.filename)
        try:
            content = _read(archive, member)
            if content.startswith(ZIP_PREFIX) and not on_disc:
                yield from _members(member_name, BytesIO(content), remaining, depth + 1)
            else:
                yield Member(member_name, content, on_disc)
        except FilmError as error:
            if min(remaining.files, remaining.size) < 0:
                raise
            yield Member(member_name, error)
    yield from (Member(f"{name}/{film}", UnreadableFilmError(MISSING)) for film in discs.missing)


def _is_wanted(member: zipfile.ZipInfo) -> bool:
    parts = [part for part in PurePosixPath(member.filename).parts if part != ".."]
    return bool(parts) and not member.is_dir() and not any(map(is_system_file, parts))


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    limits.check_file_size(member.file_size)
    if member.flag_bits & 1:
        raise UnreadableFilmError("This file is protected by a password. Unzip it first.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnreadableFilmError("This file is zipped by an unusual method. Unzip it first.")
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # a member may understate its size
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise UnreadableFilmError("This file is damaged inside the zip.") from error
