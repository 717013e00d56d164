from contextlib import closing
from dataclasses import replace

import pytest

from cxrcap.errors import CxrcapError, ForbiddenError
from cxrcap.service.administration import set_recommendations
from cxrcap.store import audit, macros, reports
from cxrcap.store.backup import back_up
from cxrcap.store.database import Store
from cxrcap.store.measurements import Measurement
from cxrcap.store.recommendations import recommendations_of
from cxrcap.store.studies import open_study

from ..films import anatomy, patient_film
from .helpers import Replay, add, context_of, draft_all, edit_of, sign


@pytest.fixture
def uid(store, chest_draft):
    uid = add(store, patient_film(1, PixelSpacing=[2, 0.5], ViewPosition="AP")).study
    draft_all(store, Replay(chest_draft, anatomy=anatomy(magnified=True)))
    return uid


def messages(store, uid, **sections):
    return [x.message for x in reports.review(store, uid, edit_of(store, uid, **sections)).checks]


def test_measurements_are_verified_saved_signed_and_backed_up(store, uid, tmp_path):
    (by_model,) = open_study(store, uid).measurements
    assert (by_model.value, by_model.magnified, by_model.source) == (0.45, True, "model")
    moved = replace(by_model, lines=[((0.3, 0.6), (0.7, 0.6)), by_model.lines[1]], magnified=False)
    length = Measurement("length", by_model.film, [((0, 0), (0.75, 90 / 680))], 1)
    edit = replace(edit_of(store, uid), measurements=[moved, length])
    for wrong in (
        [moved, moved],
        [length] * 51,
        [replace(length, film="another")],
        [replace(length, lines=[((0, 0), (0, 0))])],
        [replace(length, lines=[((0, 0), (float("nan"), 0))])],
        [replace(moved, lines=length.lines)],
    ):
        with pytest.raises(CxrcapError):
            reports.save(store, uid, replace(edit, measurements=wrong), "reader")
    with pytest.raises(CxrcapError, match="does not fit its lines"):
        reports.sign(store, uid, edit, "reader")
    reports.save(store, uid, edit, "reader")
    kept = open_study(store, uid).measurements
    assert [(one.wording, one.source) for one in kept] == [
        ("The cardiothoracic ratio is 0.50, magnified by the AP projection.", "reader"),
        ("150 mm", "reader"),
    ]
    for text, differs in (("CTR 0.45.", True), ("Cardiothoracic ratio of 50%.", False)):
        assert any("measured one" in x for x in messages(store, uid, findings=text)) == differs
    sign(store, uid)
    assert back_up(store, tmp_path / "backup", "admin") == []
    with closing(Store(tmp_path / "backup")) as copy:
        assert open_study(copy, uid).measurements == kept


def test_recommendations_are_the_sites_and_fields_must_be_filled_in(store, uid):
    def offered(text):
        edit = edit_of(store, uid, findings=text, impression="")
        return reports.review(store, uid, edit).recommendations

    assert "CT" in offered("A 4 cm mass.")[0]
    assert offered("No mass.") == []
    with pytest.raises(ForbiddenError):
        set_recommendations(context_of(store), "nodule_or_mass", "")
    admin = context_of(store, is_admin=True)
    for finding, text in (("tumour", "CT."), ("effusion", "x" * 301)):
        with pytest.raises(CxrcapError):
            set_recommendations(admin, finding, text)
    set_recommendations(admin, "nodule_or_mass", "CT in [3] months.\n\n")
    set_recommendations(admin, "opacity", "")
    assert recommendations_of(store)["opacity"] == []
    assert offered("A mass.") == ["CT in [3] months."]
    assert offered("A mass. CT in 6 months.") == []
    assert [one.action for one in audit.events(store)].count("recommendations") == 2

    macros.set_macro(store, "", "nodule", "A [size] nodule.")
    assert "Not filled in: [size], [3]." in messages(store, uid, findings="[size] [sic] [3]")
