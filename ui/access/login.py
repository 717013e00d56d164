"""The login form. gradio_client's `auth` posts to it as well."""

import html
from pathlib import Path
from string import Template

from fastapi.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from cxrcap.errors import CxrcapError
from cxrcap.settings import Settings
from cxrcap.store import logins
from cxrcap.store.database import Store

from ..failures import refusal, status_of
from .addresses import caller_address
from .authenticator import COOKIE, LOGGED_OUT_COOKIE, SiteAuthenticator

_FORM = Path(__file__).parents[1] / "static" / "login.html"


def _form(name: str = "", problem: str = "", status: int = 200) -> Response:
    page = Template(_FORM.read_text(encoding="utf-8"))
    return HTMLResponse(
        page.substitute(name=html.escape(name), problem=html.escape(problem)), status
    )


def login_routes(settings: Settings, store: Store, authenticator: SiteAuthenticator) -> list[Route]:
    def show(_request: Request) -> Response:
        return _form() if authenticator.needs_login() else RedirectResponse("/", 303)

    async def log_in(request: Request) -> Response:
        async with request.form() as form:
            name, password = (str(form.get(field, "")) for field in ("username", "password"))
        is_browser = "text/html" in request.headers.get("accept", "")
        address = caller_address(request, settings)
        try:
            if not await run_in_threadpool(authenticator.needs_login):
                raise CxrcapError("This server takes no passwords.")
            token = await run_in_threadpool(logins.log_in, store, name, password, address)
        except CxrcapError as error:
            return _form(name, str(error), status_of(error)) if is_browser else refusal(error)
        answer = RedirectResponse("/", 303) if is_browser else JSONResponse({"success": True})
        is_secure = request.headers.get("origin", str(request.url)).startswith("https:")
        answer.set_cookie(COOKIE, token, secure=is_secure, httponly=True, samesite="lax")
        if LOGGED_OUT_COOKIE in request.cookies:
            await run_in_threadpool(logins.log_out, store, request.cookies.get(COOKIE, ""))
            answer.delete_cookie(LOGGED_OUT_COOKIE)
        return answer

    def log_out(request: Request) -> Response:
        answer: Response = JSONResponse({"success": True})
        try:
            logins.log_out(store, request.cookies.get(COOKIE, ""))
        except CxrcapError as error:
            answer = refusal(error)
        answer.delete_cookie(COOKIE)
        answer.delete_cookie(LOGGED_OUT_COOKIE)
        return answer

    return [
        Route("/login", show),
        Route("/login", log_in, methods=["POST"]),
        Route("/logout", log_out, methods=["POST"]),
        Route("/logout", show),  # or Gradio's own would answer
    ]
