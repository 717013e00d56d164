import json
from dataclasses import replace

import pytest

from cxrcap.draft import FilmWarning
from cxrcap.errors import NotFoundError
from cxrcap.language.concepts import Detail
from cxrcap.language.labeller import Mention, affirmed_findings
from cxrcap.service import rewriting
from cxrcap.store.serialisation import as_json
from cxrcap.store.studies import open_study

from ..films import patient_film
from ..store.helpers import add, context_of, draft_all, sql


def test_a_rewrite_needs_no_encoder_and_leaves_the_original(store, engine, uid, monkeypatch):
    original = open_study(store, uid).draft
    monkeypatch.setattr(engine, "read", None)
    rewritten = rewriting.rewrite(
        context_of(store), engine, uid, [Mention("pneumothorax", side="left")]
    )
    assert "left pneumothorax" in rewritten.impression.lower()
    assert open_study(store, uid).draft == original
    with pytest.raises(NotFoundError):
        open_study(store, add(store, patient_film(2)).study, rewritten.id)


def test_another_models_draft_keeps_its_calls_through_a_rewrite(store, engine, monkeypatch):
    uid = add(store, patient_film(1)).study
    with monkeypatch.context() as earlier:
        earlier.setattr(engine.model, "version", "earlier")
        levels = dict.fromkeys(engine.model.settings.present_from, 9.0) | {"opacity": 0, "spine": 0}
        earlier.setattr(engine.model.settings, "present_from", levels)
        draft_all(store, engine)
    before = open_study(store, uid).draft
    after = rewriting.rewrite(
        context_of(store), engine, uid, [Mention("pneumothorax", side="left")]
    )
    assert affirmed_findings(after.findings) == {"opacity", "spine", "pneumothorax"}
    assert set(before.findings[:-1].split(". ")) < set(after.findings[:-1].split(". "))
    differing = [b.name for a, b in zip(after.concepts, before.concepts, strict=True) if a != b]
    assert differing == ["pneumothorax"]


def test_a_warning_is_stored_as_a_code_and_still_holds_in_a_rewrite(store, engine, monkeypatch):
    uid, read = add(store, patient_film(1)).study, engine.read
    monkeypatch.setitem(engine.model.settings.detail_from, "side", 0)
    monkeypatch.setattr(
        engine, "read", lambda *given: replace(read(*given), warnings=[FilmWarning.MIRRORED])
    )
    draft_all(store, engine)
    rewritten = rewriting.rewrite(context_of(store), engine, uid, [])
    assert rewritten == open_study(store, uid, rewritten.id).draft
    assert rewritten.warnings == [FilmWarning.MIRRORED]
    assert not any(concept.side for concept in rewritten.concepts)
    assert Detail("effusion", "left") in [concept.name for concept in rewritten.concepts]
    stored = sql(store, "SELECT CAST(content AS TEXT) FROM drafts")
    assert [json.loads(text)["warnings"] for (text,) in stored] == [["mirrored"]] * 2
    reply = as_json(rewritten)
    assert reply["warnings"] == [FilmWarning.MIRRORED.wording]
    assert "effusion/left" in [concept["name"] for concept in reply["concepts"]]


def test_a_further_rewrite_loads_no_features(store, engine, uid, monkeypatch):
    first = rewriting.rewrite(context_of(store), engine, uid, [Mention("effusion")])
    monkeypatch.setattr("cxrcap.store.drafts.reading_of", None)
    monkeypatch.setattr(engine, "read", None)
    again = rewriting.rewrite(context_of(store), engine, uid, [Mention("edema")], first.id)
    assert "edema" in affirmed_findings(again.findings)
