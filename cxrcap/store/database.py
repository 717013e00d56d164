"""Opening a store, and transactions on it."""

import sqlite3
import stat
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from sqlalchemy import exc, inspect, select
from sqlalchemy.orm import Session

from ..errors import CxrcapError, NotFoundError
from ..settings import Settings
from ..support.files import write_whole
from .archive import Archive
from .backends import DATABASE_NAME, PostgreSQL, SQLite
from .schema import VERSION, Film, Pairing, Study, random_id

PAIRING_NAME = "postgresql-store"
_UNFINISHED_NAME = "being-created"  # tells a new SQLite file from one that has been emptied
_ALEMBIC = threading.Lock()  # it keeps the migration under way in a global


class StoreError(CxrcapError):
    """The store cannot be opened or written."""


class Store:
    """Films in the folder `home`, and tables in SQLite there or in the PostgreSQL `database`."""

    def __init__(
        self, home: Path, database: str = "", create: bool = True, upgrade_to: str = VERSION
    ) -> None:
        """With `upgrade_to` empty, an older store stays as it is, to be checked or copied."""
        self.home, self.archive = home, Archive(home)
        self.backend = PostgreSQL(database) if database else SQLite(home)
        self._write_lock = threading.Lock()  # threads queue here, and do not poll SQLite
        try:
            with self.explaining_failures():
                self._open(create, upgrade_to)
        except BaseException:
            self.close()
            raise

    @classmethod
    def of(cls, settings: Settings, create: bool = True) -> "Store":
        return cls(settings.home, settings.database, create)

    def close(self) -> None:
        self.backend.engine.dispose()

    def reading(self) -> AbstractContextManager[Session]:
        """Sees the store as it was at one moment."""
        return self._transaction(self.backend.begin_reading)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Takes the write lock at once, so what the block reads stays true until it commits."""
        with self._write_lock, self._transaction(self.backend.begin_writing) as session:
            self._version(session)  # another process may have upgraded the store
            yield session

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or getattr(error, "orig", error)
            # PostgreSQL's further lines quote the row.
            reason = str(cause).partition("\n")[0].rstrip(".")
            raise StoreError(f"The store {self.backend.name} cannot be used: {reason}.") from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        session = Session(self.backend.engine, expire_on_commit=False)
        with self.explaining_failures(), session, session.begin():
            self.backend.require_file()  # before the session connects
            session.connection().exec_driver_sql(begin)
            yield session

    def _open(self, create: bool, upgrade_to: str) -> None:
        is_sqlite = isinstance(self.backend, SQLite)
        if (self.home / (PAIRING_NAME if is_sqlite else DATABASE_NAME)).exists():
            raise StoreError(
                f"The films in {self.home} belong to a PostgreSQL database. Set CXRCAP_DATABASE."
                if is_sqlite
                else f"{self.home} holds a SQLite store. To move it to PostgreSQL, back it up, "
                "and restore that with a new CXRCAP_HOME."
            )
        if self.archive.exists():
            self.archive.make_space()  # even to be read, SQLite needs a little
        version = self._version_of_file() if is_sqlite else self._version_if_any()
        if not version and not create:
            raise StoreError(f"There is no store {self.backend.name}. Check CXRCAP_HOME.")
        self.version = upgrade_to or version
        if not upgrade_to:
            return
        _make_private(self.home)
        self.archive.prepare()
        if is_sqlite and not version:
            (self.home / _UNFINISHED_NAME).touch(mode=0o600)
            (self.home / DATABASE_NAME).touch(mode=0o600)
        self.backend.prepare()
        if version != upgrade_to:
            self._migrate()
        (self.home / _UNFINISHED_NAME).unlink(missing_ok=True)

    def _version_if_any(self) -> str:
        with self.reading() as session:
            if not inspect(session.connection()).has_table("alembic_version"):
                return ""
            version = self._version(session)
            self._check_pairing(session)
            return version

    def _version_of_file(self) -> str:
        """Empty for a new store. The order of the looks allows for a process that is making it."""
        file = self.home / DATABASE_NAME
        was_used = any(self.archive.digests()) or (self.home / f"{DATABASE_NAME}-wal").exists()
        if not file.exists():
            if not was_used:
                return ""
        elif (self.home / _UNFINISHED_NAME).exists():
            return self._version_if_any()
        # SQLite would delete the log of an empty file.
        elif file.stat().st_size and (version := self._version_if_any()):
            return version
        raise StoreError(
            f"The store {self.backend.name} has lost its tables: {DATABASE_NAME} is "
            f"{'empty' if file.exists() else 'missing'}. Put the file back, or restore a backup "
            "into a new CXRCAP_HOME. Its films can be imported there from the folder films/."
        )

    def _version(self, session: Session) -> str:
        query = "SELECT version_num FROM alembic_version"
        version = str(session.connection().exec_driver_sql(query).scalar())
        if not (len(version) == len(VERSION) and version <= VERSION):
            raise StoreError(
                f"The store {self.backend.name} was made by a newer cxrcap. Upgrade to open it."
            )
        return version

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        with _ALEMBIC, self._transaction(self.backend.begin_writing) as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, self.version)
            if isinstance(self.backend, PostgreSQL) and not session.scalar(select(Pairing.uid)):
                session.add(Pairing(uid=(uid := random_id())))
                if not (self.home / PAIRING_NAME).exists() and not any(self.archive.digests()):
                    write_whole(self.home / PAIRING_NAME, uid.encode())
            self._check_pairing(session)

    def _check_pairing(self, session: Session) -> None:
        """With another folder, this process would lose films that the others look for."""
        if isinstance(self.backend, SQLite):
            return
        mark = self.home / PAIRING_NAME
        if not mark.exists() or mark.read_text() != session.scalar(select(Pairing.uid)):
            raise StoreError(
                f"{self.home} is not the film folder of the store {self.backend.name}. Every "
                "process needs the same CXRCAP_DATABASE, and the same folder as CXRCAP_HOME. "
                "A new database needs a new folder."
            )


def _make_private(home: Path) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = home.stat().st_mode
    # A folder like /tmp is everyone's, and what cxrcap puts in it is private anyway.
    if mode & 0o077 and not mode & stat.S_ISVTX:
        with suppress(PermissionError):
            home.chmod(0o700)


def stored_film(session: Session, digest: str) -> Film | None:
    return session.scalar(select(Film).where(Film.digest == digest))


def find_study(session: Session, uid: str) -> Study:
    if study := session.scalar(select(Study).where(Study.uid == uid)):
        return study
    raise NotFoundError("There is no such study in this store.")
