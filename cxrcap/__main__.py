"""python -m cxrcap"""

import importlib
import os
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from .errors import CxrcapError, ModelError, SettingsError
from .exchange.formats import FORMATS
from .settings import Settings, add_flags
from .store.statuses import WorklistFilter

# The values of `CamMethod`, whose module loads OpenCV, which --help should not wait for.
CAM_METHODS = ("grad-cam", "grad-cam++", "hirescam")
_STUDY: dict[str, Any] = {"metavar": "STUDY", "help": "an id from `list`, or its start"}


class _Commands:
    def __init__(self, parser: ArgumentParser) -> None:
        self._commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, name: str, module: str, summary: str, *settings: str) -> ArgumentParser:
        """`module` runs it, and `settings` are the groups of flags that it takes."""
        command = self._commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module, action=name)
        add_flags(command, *settings)
        return command


def _add_output(command: ArgumentParser, is_table: bool = False) -> None:
    forms = command.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print JSON, one object a line")
    if is_table:
        forms.add_argument("--csv", action="store_true", help="print CSV, for a spreadsheet")


def _add_reading(commands: _Commands) -> None:
    draft = commands.add("draft", "draft", "print drafts; store nothing", "model", "device")
    draft.add_argument("--explain", action="store_true", help="add where the model looked")
    draft.add_argument("--figures", type=Path, metavar="DIR", help="save a figure for each film")
    draft.add_argument("--children", action="store_true", help="draft children's films too")
    draft.add_argument(
        "--cam", choices=CAM_METHODS, default=CAM_METHODS[0], help="how the heat maps are computed"
    )
    add = commands.add("import", "import_", "add films, zips and discs", "model", "device", "store")
    for command in (draft, add):
        command.add_argument("paths", nargs="+", metavar="PATH", help="films, or folders of them")
        _add_output(command)

    show = commands.add("list", "list_", "print the worklist", "store")
    choices = [one.value for one in WorklistFilter]
    show.add_argument("--show", choices=choices, default="all", help="default: all")
    show.add_argument("--search", default="", help="name, id, accession, date or file name")
    _add_output(show, is_table=True)


def _add_exchange(commands: _Commands) -> None:
    groups = ("store", "hospital")
    export = commands.add("export", "export", "save reports as PDF, FHIR or DICOM files", *groups)
    export.add_argument("studies", nargs="+", **_STUDY)
    export.add_argument(
        "--as", dest="formats", choices=FORMATS, action="append", help="repeatable; default: pdf"
    )
    export.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="default: here")
    export.add_argument("--revision", type=int, metavar="N", help="default: the latest")

    send = commands.add("send", "send", "send signed reports, and the outbox, to the PACS", *groups)
    send.add_argument("studies", nargs="*", **_STUDY)
    _add_output(commands.add("status", "status", "print what did not get through", *groups))
    commands.add("echo", "echo", "check that the PACS answers", "hospital")


def _add_users(commands: _Commands) -> None:
    users = _Commands(commands.add("users", "users", "manage accounts"))
    _add_output(users.add("list", "users", "print the accounts", "store"), is_table=True)
    add = users.add("add", "users", "add one; the password is asked for, or piped in", "store")
    password = users.add("password", "users", "set a password, and end the logins", "store")
    role = users.add("role", "users", "change a role", "store")
    remove = users.add("remove", "users", "remove one; its signatures stay", "store")
    users.add("remove-all", "users", "go back to a page with no logins, on loopback", "store")
    for command in (add, password, role, remove):
        command.add_argument("name", metavar="NAME", help="to log in and sign with")
    add.add_argument("--admin", action="store_true", help="may erase, and read the audit log")
    add.add_argument("--no-password", action="store_true", help="for a name from a trusted proxy")
    role.add_argument("role", choices=("reader", "admin"))


def _add_upkeep(commands: _Commands) -> None:
    audit = commands.add("audit", "audit", "print who did what", "store")
    audit.add_argument("--study", default="", **_STUDY)
    audit.add_argument("--user", default="", metavar="NAME")
    audit.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD", help="in UTC")
    _add_output(audit, is_table=True)

    erase = commands.add("erase", "erase", "erase studies for good", "store")
    erase.add_argument("studies", nargs="+", **_STUDY)
    erase.add_argument("--yes", action="store_true", help="do not ask first")

    backup = commands.add("backup", "upkeep", "copy the store, even while it is in use", "store")
    restore = commands.add("restore", "upkeep", "fill an empty store from a backup", "store")
    for command in (backup, restore):
        command.add_argument("folder", type=Path, metavar="DIR", help="the backup")
    commands.add("check", "upkeep", "check that the store is whole", "store")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="cxrcap",
        description="Draft chest X-ray reports. Research software, not a medical device.",
    )
    commands = _Commands(parser)
    for add_to in (_add_reading, _add_exchange, _add_users, _add_upkeep):
        add_to(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    command = importlib.import_module(f"cxrcap.commands.{options.module}")
    try:
        return int(command.run(options, Settings.from_environment(options)))
    except BrokenPipeError:  # as under `| head`; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CxrcapError, OSError) as error:
        print(f"cxrcap: {error}", file=sys.stderr)
        return 2 if isinstance(error, ModelError | SettingsError) else 1
    except (KeyboardInterrupt, EOFError):  # the latter is Ctrl-D at a prompt
        return 130


if __name__ == "__main__":
    sys.exit(main())
