import os
import shutil

import pytest
from hypothesis import settings

from cxrcap import Engine
from cxrcap.settings import Settings
from cxrcap.store.database import Store

from .films import CHEST
from .postgresql import PostgreSQL, find_programs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_device(monkeypatch):
    """`train` names its device in the environment, where a later test's app would find it."""
    monkeypatch.setenv("CXRCAP_DEVICE", os.environ.get("CXRCAP_DEVICE", "auto"))


@pytest.fixture(scope="session")
def engine():
    return Engine.load(Settings.from_environment().model)


@pytest.fixture(scope="session")
def chest_draft(engine):
    return engine.draft(CHEST)


@pytest.fixture
def store(tmp_path):
    opened = Store(tmp_path / "home")
    yield opened
    opened.close()


@pytest.fixture(scope="session")
def postgresql():
    if not find_programs():
        pytest.skip("not installed: PostgreSQL")
    yield (server := PostgreSQL().start())
    server.stop()
    shutil.rmtree(server.folder)
