from cxrcap.service import editing

from ..films import patient_film
from ..store.helpers import add, context_of, draft_all, edit_of


def test_closing_all_open_items_denies_no_suggested_device(store, engine, monkeypatch):
    monkeypatch.setitem(engine.model.settings.suggested_from, "device", 0)
    uid = add(store, patient_film(1)).study
    draft_all(store, engine)
    findings = editing.close_open_items(context_of(store), uid, edit_of(store, uid))["findings"]
    assert "no acute bone" in findings
    assert "tubes" not in findings
