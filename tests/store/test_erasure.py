import hashlib
from contextlib import closing

import pytest

from cxrcap.errors import NotFoundError
from cxrcap.service import rewriting
from cxrcap.service.drafter import draft_waiting
from cxrcap.service.export import render
from cxrcap.settings import Node, Settings
from cxrcap.store import audit, erasure, inbox, outbox, outcomes, reports
from cxrcap.store.database import Store, StoreError
from cxrcap.store.erasure import erase, finish_erasures
from cxrcap.store.integrity import faults_of
from cxrcap.store.studies import open_study

from ..films import patient_film
from .crashes import film
from .helpers import Replay, add, contents_of, context_of, draft_all, edit_of, sign, sql

TABLES = ("studies", "films", "drafts", "revisions", "outcomes", "deliveries", "leftovers")


def everything(store):
    return [sql(store, f"SELECT * FROM {table} ORDER BY id") for table in TABLES]


def traces(store, *words):
    files = contents_of(store.home).items()
    return [(path, x) for path, content in files for x in words if x.encode() in (content or b"")]


def test_erasing_leaves_the_store_as_if_the_study_had_never_come(store, engine, uid):
    rows, files = everything(store), contents_of(store.home).keys()
    gone = add(store, patient_film(2, PatientName="Erasmus^D"), "erasmus.dcm").study
    draft_all(store, engine)
    rewriting.rewrite(context_of(store), engine, gone, [])
    reports.save(store, gone, edit_of(store, gone, indication="Zoonosis?"), "reader")
    settings = Settings(store.home, "reader", pacs=Node("PACS", "127.0.0.1", 1), auto_send="all")
    sign(store, gone, settings=settings)
    (pending,) = outbox.take_due(store)
    store.archive.keep_other_object(render(store, gone, "sr")[0].content)
    assert [case.uid for case in outcomes.similar_cases(store, uid)] == [gone]
    assert traces(store, "Erasmus")

    erase(store, [gone], "admin")
    outbox.record(store, [pending], "PACS", "sent")
    assert (everything(store), outcomes.similar_cases(store, uid)) == (rows, [])
    assert [path for path in contents_of(store.home).keys() - files if path.is_file()] == []
    assert traces(store, "Erasmus", "erasmus", "ID002", "Zoonosis") == list(faults_of(store)) == []
    actions = [event.action for event in audit.events(store, gone[:8])]
    assert actions == ["import", "view", "edit", "sign", "erase", "send"]


def test_no_trace_stays_in_a_well_used_sqlite_file(tmp_path, chest_draft):
    with closing(Store(tmp_path)) as store:
        uids = [add(store, film(x), f"Name{x:03}x").study for x in range(120)]
        draft_all(store, Replay(chest_draft))
        for x, uid in enumerate(uids):
            text = f"Text{x:03}x " + "clear " * (x * 7 % 90)
            sign(store, uid, findings="Clear.", impression=text)
        for uid in uids[::3]:
            erase(store, [uid], "admin")
        words = [f"{kind}{x:03}x" for x in range(0, 120, 3) for kind in ("Name", "name", "Text")]
        assert traces(store, *words) == []


def test_an_erasure_that_was_cut_short_is_finished_but_spares_a_new_import(store, monkeypatch):
    contents = [patient_film(1), patient_film(2)]
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "finish_erasures", lambda store: None)
        for content in contents:
            erase(store, [add(store, content).study], "admin")
    add(store, contents[1])
    finish_erasures(store)
    assert list(store.archive.digests()) == [hashlib.sha256(contents[1]).hexdigest()]


def test_a_draft_under_way_never_lands_on_the_next_patient(store, engine, uid, monkeypatch):
    write, later = engine.write, []

    def erase_meanwhile(reading, changes=()):
        monkeypatch.undo()
        erase(store, [later.pop() if later else uid], "admin")
        later.append(add(store, patient_film(9, Modality="CT")).study)
        return write(reading, changes)

    monkeypatch.setattr(engine, "write", erase_meanwhile)
    with pytest.raises(NotFoundError):
        rewriting.rewrite(context_of(store), engine, uid, [])
    erase(store, [later.pop()], "admin")
    later.append(add(store, patient_film(2)).study)
    monkeypatch.setattr(engine, "write", erase_meanwhile)
    list(draft_waiting(store, engine))
    assert open_study(store, later[0]).draft is None


def test_the_audit_log_takes_only_additions_and_counts_a_look_once(store, uid):
    for action in ("fetch", "view", "fetch", "view"):
        audit.record_view(store, "Ann", action, uid)
    audit.record_view(store, "Bo", "view", uid)
    assert [event.action for event in audit.events(store, actor="ann")] == ["fetch", "view"]
    for statement in ("UPDATE events SET actor = 'x'", "DELETE FROM events", "TRUNCATE events"):
        with pytest.raises(StoreError):
            sql(store, statement)
    assert [event.actor for event in audit.events(store, newest=2)] == ["Bo", "Ann"]


def test_a_report_that_returns_during_the_erasure_goes_too(store, uid, monkeypatch):
    sign(store, uid)
    report, writing = render(store, uid, "sr")[0].content, store.writing

    def receive_first():
        monkeypatch.undo()
        inbox.keep_other_object(store, report, "PACS")
        assert store.archive.others()
        return writing()

    monkeypatch.setattr(store, "writing", receive_first)
    erase(store, [uid], "admin")
    inbox.keep_other_object(store, report, "PACS")
    assert store.archive.others() == []
