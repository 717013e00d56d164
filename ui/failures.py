"""How an error reaches the caller and the log."""

import logging

from fastapi import Response
from fastapi.responses import JSONResponse

from cxrcap import errors
from cxrcap.store.database import StoreError
from cxrcap.support.background import explain

_STATUS_CODES = {
    errors.LoginError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooManyError: 429,
    StoreError: 503,
}

_log = logging.getLogger(__name__)


def log_failure(error: Exception) -> str:
    """Returns what to tell the caller. The error's own message can quote a patient."""
    _log.error("A request failed. %s", explain(error))
    return "The server failed. Its log says where."


def status_of(error: errors.CxrcapError) -> int:
    return _STATUS_CODES.get(type(error), 400)


def refusal(error: errors.CxrcapError) -> Response:
    # A caller that learns this can ask again, for a child's film.
    hint = {"is_child": True} if isinstance(error, errors.ChildFilmError) else {}
    return JSONResponse({"error": str(error), **hint}, status_of(error))
