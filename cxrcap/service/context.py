"""Who is acting, and on which store."""

from collections.abc import Callable
from dataclasses import dataclass

from ..errors import ForbiddenError
from ..settings import Settings
from ..store.accounts import User
from ..store.audit import at_the_command_line
from ..store.database import Store
from ..store.intake import Anonymiser, Source


@dataclass(frozen=True)
class Context:
    """A use case acts for `user`, whom the audit log names."""

    settings: Settings
    store: Store
    user: User
    on_film: Callable[[], None] = lambda: None  # hears of each file in an upload
    on_redraft: Callable[[], None] = lambda: None  # may raise, before the model reads a film again
    anonymise: Anonymiser | None = None

    @property
    def source(self) -> Source:
        return Source(self.user.name, anonymise=self.anonymise)

    def require_admin(self) -> None:
        if not self.user.is_admin:
            raise ForbiddenError("Only an admin may do this.")


def command_context(settings: Settings, create: bool = True) -> Context:
    """Whoever can open the store's files can do anything with them, so is an admin."""
    return Context(settings, Store.of(settings, create), User(at_the_command_line(), is_admin=True))
