import threading
from contextlib import closing
from itertools import count

import pytest

from cxrcap.errors import CxrcapError
from cxrcap.service.upkeep import back_up, check, restore
from cxrcap.settings import promoted_model
from cxrcap.store import accounts, logins, reports
from cxrcap.store.backup import _copy
from cxrcap.store.database import DATABASE_NAME, Store
from cxrcap.store.erasure import erase
from cxrcap.store.integrity import faults_of, orphaned_films
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from ..films import patient_film
from ..store.helpers import add, contents_of, edit_of, sign, sql


def test_a_backup_made_under_load_restores_whole(store, uid, tmp_path, database, request):
    sign(store, uid)
    reports.add_addendum(store, uid, 1, "More.", "reader")
    accounts.add(store, "Ann", "admin", "a password", "admin")
    token = logins.log_in(store, "Ann", "a password", "")
    store.archive.keep_other_object(b"a report")
    (store.home / "models" / "0001").mkdir(parents=True)
    (store.home / "models" / "0001" / "weights").write_text("tuned")
    finished = threading.Event()

    def keep_writing():
        for number in count(2):
            sign(store, add(store, patient_film(number)).study, findings="Clear.", impression="Ok.")
            if finished.is_set():
                return

    (writer := threading.Thread(target=keep_writing)).start()
    faults = [back_up(store, backup := tmp_path / f"backup{x}", "admin") for x in range(3)]
    finished.set()
    writer.join()
    assert faults == [[]] * 3
    assert backup.stat().st_mode & 0o77 == 0

    before = contents_of(backup)
    new_database = database and request.getfixturevalue("postgresql").new_database()
    assert restore(backup, tmp_path / "restored", new_database, "admin") == []
    with closing(Store(tmp_path / "restored", new_database)) as restored:
        assert open_study(restored, uid) == open_study(store, uid)
        assert len(list(all_studies(restored))) > 1
        assert (promoted_model(restored.home) / "weights").read_text() == "tuned"
        assert [path.read_bytes() for path in restored.archive.others()] == [b"a report"]
        assert logins.user_of(restored, token) is None
        assert logins.log_in(restored, "Ann", "a password", "")
        assert add(restored, patient_film(999)).outcome == "stored"
    assert contents_of(backup) == before


def test_nothing_is_overwritten(store, database, uid, tmp_path):
    back_up(store, backup := tmp_path / "backup", "admin")
    for attempt, cause in [
        (lambda: back_up(store, backup, "admin"), "in use"),
        (lambda: back_up(store, store.home / "inside", "admin"), "outside"),
        (lambda: restore(backup, store.home, database, "admin"), "never overwrites"),
        (lambda: restore(tmp_path, store.home, database, "admin"), "not a backup"),
    ]:
        with pytest.raises(CxrcapError, match=cause):
            attempt()


def test_the_check_names_each_fault_and_a_new_import_mends_a_file(store, uid, tmp_path):
    other = add(store, content := patient_film(2)).study
    reports.save(store, uid, edit_of(store, uid), "reader")
    assert check(store) == []
    first, second = (store.archive.path(open_study(store, x).films[0].digest) for x in (uid, other))
    first.unlink()
    second.write_bytes(content[:-1])
    sql(store, f"UPDATE studies SET status = 'signed' WHERE uid = '{uid}'")
    faults = sorted(faults_of(store))
    assert sorted(x.split()[-1] for x in faults) == ["changed.", "missing.", "signature."]
    assert sorted(back_up(store, tmp_path / "backup", "admin")) == faults
    assert add(store, content).outcome == "duplicate"
    assert len(check(store)) == 2


def test_a_damaged_database_does_not_pass(tmp_path):
    with closing(Store(tmp_path)) as store:
        add(store, patient_film(1))
        ((page,),) = sql(
            store, "SELECT rootpage FROM sqlite_master WHERE name = 'ix_studies_status'"
        )
        sql(store, "DROP TRIGGER events_stay")
        assert check(store) == ["The trigger events_stay is gone."]
    with (tmp_path / DATABASE_NAME).open("r+b") as file:
        file.seek(4096 * page - 8)
        file.write(b"x")
    with closing(Store(tmp_path)) as store:
        assert "damaged" in next(faults_of(store))


def test_a_damaged_row_or_model_is_named_and_stops_no_backup(tmp_path):
    store = Store(tmp_path / "home")
    uid = add(store, patient_film(1)).study
    sql(store, "UPDATE films SET display = '{rows'")
    (store.home / "models" / "0001").mkdir(parents=True)
    (store.home / "models" / "0001" / "gpt.safetensors").write_bytes(b"cut")
    store.archive.keep("0" * 64, b"of an import that was killed")
    faults = [
        f"Study {uid[:8]}: a row of films is damaged.",
        "models/0001/gpt.safetensors is damaged.",
    ]
    assert back_up(store, tmp_path / "backup", "admin") == faults == check(store)
    assert restore(tmp_path / "backup", tmp_path / "restored", "", "admin") == faults
    assert orphaned_films(store) == [store.archive.path("0" * 64)]


def test_a_study_erased_during_a_backup_is_not_in_it(store, uid, tmp_path, monkeypatch):
    def erase_then_copy(session, *places):
        session.connection().exec_driver_sql("SELECT * FROM studies").all()  # the moment copied
        erase(store, [uid], "admin")
        _copy(session, *places)

    monkeypatch.setattr("cxrcap.store.backup._copy", erase_then_copy)
    assert back_up(store, tmp_path / "backup", "admin") == []
    assert not any(b"Patient001" in (x or b"") for x in contents_of(tmp_path / "backup").values())
