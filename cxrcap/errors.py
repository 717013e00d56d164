"""Errors whose messages are written for the user and hold no patient details."""

import sys
from typing import ClassVar

from .support.errors import SafeMessageError


class CxrcapError(SafeMessageError):
    """Something the user can put right; the message says what and how."""


class FilmError(CxrcapError):
    """This file gets no draft."""

    status: ClassVar[str]


class UnreadableFilmError(FilmError):
    """The file is missing, damaged, too large or not an image."""

    status = "failed"


class RefusedFilmError(FilmError):
    """The file can be read, but it is not a frontal chest radiograph."""

    status = "refused"


class ChildFilmError(RefusedFilmError):
    """A child's film, which is drafted only on request."""


class LateralFilmError(RefusedFilmError):
    """A chest radiograph from the side: shown beside its frontal, never drafted."""


class NoImageError(RefusedFilmError):
    """A whole DICOM object that is not a film, such as a report or a presentation state."""


class ModelError(CxrcapError):
    """A model folder is missing, incomplete or in another format."""


class NotFoundError(CxrcapError):
    """No stored study, film or draft has this id."""


class ConflictError(CxrcapError):
    """Someone else changed the report first."""


class LoginError(CxrcapError):
    """The caller is not known, or no longer."""


class ForbiddenError(CxrcapError):
    """The caller may not do this."""


class TooManyError(CxrcapError):
    """The caller has to wait before trying again."""


class SettingsError(CxrcapError):
    """An environment variable or a flag has a value that cannot be used."""


class PacsError(CxrcapError):
    """The PACS did not store an object, but may later."""

    def __init__(self, message: str, is_reachable: bool = False) -> None:
        super().__init__(message)
        self.is_reachable = is_reachable


class PacsRefusalError(CxrcapError):
    """The PACS will not store this object; sending it again would change nothing."""


class MissingExtraError(CxrcapError):
    """An optional library is needed, and is not installed."""

    def __init__(self, library: str) -> None:
        super().__init__(
            f"This needs {library}, which is not installed. In cxrcap's folder, run: "
            f'{sys.executable} -m pip install ".[research]"'
        )
