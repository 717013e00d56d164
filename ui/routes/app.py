"""Routes as an app that can be mounted."""

from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response

from cxrcap import errors

from ..failures import refusal


def build_app(routes: APIRouter, **options: Any) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another site.
    handlers: dict[Any, Any] = {errors.CxrcapError: _explain}
    app = FastAPI(docs_url=None, redoc_url=None, exception_handlers=handlers, **options)
    app.include_router(routes)
    return app


async def _explain(_request: Request, error: errors.CxrcapError) -> Response:
    return refusal(error)
