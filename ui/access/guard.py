"""Every request passes here: which site sent it, whether its path is open, and who is asking."""

import re
from typing import Protocol
from urllib.parse import urlsplit

from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cxrcap.errors import CxrcapError, ForbiddenError, LoginError
from cxrcap.settings import Settings, is_loopback

from ..context import RequestContext
from ..failures import log_failure, refusal
from .addresses import parsed

# Gradio has many more routes, such as those that serve files. What is not listed is closed.
_BEFORE_LOGIN = re.compile(r"/(login|logout|health|favicon\.ico|gradio_api/startup-events)")
_CODE = re.compile(r"/(theme\.css|manifest\.json|(assets|static|svelte|page/static)/.+)")
_PAGE = re.compile(r"/(config|gradio_api/info)?/?")
_OWN_ROUTES = re.compile(r"/(page|api/v1)/.+")
_GRADIO_CLIENT = re.compile(r"/gradio_api/(upload|cancel|reset|(queue|call|heartbeat)/.+)/?")
_GPU_EVENT = re.compile(r"/gradio_api/queue/(join|data)")  # it names its visitor in its data
UPLOADS = ("/page/films", "/api/v1/studies", "/gradio_api/upload")  # with limits of their own
MAX_BODY_BYTES = 2**20


class Authenticator(Protocol):
    def authenticate(self, request: Request) -> RequestContext:
        """Raises `LoginError`, `ForbiddenError` or `TooManyError`."""


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, authenticator: Authenticator) -> None:
        self._app, self._settings, self._authenticator = app, settings, authenticator
        framed_by = "https://huggingface.co" if settings.demo else "'none'"
        self._headers = {
            # Gradio needs inline scripts and eval; what matters is that nothing loads elsewhere.
            "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: "
            f"blob:; form-action 'self'; base-uri 'self'; frame-ancestors {framed_by}",
            "Cross-Origin-Resource-Policy": "same-origin",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path, has_started = scope["path"], False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_started
            if message["type"] == "http.response.start":
                has_started, headers = True, MutableHeaders(scope=message)
                headers.update(self._headers)
                if not path.startswith("/assets/"):  # those are named by their content
                    headers["Cache-Control"] = "no-cache" if _CODE.fullmatch(path) else "no-store"
            await send(message)

        try:
            answer = await self._refusal_of(Request(scope)) or self._app
            if self._settings.url:  # Gradio builds the page's links from these
                url, headers = urlsplit(self._settings.url), MutableHeaders(scope=scope)
                headers.update({"X-Forwarded-Proto": url.scheme, "X-Forwarded-Host": url.netloc})
            await answer(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:  # or the server would log its message
            failure = JSONResponse({"error": log_failure(error)}, 500)
            if not has_started:
                await failure(scope, receive, send_with_headers)

    async def _refusal_of(self, request: Request) -> Response | None:
        path, is_demo = request.scope["path"], self._settings.demo
        try:
            if path != "/health":  # a load balancer may call by any name
                self._check_site(request)
            _check_size(request)
            if _BEFORE_LOGIN.fullmatch(path):
                return None
            if _CODE.fullmatch(path) or _PAGE.fullmatch(path):
                if is_demo:
                    return None
            elif is_demo and self._settings.zero_gpu and _GPU_EVENT.fullmatch(path):
                return None
            elif not (
                _OWN_ROUTES.fullmatch(path) or (_GRADIO_CLIENT.fullmatch(path) and not is_demo)
            ):
                raise ForbiddenError("cxrcap does not serve this path.")
            request.state.context = await run_in_threadpool(
                self._authenticator.authenticate, request
            )
        except CxrcapError as error:
            if path == "/" and isinstance(error, LoginError):
                return RedirectResponse("/login", 303)
            # Gradio starts only if its own request for the page gets this answer, or the page.
            if path == "/" and request.method == "HEAD":
                return Response(status_code=401)
            return refusal(error)
        return None

    def _check_site(self, request: Request) -> None:
        """Another site can send requests, or point a name of its own at this address."""
        headers, settings = request.headers, self._settings
        host = headers.get("host", "").lower()
        own_origins = (f"http://{host}", f"https://{host}", settings.url or None)
        is_visit = request.method == "GET" and request.scope["path"] in ("/", "/login")
        is_from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if headers.get("origin", own_origins[0]) not in own_origins or (
            is_from_elsewhere and not is_visit
        ):
            raise ForbiddenError("cxrcap answers only its own page, not another web site.")

        name = re.sub(r":\d*$", "", host).strip("[]")
        if settings.url:
            own_names = (urlsplit(settings.url).hostname, settings.host.lower(), "localhost")
            is_known = name in own_names or bool(parsed(name))
        else:  # a stranger's name gets no one's cookie
            is_known = settings.is_shared or is_loopback(name)
        if not is_known:
            raise ForbiddenError(
                "cxrcap is not set up for this host name. Use localhost, or set CXRCAP_URL."
            )


def _check_size(request: Request) -> None:
    headers = request.headers
    is_unbounded = "transfer-encoding" in headers
    if request.scope["path"] not in UPLOADS and (
        is_unbounded or int(headers.get("content-length", 0)) > MAX_BODY_BYTES
    ):
        raise CxrcapError("The request needs a Content-Length, of 1 MB at most.")
