"""Backups. A backup is itself a SQLite store, so it also moves a store to or from PostgreSQL."""

import glob
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Table, select
from sqlalchemy.orm import Session

from ..errors import CxrcapError
from ..support.files import write_whole
from ..support.parallel import in_parallel
from ..support.progress import progress
from . import audit, stored_tables
from .archive import Archive, sync_folders
from .backends import DATABASE_NAME
from .database import Store
from .erasure import erase
from .integrity import faults_of
from .schema import VERSION, Film, Study

# These belong to the running store, not to its contents.
_LEFT_OUT = ("attempts", "leftovers", "logins", "pairing")


def back_up(store: Store, folder: Path, by: str) -> list[str]:
    """The store as it is now, while others go on writing. Returns the faults of the copy."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir()) or folder.is_mount()):
        raise CxrcapError(f"{folder} is in use. Name a new folder for the backup.")
    if folder.is_relative_to(store.home):
        raise CxrcapError("The backup must lie outside CXRCAP_HOME.")
    # Under its real name, a backup is always complete.
    with _work_folder(folder) as work:
        with closing(Store(work / "store", upgrade_to=store.version)) as copy:
            with store.reading() as session:
                _copy(session, store.home, copy)
            if erased_meanwhile := _uids(copy) - _uids(store):
                erase(copy, erased_meanwhile, by)
            faults = list(faults_of(copy))
        copy.home.replace(folder)
    sync_folders(folder.parent)
    try:
        if store.version == VERSION:
            audit.record(store, by, "backup")
    except CxrcapError as error:  # a store on a full disk is the one that most needs a backup
        faults.append(f"The backup is not in the audit log. {error}")
    return faults


def restore(folder: Path, home: Path, database: str, by: str) -> list[str]:
    """Into an empty store. The backup is only read. Returns the faults of the result."""
    if not (folder / DATABASE_NAME).is_file() or not (folder / DATABASE_NAME).stat().st_size:
        raise CxrcapError(f"{folder} is not a backup: its {DATABASE_NAME} is missing or empty.")
    with closing(Store(home, database)) as store, _work_folder(home / "restore") as work:
        with store.reading() as session:
            _require_empty(store, session)
        for file in folder.glob(f"{DATABASE_NAME}*"):  # an older backup is upgraded in a copy
            shutil.copyfile(file, work / file.name)
        try:
            with closing(Store(work, create=False)) as backup, backup.reading() as session:
                if damage := backup.backend.damage(session.connection()):
                    raise CxrcapError(f"The backup in {folder} is damaged. {damage[0]}")
                _copy(session, folder, store)
        except CxrcapError as error:
            raise CxrcapError(str(error).replace(str(work), str(folder))) from None
        audit.record(store, by, "restore")
        return list(faults_of(store))


@contextmanager
def _work_folder(beside: Path) -> Iterator[Path]:
    """A private folder, in place of any that a killed run left."""
    beside.parent.mkdir(parents=True, exist_ok=True)
    for earlier in beside.parent.glob(f"{glob.escape(beside.name)}.cxrcap-*.partial"):
        shutil.rmtree(earlier)
    with tempfile.TemporaryDirectory(".partial", f"{beside.name}.cxrcap-", beside.parent) as work:
        yield Path(work)


def _uids(store: Store) -> set[str]:
    with store.reading() as session:
        return set(session.scalars(select(Study.uid)))


def _contents(session: Session) -> list[Table]:
    return [table for table in stored_tables.tables_in(session) if table.name not in _LEFT_OUT]


def _require_empty(store: Store, session: Session) -> None:
    if any(session.scalar(select(table.c.id).limit(1)) for table in _contents(session)):
        raise CxrcapError(
            f"The store {store.backend.name} is not empty, and a restore never overwrites. "
            "Restore into a new CXRCAP_HOME, and a new database if you use PostgreSQL."
        )


def _copy(source: Session, source_home: Path, target: Store) -> None:
    """Files first, then all rows in one transaction: a copy that is cut short holds no study."""
    files = Archive(source_home)
    films = map(files.path, source.scalars(select(Film.digest)))
    models = (path for path in (source_home / "models").rglob("*") if path.is_file())
    folders = {target.home}

    def copy_file(path: Path) -> None:
        copy = target.home / path.relative_to(source_home)
        with target.explaining_failures(), suppress(FileNotFoundError):  # `faults_of` tells of it
            content = path.read_bytes()
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(copy, content)
            folders.update([copy.parent, copy.parent.parent])

    paths = [*films, *files.others(), *models]
    list(progress(in_parallel(copy_file, paths), "Copying", len(paths), "files"))
    sync_folders(*folders)

    with target.writing() as session:
        _require_empty(target, session)
        for table in _contents(source):
            for rows in stored_tables.batches(source, table):
                stored_tables.add_batch(session, table, rows)
            target.backend.number_on_from_last(session.connection(), table)
