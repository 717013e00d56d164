"""Who is asking: the one local reader, someone logged in, or someone whom a proxy vouches for."""

from collections.abc import Callable
from urllib.parse import unquote

from starlette.requests import Request

from cxrcap import Engine
from cxrcap.connections.manager import Connections
from cxrcap.errors import ForbiddenError, LoginError, SettingsError
from cxrcap.settings import Settings
from cxrcap.store import accounts, logins
from cxrcap.store.accounts import User
from cxrcap.store.database import Store

from ..context import RequestContext
from .addresses import comes_through_proxy

COOKIE = "cxrcap_login"
LOGGED_OUT_COOKIE = "cxrcap_logged_out"  # the page sets it, since it cannot delete the other
_HOW_TO_ADD = "Add one with: cxrcap users add NAME --admin"
_FORWARDING_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def require_accounts_if_shared(settings: Settings, store: Store) -> None:
    if settings.is_shared and not settings.proxy_header and not accounts.any_exist(store):
        raise SettingsError(
            f"Other computers could reach the page at {settings.url or settings.host}, "
            f"so it needs accounts, and there are none. {_HOW_TO_ADD}"
        )


class SiteAuthenticator:
    """Everyone who is let in shares one worklist."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        engine: Engine,
        connections: Connections,
        on_film: Callable[[], None],
    ) -> None:
        self._settings, self._store, self._on_film = settings, store, on_film
        self._engine, self._connections = engine, connections
        self._is_locked = settings.is_shared

    def needs_login(self) -> bool:
        """The first account locks a running page. Removing the last does not open it."""
        self._is_locked = self._is_locked or accounts.any_exist(self._store)
        return self._is_locked and not self._settings.proxy_header

    def authenticate(self, request: Request) -> RequestContext:
        if needs_login := self.needs_login():
            user = self._logged_in(request)
        else:
            user = (
                self._named_by_proxy(request)
                if self._settings.proxy_header
                else self._local(request)
            )
        # A page left open must not sign in the name of whoever has logged in since.
        if unquote(request.headers.get("x-reader", "")) not in ("", user.name):
            raise LoginError("Someone else has logged in in this browser.")
        return RequestContext(
            self._settings,
            self._store,
            user,
            self._on_film,
            engine=self._engine,
            connections=self._connections,
            can_log_out=needs_login,
        )

    def _logged_in(self, request: Request) -> User:
        token = request.cookies.get(COOKIE, "")
        if LOGGED_OUT_COOKIE in request.cookies:  # while the server was out of reach
            logins.log_out(self._store, token)
        if user := logins.user_of(self._store, token):
            return user
        raise LoginError("You are not logged in.")

    def _named_by_proxy(self, request: Request) -> User:
        if not comes_through_proxy(request, self._settings):
            raise ForbiddenError(f"cxrcap answers only through {self._settings.url}.")
        names = request.headers.getlist(self._settings.proxy_header)
        name = names[0].encode("latin-1").decode(errors="replace").strip() if names else ""
        if len(names) != 1 or not accounts.is_name(name):
            raise ForbiddenError(f"The proxy gave no one name in {self._settings.proxy_header}.")
        return accounts.proxy_user(self._store, name)

    def _local(self, request: Request) -> User:
        if any(header in request.headers for header in _FORWARDING_HEADERS):
            raise ForbiddenError(f"Behind a proxy, cxrcap needs accounts. {_HOW_TO_ADD}")
        return User(self._settings.reader, is_admin=True)
