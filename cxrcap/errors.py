"""Errors whose messages are written for the user and hold no patient details."""

from typing import ClassVar


class CxrcapError(Exception):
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


class LateralFilmError(RefusedFilmError):
    """A chest radiograph from the side: shown beside its frontal, never drafted."""


class ModelError(CxrcapError):
    """A model folder is missing, incomplete or in another format."""


class NotFoundError(CxrcapError):
    """No stored study, film or draft has this id."""


class ConflictError(CxrcapError):
    """Someone else changed the report first."""
