"""A damaged database, film or cache never passes for a whole one."""

import sqlite3
from contextlib import closing

import pytest

from cxrcap.__main__ import main
from cxrcap.errors import CxrcapError, UnreadableFilmError
from cxrcap.store import accounts
from cxrcap.store.database import DATABASE_NAME, Store, StoreError, find_study
from cxrcap.store.integrity import require_whole_films
from cxrcap.store.studies import open_study

from ..films import chest_png, patient_film
from .helpers import Replay, add, contents_of, draft_all, sql


def emptied(file):
    file.write_bytes(b"")


def deleted(file):
    file.unlink()


def half_zeroed(file):
    content = file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def without_tables(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("VACUUM")


@pytest.mark.parametrize("damage", [emptied, deleted, without_tables])
def test_a_lost_database_is_not_replaced_nor_called_whole(tmp_path, capsys, damage):
    with closing(Store(home := tmp_path / "home")) as store:
        add(store, patient_film(1))
    damage(home / DATABASE_NAME)
    before = contents_of(home)
    for command in (["list"], ["status"], ["check"], ["backup", str(tmp_path / "backup")]):
        assert main([*command, "--home", str(home)]) == 1
        assert "has lost its tables" in capsys.readouterr().err
    assert contents_of(home) == before
    assert not (tmp_path / "backup").exists()


def test_an_emptied_database_keeps_its_log_and_opens_no_page_without_its_accounts(tmp_path):
    with closing(Store(tmp_path)) as store:
        accounts.add(store, "Ann", "admin", None, "test")
    emptied(tmp_path / DATABASE_NAME)
    (log := tmp_path / f"{DATABASE_NAME}-wal").write_bytes(b"the latest changes")
    with pytest.raises(StoreError, match="is empty"):
        Store(tmp_path)
    assert log.exists()


def test_nothing_is_acknowledged_once_the_database_is_deleted(tmp_path):
    with closing(Store(tmp_path)) as store:
        deleted(tmp_path / DATABASE_NAME)
        with pytest.raises(StoreError, match="is missing"):
            add(store, patient_film(1))


def test_a_first_start_that_was_cut_short_is_no_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Store, "_migrate", lambda store: 1 / 0)
        Store(tmp_path)
    with closing(Store(tmp_path)) as store:
        assert add(store, patient_film(1)).outcome == "stored"


def test_an_emptied_postgresql_database_is_not_replaced(tmp_path, postgresql):
    with closing(Store(tmp_path, database := postgresql.new_database())) as store:
        add(store, patient_film(1))
        sql(store, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    with pytest.raises(StoreError, match="not the film folder"):
        Store(tmp_path, database)


def digest_of(store, uid):
    return open_study(store, uid).films[0].digest


def test_a_damaged_cache_is_rebuilt(tmp_path):
    with closing(Store(tmp_path)) as store:
        own, other = (digest_of(store, add(store, x).study) for x in (patient_film(1), chest_png()))
        levels, file = store.archive.levels(own), tmp_path / "cache" / own
        whole = file.read_bytes()
        for damage in (emptied, half_zeroed, (tmp_path / "cache" / other).replace):
            damage(file)
            assert (store.archive.levels(own), file.read_bytes()) == (levels, whole)


@pytest.mark.parametrize(("damage", "cause"), [(half_zeroed, "changed"), (deleted, "missing")])
def test_a_damaged_film_is_not_shown_drafted_or_signed(store, chest_draft, damage, cause):
    def check_for_signing():
        with store.writing() as session:
            require_whole_films(store, find_study(session, uid))

    uid = add(store, content := patient_film(1)).study
    damage(store.archive.path(digest := digest_of(store, uid)))
    for use in (store.archive.levels, store.archive.read):
        with pytest.raises(UnreadableFilmError, match=cause):
            use(digest)
    with pytest.raises(CxrcapError, match=f"Not signed.*{cause}"):
        check_for_signing()
    draft_all(store, Replay(chest_draft))
    study = open_study(store, uid)
    assert (study.status, study.draft, cause in study.summary) == ("failed", None, True)

    add(store, content)
    draft_all(store, Replay(chest_draft))
    assert open_study(store, uid).status == "drafted"
    check_for_signing()
