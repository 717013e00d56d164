from dataclasses import replace

import pytest

from cxrcap.draft import FilmWarning
from cxrcap.errors import ChildFilmError, ConflictError, CxrcapError, RefusedFilmError
from cxrcap.language.labeller import Mention
from cxrcap.service.redrafting import redraft
from cxrcap.service.rewriting import rewrite
from cxrcap.store import audit, outcomes, reports
from cxrcap.store.erasure import erase
from cxrcap.store.integrity import faults_of
from cxrcap.store.studies import open_study

from ..films import anatomy, patient_film
from ..store.helpers import Replay, add, context_of, draft_all, edit_of, sign, sql

LEFT_PNEUMOTHORAX = [Mention("pneumothorax", side="left")]


@pytest.fixture
def earlier(store, chest_draft):
    """Adds a study that another model drafted, in other words and with a shorter embedding."""

    def make(number, reading=(), **tags):
        uid = add(store, patient_film(number, **tags)).study
        words = [word for word in chest_draft.words if word.section == "impression"]
        draft = replace(chest_draft, words=words, embedding=chest_draft.embedding[:3])
        draft_all(store, Replay(draft, "earlier", **dict(reading)))
        return uid

    return make


def test_a_childs_film_is_drafted_only_on_request_and_is_still_a_prior(store, engine):
    uid, later = (
        add(store, patient_film(1, PatientAge="004Y", StudyDate=day)).study
        for day in ("20260101", "20260301")
    )
    draft_all(store, engine)
    study, context = open_study(store, uid), context_of(store)
    assert (study.status, study.films[0].state, study.draft) == ("refused", "child", None)
    assert open_study(store, later).prior.uid == uid
    reports.save(store, uid, edit_of(store, uid, indication="Fever."), "reader")
    with pytest.raises(ChildFilmError):
        redraft(context, engine, uid)
    redraft(context, engine, uid, children=True)
    study = open_study(store, uid)
    assert FilmWarning.CHILD in study.draft.warnings
    assert study.sections.items() >= {"indication": "Fever.", **study.draft.sections}.items()
    assert "neumothorax" in rewrite(context, engine, uid, LEFT_PNEUMOTHORAX).impression
    (event,) = [one for one in audit.events(store, uid) if one.action == "draft"]
    assert event.detail == f"model {engine.version}, a child's film"


def test_an_earlier_draft_outlasts_what_the_gate_says_today(store, engine, earlier):
    child = earlier(1, {"warnings": [FilmWarning.CHILD], "anatomy": anatomy()}, PatientAge="004Y")
    rewritten = rewrite(context := context_of(store), engine, child, LEFT_PNEUMOTHORAX)
    assert (rewritten.model, rewritten.anatomy) == ("earlier", anatomy())

    before = open_study(store, refused := earlier(2, Modality="CT"))
    with pytest.raises(CxrcapError, match=r"Edit the text by hand.*This is a CT"):
        rewrite(context, engine, refused, LEFT_PNEUMOTHORAX)
    with pytest.raises(RefusedFilmError):
        redraft(context, engine, refused)
    assert open_study(store, refused) == before


def test_a_redraft_loses_nothing_and_counts_for_its_own_model(store, engine, earlier):
    untouched, edited, signed = map(earlier, (1, 2, 3))
    context, first = context_of(store), open_study(store, edited).draft
    sign(store, signed, findings="Clear.")
    beside = rewrite(context, engine, edited, LEFT_PNEUMOTHORAX)
    edit = replace(edit_of(store, edited, findings="My own words."), draft_id=beside.id)
    reports.save(store, edited, edit, "reader")
    assert [one.uid for one in outcomes.similar_cases(store, edited)] == [signed]
    for uid, base in ((signed, None), (edited, 0)):
        with pytest.raises(ConflictError):
            redraft(context, engine, uid, base=base)
    for uid in (untouched, edited, edited):
        redraft(context, engine, uid)

    study = open_study(store, untouched)
    assert (study.draft.model, study.revision) == (engine.version, 0)
    assert study.sections["findings"] == study.draft.findings != ""
    study, history = open_study(store, edited), reports.history(store, edited)
    assert (study.sections, study.draft.changes) == (edit.sections, LEFT_PNEUMOTHORAX)
    assert [one.model for one in (history.draft, *history.redrafts)] == ["earlier", engine.version]
    assert open_study(store, edited, first.id).draft == first
    # A page that still shows the earlier draft goes on rewriting that one.
    for draft, model in ((beside, "earlier"), (study.draft, engine.version)):
        assert rewrite(context, engine, edited, [], draft.id).model == model

    assert outcomes.similar_cases(store, edited) == []
    sign(store, untouched)
    assert [one.uid for one in outcomes.similar_cases(store, edited)] == [untouched]
    counts = {one.model: (one.signed, one.unchanged) for one in outcomes.insights(store)}
    assert counts == {"earlier": (1, 0), engine.version: (1, 1)}
    assert list(faults_of(store)) == []
    sql(store, f"DELETE FROM drafts WHERE id = {study.draft.id - 1}")
    assert list(faults_of(store)) == [f"Study {edited[:8]} has lost a redraft."]
    erase(store, [untouched, edited, signed], "admin")
    assert sql(store, "SELECT id FROM drafts") == []
