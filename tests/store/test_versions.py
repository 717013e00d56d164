import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydicom import dcmread

from cxrcap.__main__ import main
from cxrcap.errors import SettingsError
from cxrcap.exchange.text import as_text
from cxrcap.service.export import render
from cxrcap.store import archive, audit, inbox, logins, macros, outcomes, reports
from cxrcap.store.backup import restore
from cxrcap.store.database import DATABASE_NAME, Store, StoreError
from cxrcap.store.displays import refresh_displays
from cxrcap.store.erasure import erase
from cxrcap.store.schema import VERSION, Row, Study
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from ..films import patient_film
from .helpers import add, contents_of, sql

DUMPS = sorted(Path(__file__).parent.glob("fixtures/*.sql"))


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_build_the_schema(store):
    with store.reading() as session:
        changes = compare_metadata(MigrationContext.configure(session.connection()), Row.metadata)
    # SQLite cannot describe the descending index back.
    assert [change for change in changes if "ix_studies_worklist" not in str(change)] == []
    assert sql(store, "SELECT * FROM alembic_version") == [(VERSION,)] == [(DUMPS[-1].stem,)]


def test_a_store_from_a_newer_release_is_refused_untouched(store, database):
    sql(store, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer"):  # by a process that has it open
        macros.set_macro(store, "reader", "name", "Text.")
    store.close()
    (store.home / "others").rmdir()
    before = contents_of(store.home)
    with pytest.raises(StoreError, match="newer"):
        Store(store.home, database)
    assert contents_of(store.home) == before


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_store_of_every_released_version_opens_whole(dump, tmp_path, database):
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    if database:
        restore(tmp_path, tmp_path / "moved", database, "admin")
    store = Store(tmp_path / "moved" if database else tmp_path, database)
    (row,) = all_studies(store)
    study = open_study(store, row.uid)
    assert all(words in as_text(study) for words in ("Patient001", "Ward doctor", "Drain placed."))
    assert study.draft.words[0].attention
    first, *_ = reports.history(store, row.uid).revisions
    assert first.sections["findings"] == "First thought."
    assert macros.macros_of(store, "reader")["wires"] == "Sternal wires."
    assert outcomes.insights(store)[0].signed == 1
    # A PACS that has this report knows it by this UID, whichever release sends it again.
    report = dcmread(BytesIO(render(store, row.uid, "sr")[0].content))
    assert report.SOPInstanceUID == "2.25.117518445868980757349751572319302521667"
    if dump.stem >= "0002":
        assert [one.state for one in study.deliveries] == ["sent", "waiting"]
        assert [bool(one.stored_at) for one in study.deliveries] == [True, False]
        assert (len(inbox.rejections(store)), len(inbox.watched_files(store))) == (1, 1)
    if dump.stem >= "0003":
        assert [one.action for one in audit.events(store, row.uid)] == ["view"]
        assert logins.user_of(store, logins.log_in(store, "reader", "a password", "")).is_admin
    erase(store, [row.uid], "admin")
    assert list(all_studies(store)) == []
    store.close()


@pytest.mark.parametrize("dump", DUMPS[:-1], ids=lambda dump: dump.stem)
def test_check_and_backup_leave_an_older_store_and_its_copy_at_its_version(dump, tmp_path, capsys):
    (home := tmp_path / "home").mkdir()
    with closing(sqlite3.connect(home / DATABASE_NAME)) as connection:
        connection.executescript(dump.read_text(encoding="utf-8"))
    before = contents_of(home)
    for command in (["check"], ["backup", str(tmp_path / "backup")]):
        main([*command, "--home", str(home)])
        fault, _ = capsys.readouterr().out.splitlines()
        assert fault.endswith("is missing.")  # a dump has no film
    assert contents_of(home) == before
    assert Store(tmp_path / "backup", upgrade_to="").version == dump.stem
    assert len(list(all_studies(Store(tmp_path / "backup")))) == 1


def test_a_film_that_an_earlier_release_decoded_differently_is_described_anew(store):
    uid = add(store, content := patient_film(1)).study
    films = open_study(store, uid).films
    for meet in (
        lambda: refresh_displays(store, Study.uid == uid),
        lambda: add(store, b"sent again" + content[10:]),
    ):
        sql(store, """UPDATE films SET display = '{"rows": 1, "columns": 1, "view": ""}'""")
        meet()
        assert open_study(store, uid).films == films


def test_other_files_in_the_folder_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "CACHE_BYTES", 0)
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "notes.txt").write_text("mine")
    add(Store(tmp_path), patient_film(1))
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["notes.txt"]


def test_the_folder_and_all_in_it_is_private(tmp_path, database):
    (home := tmp_path / "home").mkdir(mode=0o755)
    with closing(Store(home, database)) as store:
        add(store, patient_film(1))
        assert [path for path in (home, *home.rglob("*")) if path.stat().st_mode & 0o77] == []


def test_a_database_opens_only_with_its_own_films(tmp_path, postgresql):
    own, other = postgresql.new_database(), postgresql.new_database()
    for home, database in (("own", own), ("sqlite", "")):
        with closing(Store(tmp_path / home, database)) as store:
            if not database:  # a folder is tied to its database even before it has films
                add(store, patient_film(1))
    for home, database, advice in [
        ("elsewhere", own, "not the film folder"),
        ("own", other, "not the film folder"),
        ("own", "", "Set CXRCAP_DATABASE"),
        ("sqlite", other, "back it up"),
    ]:
        with pytest.raises(StoreError, match=advice):
            Store(tmp_path / home, database)
    Store(tmp_path / "own", own).close()


@pytest.mark.parametrize(
    "url",
    [
        "mysql://u:secret@host/db",
        "secret",
        "postgresql://u:secret@h:x/d",
        "postgresql://u:secret@/d?port=x",
    ],
)
def test_a_wrong_url_is_explained_without_its_password(tmp_path, url):
    with pytest.raises(SettingsError, match="postgresql://USER") as refusal:
        Store(tmp_path, url)
    assert "secret" not in str(refusal.value)
