"""Every test of the store runs on both databases."""

import shutil
from functools import cache

import pytest

from cxrcap.store.database import Store

from ..films import patient_film
from ..pinned import chest_draft, engine
from .helpers import Replay, add, draft_all

__all__ = ["chest_draft", "engine"]


@cache
def _empty_store(folder, server):
    """Copying a store takes far less time than running the migrations again."""
    home = folder / ("postgresql" if server else "sqlite")
    database = server.new_database() if server else ""
    Store(home, database).close()
    return home, database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_server(request):
    return request.getfixturevalue("postgresql") if request.param == "postgresql" else None


@pytest.fixture
def empty_store(database_server, tmp_path_factory):
    return _empty_store(tmp_path_factory.getbasetemp() / "empty", database_server)


@pytest.fixture
def database(database_server, empty_store, request):
    """Of the test's `store`, or else one with no tables."""
    if not database_server:
        return ""
    if "store" not in request.fixturenames:
        return database_server.new_database()
    return database_server.new_database(empty_store[1])


@pytest.fixture
def store(tmp_path, empty_store, database):
    shutil.copytree(empty_store[0], tmp_path / "home")
    yield (opened := Store(tmp_path / "home", database))
    opened.close()


@pytest.fixture
def uid(store, chest_draft):
    uid = add(store, patient_film(1)).study
    draft_all(store, Replay(chest_draft))
    return uid
