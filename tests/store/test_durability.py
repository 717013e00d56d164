import json
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from cxrcap.service.drafter import draft_waiting
from cxrcap.store import reports
from cxrcap.store.database import Store, StoreError
from cxrcap.store.integrity import faults_of
from cxrcap.store.queue import waiting
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies, page_of

from ..films import ROOT, chest, patient_film
from .helpers import Replay, add, draft_all, edit_of

MANY_PROCESSES = """
import os, sys, pathlib
import psycopg, sqlalchemy.dialects.postgresql.psycopg
from tests.store.crashes import *

def write(number, home=sys.argv[1], database=sys.argv[2]):
    store = Store(pathlib.Path(home), database)
    add(store, film(0))
    uid = add(store, film(number)).study
    for edit in range(10):
        reports.save(store, uid, edit_of(store, uid, findings=str(edit)), "reader")
    sign(store, uid, impression="Clear.")

write(1, sys.argv[1] + " to warm up", "")
for number in range(1, (count := int(sys.argv[3])) + 1):
    if not os.fork():
        sys.exit(write(number))
sys.exit(any([os.wait()[1] for _ in range(count)]))
"""


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.mark.parametrize("many", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_kills_lose_nothing_that_was_acknowledged(tmp_path, database, chest_draft, many):
    (draft := tmp_path / "draft").write_bytes(pickle.dumps(chest_draft))
    kills = (50 if database else 200) // (1 if many else 5)
    interrupted = json.loads(
        python("-m", "tests.store.crashes", tmp_path / "home", database, draft, kills)
    )
    print(interrupted)
    assert sum(interrupted.values()) == kills
    assert database or not many or interrupted.keys() >= {"import", "draft", "save", "sign"}


@pytest.mark.parametrize("count", [5, pytest.param(20, marks=pytest.mark.slow)])
def test_processes_open_a_new_store_and_write_at_once(tmp_path, database, count):
    python("-c", MANY_PROCESSES, tmp_path / "home", database, count)
    with closing(Store(tmp_path / "home", database)) as store:
        assert page_of(store).counts == {"queued": 1, "signed": count}
        assert {open_study(store, x.uid).revision for x in all_studies(store)} == {0, 11}
        assert list(faults_of(store)) == []


def test_twenty_threads_write_at_once(store):
    def write(number):
        uid = add(store, patient_film(number)).study
        return [reports.save(store, uid, edit_of(store, uid), "reader") for _ in range(5)]

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(write, range(20))) == [[1, 2, 3, 4, 5]] * 20


def test_drafters_share_the_queue_and_take_up_a_dead_ones_films(store, database, chest_draft):
    for number in range(40):
        add(store, patient_film(number))
    engine = Replay(chest_draft)
    with closing(Store(store.home, database)) as other:
        first, second = draft_waiting(store, engine), draft_waiting(other, engine)
        drafted = Counter(next(drafter) for _ in range(10) for drafter in (first, second))
        first.close()  # with films in hand
        drafted.update(second)
    assert (len(drafted), set(drafted.values()), waiting(store)) == (40, {1}, 0)


def test_a_shared_queue_still_drafts_a_studys_first_frontal(store, database, chest_draft):
    for number in range(12):
        pixels = (chest() * (4000 - number)).astype("u2")
        uid = add(store, patient_film(1, StudyInstanceUID="1.2", stored=pixels), str(number)).study
    slow = draft_waiting(store, Replay(chest_draft))
    with closing(Store(store.home, database)) as other:
        next(slow)
        draft_all(other, Replay(chest_draft))
    list(slow)
    films = open_study(store, uid).films
    assert [film.file_name for film in films if film.state == "drafted"] == ["0"]


def test_a_restart_of_postgresql_is_an_error_and_then_forgotten(tmp_path, postgresql):
    with closing(Store(tmp_path, postgresql.new_database())) as store:
        uid = add(store, patient_film(1)).study
        edit = edit_of(store, uid)
        postgresql.stop()
        try:
            with pytest.raises(StoreError, match="cannot be used"):
                reports.save(store, uid, edit, "reader")
        finally:
            postgresql.start()
        assert reports.save(store, uid, edit, "reader") == 1
