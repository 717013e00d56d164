"""cxrcap users"""

import getpass
import sys
from argparse import Namespace

from ..errors import CxrcapError
from ..settings import Settings
from ..store import accounts
from ..store.audit import at_the_command_line
from ..store.database import Store
from ..store.serialisation import as_json
from .console import print_rows, say


def run(options: Namespace, settings: Settings) -> int:
    store, by = Store.of(settings, create=options.action == "add"), at_the_command_line()
    if options.action == "list":
        print_rows(map(as_json, accounts.all_accounts(store)), "{role:6}  {name}", options)
        return 0
    if options.action == "add":
        password = None if options.no_password else _new_password()
        accounts.add(store, options.name, "admin" if options.admin else "reader", password, by)
    elif options.action == "password":
        accounts.set_password(store, options.name, _new_password(), by)
    elif options.action == "role":
        accounts.set_role(store, options.name, options.role, by)
    elif options.action == "remove-all":
        accounts.remove_all(store, by)
    else:
        accounts.remove(store, options.name, by)
    say(f"Done, for the store {store.backend.name}.")
    return 0


def _new_password() -> str:
    """Never an argument, which other users of the computer could see."""
    if sys.stdin and not sys.stdin.isatty():
        try:
            return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise CxrcapError("The password is not UTF-8 text. Nothing was changed.") from None
    if (password := getpass.getpass("New password: ")) != getpass.getpass("Again: "):
        raise CxrcapError("The two passwords differ. Nothing was changed.")
    return password
