"""Files, zips and discs into studies. Only a file with no image in it is turned away."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from ..errors import FilmError, NoImageError, TooManyError
from ..imaging.disc import MISSING, find_discs
from ..imaging.limits import check_file_size
from ..imaging.parsing import is_dicom
from ..imaging.read import ZIP_PREFIX, open_file
from ..imaging.zips import unzip
from ..store import inbox
from ..store.database import Store, StoreError
from ..store.intake import Source, import_film
from ..store.records import Arrival
from ..store.statuses import ImportOutcome
from .context import Context

_NOT_OF_THE_DISC = "This file is on a patient disc, but is not one of its DICOM films."
_PREAMBLE_BYTES = 132


def upload(context: Context, name: str, stream: IO[bytes], on_disc: bool = False) -> list[Arrival]:
    return _collect(context, import_stream(context.store, name, stream, context.source, on_disc))


def upload_files(context: Context, files: Sequence[str]) -> list[Arrival]:
    return _collect(context, import_files(context.store, files, context.source))


def upload_path(context: Context, path: str) -> list[Arrival]:
    """One file, which is never taken for the index of a disc."""
    return _collect(context, import_path(context.store, path, context.source))


def receive(store: Store, name: str, content: bytes, source: Source) -> Arrival | None:
    """An object from a DICOM sender. None if it is no film, and was kept apart from them."""
    try:
        return import_film(store, name, content, source)
    except NoImageError:
        inbox.keep_other_object(store, content, source.name)
        return None


def _collect(context: Context, arrivals: Iterable[Arrival]) -> list[Arrival]:
    """If an upload is cut short, its caller still hears of the films that were stored."""
    collected = []
    try:
        for arrival in arrivals:
            collected.append(arrival)
            context.on_film()
    except (TooManyError, StoreError) as error:
        if not any(arrival.study for arrival in collected):
            raise
        rest = Arrival("The rest of this upload", ImportOutcome.REJECTED, reason=str(error))
        collected.append(rest)
    return collected


def import_files(store: Store, files: Sequence[str], source: Source) -> Iterator[Arrival]:
    discs = find_discs(files)
    for file in files:
        yield from import_path(store, file, source, discs.hold(file))
    yield from (Arrival(film, ImportOutcome.REJECTED, reason=MISSING) for film in discs.missing)


def import_path(
    store: Store, path: str, source: Source, on_disc: bool = False
) -> Iterator[Arrival]:
    try:
        with open_file(Path(path)) as stream:
            yield from import_stream(store, path, stream, source, on_disc)
    except FilmError as error:
        yield Arrival(path, ImportOutcome.REJECTED, reason=str(error))


def import_stream(
    store: Store, name: str, stream: IO[bytes], source: Source, on_disc: bool = False
) -> Iterator[Arrival]:
    """`on_disc`: it lies beside or below a DICOMDIR."""
    size = stream.seek(0, 2)
    stream.seek(0)
    start = stream.read(_PREAMBLE_BYTES)
    stream.seek(0)
    try:
        if on_disc and _is_not_a_film(start):
            yield Arrival(name, ImportOutcome.SKIPPED, reason=_NOT_OF_THE_DISC)
        elif start.startswith(ZIP_PREFIX):
            for member in unzip(name, stream):
                yield _arrival(store, *member, source)
        else:
            check_file_size(size)
            yield _arrival(store, name, stream.read(), on_disc, source)
    except FilmError as error:
        yield Arrival(name, ImportOutcome.REJECTED, reason=str(error))


def _is_not_a_film(start: bytes) -> bool:
    """A film that a bad disc gave as nothing, or as zeros, must not pass for its viewer's file."""
    return any(start[:_PREAMBLE_BYTES]) and not is_dicom(start)


def _arrival(
    store: Store, name: str, content: bytes | FilmError, on_disc: bool, source: Source
) -> Arrival:
    if isinstance(content, FilmError):
        return Arrival(name, ImportOutcome.REJECTED, reason=str(content))
    if on_disc and _is_not_a_film(content):
        return Arrival(name, ImportOutcome.SKIPPED, reason=_NOT_OF_THE_DISC)
    try:
        return import_film(store, name, content, source)
    except FilmError as error:
        if on_disc and isinstance(error, NoImageError):
            return Arrival(name, ImportOutcome.SKIPPED, reason=_NOT_OF_THE_DISC)
        return Arrival(name, ImportOutcome.REJECTED, reason=str(error))
