"""For a load balancer or a monitor. It needs no login, so it says only what is well."""

from collections.abc import Callable, Mapping

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cxrcap.errors import CxrcapError


def _passes(check: Callable[[], object]) -> bool:
    try:
        return bool(check())
    except (CxrcapError, OSError):
        return False


def health_route(checks: Mapping[str, Callable[[], object]]) -> Route:
    def health(_request: Request) -> Response:
        results = {name: _passes(check) for name, check in checks.items()}
        is_healthy = all(results.values())
        body = {"status": "ok" if is_healthy else "failing", "checks": results}
        return JSONResponse(body, 200 if is_healthy else 503)

    return Route("/health", health)
