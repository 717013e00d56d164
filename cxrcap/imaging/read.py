"""Any film file to a `Radiograph`, judged by its content and never by its name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from PIL import UnidentifiedImageError

from ..errors import FilmError, UnreadableFilmError
from .dicom import read_dicom
from .limits import check_file_size
from .parsing import is_dicom
from .radiograph import Radiograph
from .raster import read_raster
from .zipindex import open_zip

ZIP_PREFIX = b"PK\x03\x04"

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def read_film(path: str | os.PathLike[str]) -> Radiograph:
    """Raises `UnreadableFilmError`, or `RefusedFilmError` for DICOM that holds no image."""
    return decode_film(read_file(path))


def read_file(path: str | os.PathLike[str]) -> bytes:
    with open_file(Path(path)) as stream:
        check_file_size(os.fstat(stream.fileno()).st_size)
        return stream.read()


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.exists() and not path.is_file():
            raise UnreadableFilmError(
                "This is not a regular file, nor a folder that can be listed."
            )
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise UnreadableFilmError(f"The file cannot be read: {error.strerror}.") from error


def decode_film(content: bytes) -> Radiograph:
    if not content:
        raise UnreadableFilmError("The file is empty.")
    if content.startswith(ZIP_PREFIX):
        open_zip(BytesIO(content))  # which names a document that is stored as a zip
        raise UnreadableFilmError("This is a zip, not a film. Unzip it, or import it.")
    try:
        return (read_dicom if is_dicom(content) else read_raster)(content)
    except FilmError:
        raise
    except UnidentifiedImageError as error:
        raise UnreadableFilmError(
            "This is not a DICOM, PNG, JPEG, TIFF, BMP or WebP image, or its header is damaged."
        ) from error
    except Exception as error:  # the parsers meet damage with errors of every type
        raise UnreadableFilmError(
            f"This {'DICOM' if is_dicom(content) else 'image'} file is cut short or damaged. "
            "Export it again."
        ) from error


def is_system_file(name: str) -> bool:
    """What operating systems leave in folders and archives."""
    return name.startswith(".") or name.lower() in _SYSTEM_FILES


def walk(paths: Iterable[str]) -> Iterator[str]:
    """Files as given, and the files in each folder, in name order."""
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        unreadable: list[OSError] = []
        for folder, subfolders, names in os.walk(path, onerror=unreadable.append):
            subfolders[:] = sorted(name for name in subfolders if not is_system_file(name))
            yield from (os.path.join(folder, n) for n in sorted(names) if not is_system_file(n))
        # Passed on, so that each is reported as a failure instead of skipped in silence.
        yield from (error.filename for error in unreadable)
