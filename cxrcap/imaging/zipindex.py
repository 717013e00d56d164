"""Opening a zip's index, and telling a zip of files from a document that is stored as one."""

import zipfile
from typing import IO, Any, cast

from ..errors import UnreadableFilmError
from . import limits

_MAX_INDEX_BYTES = 8 * 2**20  # far more than the most files allowed can need
_OFFICE_FOLDERS = {
    "word": "a Word document",
    "xl": "an Excel workbook",
    "ppt": "a PowerPoint presentation",
    "_rels": "an Office document",
}


def zip_too_large() -> UnreadableFilmError:
    return UnreadableFilmError(
        f"A zip may hold {limits.MAX_ZIP_FILES:,} files and "
        f"{limits.MAX_UNZIPPED_BYTES // 2**30} GB, with the zips inside it. Split this one."
    )


class _IndexLimit:
    """`ZipFile` takes in its whole index with one read, before the files can be counted."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.applies = stream, True

    def read(self, size: int = -1) -> bytes:
        if self.applies and size > _MAX_INDEX_BYTES:
            raise zip_too_large()
        return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def open_zip(stream: IO[bytes]) -> zipfile.ZipFile:
    """Raises `UnreadableFilmError` for a damaged zip, and for a document or a program."""
    limited = _IndexLimit(stream)
    try:
        archive = zipfile.ZipFile(cast(IO[bytes], limited))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UnreadableFilmError("This zip is cut short or damaged.") from error
    limited.applies = False
    if kind := _kind_of_package(set(archive.namelist())):
        raise UnreadableFilmError(
            f"This is {kind}, not a film. Upload the film itself, as DICOM, PNG or JPEG."
        )
    return archive


def _kind_of_package(names: set[str]) -> str | None:
    """Some archivers add a manifest or a list of types to any zip, so that alone is not enough."""
    folders = {name.partition("/")[0] for name in names if "/" in name}
    if "[Content_Types].xml" in names:
        return next((kind for name, kind in _OFFICE_FOLDERS.items() if name in folders), None)
    if "mimetype" in names and "META-INF/container.xml" in names:
        return "an e-book"
    if "mimetype" in names and ("META-INF" in folders or "content.xml" in names):
        return "an OpenDocument file"
    if "Index/Document.iwa" in names:
        return "a Pages, Numbers or Keynote document"
    has_classes = any(name.endswith(".class") for name in names)
    if "AndroidManifest.xml" in names or ("META-INF/MANIFEST.MF" in names and has_classes):
        return "a program"
    return None
