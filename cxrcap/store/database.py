"""Opening a store, and transactions on it."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, create_engine, event, select
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from ..errors import CxrcapError, NotFoundError
from .archive import Archive
from .schema import Study

DATABASE_NAME = "cxrcap.sqlite"


class StoreError(CxrcapError):
    """The store cannot be opened or written."""


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `Store` says when a transaction begins
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._database = create_engine(
            URL.create("sqlite", database=str(home / DATABASE_NAME)),
            connect_args={"timeout": 30},
            hide_parameters=True,  # or an error would log the patient's details
            max_overflow=-1,
        )
        event.listen(self._database, "connect", _configure)
        with self._explaining_failures():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / DATABASE_NAME).touch(mode=0o600)
            self.archive = Archive(home)
        self._migrate()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", f"{__package__}:migrations")
        with self.writing() as session:
            config.attributes["connection"] = session.connection()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise StoreError(
                    f"The store in {self.home} was made by a newer cxrcap. Upgrade to open it."
                ) from error

    def close(self) -> None:
        self._database.dispose()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            raise StoreError(f"The store in {self.home} cannot be used: {error.orig}.") from error
        except OSError as error:
            raise StoreError(
                f"The store in {self.home} cannot be used: {error.strerror}."
            ) from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        session = Session(self._database, expire_on_commit=False)
        with self._explaining_failures(), session, session.begin():
            session.connection().exec_driver_sql(begin)
            yield session

    def reading(self) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Session]:
        """Takes the write lock at once, so what the block reads stays true until it commits."""
        return self._transaction("BEGIN IMMEDIATE")


def find_study(session: Session, uid: str) -> Study:
    if study := session.scalar(select(Study).where(Study.uid == uid)):
        return study
    raise NotFoundError("There is no such study in this store.")
