"""cxrcap backup, restore and check"""

from argparse import Namespace

from ..service.upkeep import back_up, check, restore
from ..settings import Settings
from ..store.audit import at_the_command_line
from ..store.database import Store
from ..store.integrity import orphaned_films
from ..support.background import stop_tidily_on_signals
from .console import say


def run(options: Namespace, settings: Settings) -> int:
    stop_tidily_on_signals()  # or half a copy would stay behind
    by = at_the_command_line()
    if options.action == "restore":
        faults = restore(options.folder.resolve(), settings.home, settings.database, by)
        return _report(faults, "The restored store")
    # As it is, so that a backup made before an upgrade is a way back.
    store = Store(settings.home, settings.database, create=False, upgrade_to="")
    if options.action == "backup":
        faults = back_up(store, options.folder.resolve(), by)
        return _report(faults, f"The backup in {options.folder}")
    for path in orphaned_films(store):
        say(f"{path} belongs to no study, as after an interrupted import. Import or delete it.")
    return _report(check(store), f"The store {store.backend.name}")


def _report(faults: list[str], checked: str) -> int:
    for line in [*faults, f"{checked} {'has the faults above' if faults else 'is whole'}."]:
        say(line)
    return int(bool(faults))
