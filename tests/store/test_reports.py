from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO

import pytest
from pypdf import PdfReader

from cxrcap.errors import ConflictError, CxrcapError
from cxrcap.exchange.pdf import as_pdf
from cxrcap.exchange.text import DRAFT_MARK, as_text
from cxrcap.language.open_items import NORMAL_SENTENCES
from cxrcap.store import macros, outcomes, reports
from cxrcap.store.database import Store, StoreError
from cxrcap.store.erasure import erase
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from ..films import chest, dicom_bytes, patient_film
from .helpers import add, draft_all, edit_of, sign, sql

NORMAL = {"findings": "The lungs are clear.", "impression": "Normal chest."}


def test_the_draft_its_model_and_every_edit_outlast_the_process(store, database, engine, uid):
    drafted = open_study(store, uid).sections["findings"]
    for text in ("First.", "Second."):
        reports.save(store, uid, edit_of(store, uid, findings=text), "reader")
    store.close()
    history = reports.history(Store(store.home, database), uid)
    assert (history.draft.findings, history.draft.model) == (drafted, engine.version)
    assert [one.sections["findings"] for one in history.revisions] == ["First.", "Second."]


def test_of_many_writers_from_one_revision_only_one_wins(store, uid):
    edit = edit_of(store, uid)
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(reports.save, store, uid, edit, "reader") for _ in range(8)]
    assert sum(isinstance(attempt.exception(), ConflictError) for attempt in attempts) == 7


def test_a_signed_report_takes_only_addenda(store, uid):
    sign(store, uid, **NORMAL)
    with pytest.raises(ConflictError, match="addendum"):
        reports.save(store, uid, edit_of(store, uid), "reader")
    for statement in ("UPDATE revisions SET author = 'x'", "DELETE FROM revisions"):
        with pytest.raises(StoreError):
            sql(store, statement)
    reports.add_addendum(store, uid, 1, "A nodule after all.", "second")
    text = as_text(open_study(store, uid))
    assert "FINDINGS: The lungs are clear." in text
    assert "ADDENDUM: A nodule after all.\n\nSIGNED: second" in text


def test_signing_needs_each_check_confirmed_and_critical_findings_passed_on(store, uid):
    with pytest.raises(CxrcapError, match="called present"):
        reports.sign(store, uid, edit_of(store, uid, **NORMAL), "reader")
    with pytest.raises(CxrcapError, match="Impression is empty"):
        sign(store, uid, impression="")
    with pytest.raises(CxrcapError, match="who was told"):
        sign(store, uid, reports.Communication(" ", "now", "phone"), impression="Pneumothorax.")
    assert reports.history(store, uid).revisions == []


def test_a_prior_is_the_same_persons_latest_earlier_study(store, uid):
    add(store, patient_film(1, StudyDate="20200101"))
    prior = add(store, patient_film(1, StudyDate="20250101")).study
    add(store, patient_film(1, StudyDate="20270101"))
    add(store, patient_film(1, StudyDate="20260101", PatientName="Someone^Else"))
    assert open_study(store, uid).prior.uid == prior


def test_insights_and_similar_cases(store, engine, uid):
    alike = add(store, patient_film(2)).study
    unlike = add(store, dicom_bytes((chest()[:-40, 20:] ** 1.4 * 255).astype("u1"))).study
    draft_all(store, engine)
    sign(store, unlike, findings="Hiatal hernia. A pacemaker.", impression="Pacemaker.")
    sign(store, alike)
    assert [case.uid for case in outcomes.similar_cases(store, uid)] == [alike, unlike]
    (entry,) = outcomes.insights(store)
    assert (entry.model, entry.signed, entry.unchanged) == (engine.version, 2, 0.5)
    assert sum(finding.false for finding in entry.findings) > 0


def test_exports_keep_text_as_text_and_mark_drafts(store):
    uid = add(store, patient_film(1, PatientName="Иванов^山田")).study
    markup = {"findings": "<b>Size</b> < 5 & <img src='x'/>", "impression": "Fine."}
    reports.save(store, uid, edit_of(store, uid, **markup), "reader")

    def exported():
        study = open_study(store, uid)
        return as_text(study), PdfReader(BytesIO(as_pdf(study))).pages[0].extract_text()

    for text in exported():
        assert all(part in text for part in (DRAFT_MARK, markup["findings"], "Иванов", "山田"))
    sign(store, uid)
    assert not any(DRAFT_MARK in text for text in exported())


def test_macros_belong_to_their_reader(store):
    macros.set_macro(store, "one", ".Line", "A line.")
    assert macros.macros_of(store, "one")["line"] == "A line."
    assert macros.macros_of(store, "two") == NORMAL_SENTENCES
    with pytest.raises(CxrcapError, match="name"):
        macros.set_macro(store, "one", "two words", "x")


@pytest.mark.filterwarnings("ignore:The value length")
def test_any_text_can_be_stored_and_searched_for(store):
    uid = add(store, patient_film(1, PatientID="".join(map(str, range(3000)))), "a\0\udcff").study
    sign(store, uid, findings="Clear.\0", impression="Normal\0 🫁.")
    assert open_study(store, uid).sections["impression"] == "Normal\0 🫁."
    assert len(list(all_studies(store, search="patient001\0"))) == 1


def test_a_request_that_is_sent_again_is_carried_out_once(store, uid):
    edit = replace(edit_of(store, uid, **NORMAL), key="save")
    assert [reports.save(store, uid, edit, "reader") for _ in range(2)] == [1, 1]
    edit = replace(edit, base=1, key="sign")
    confirmed = [check.message for check in reports.review(store, uid, edit).checks]
    for _ in range(2):
        reports.sign(store, uid, edit, "reader", confirmed)
        reports.add_addendum(store, uid, 2, "More.", "reader", key="add")
    kinds = [one.kind for one in reports.history(store, uid).revisions]
    assert kinds == ["edit", "signature", "addendum"]
    with pytest.raises(ConflictError, match="other text"):
        reports.add_addendum(store, uid, 3, "Something else.", "reader", key="add")


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        ("2131-01-01T10:00Z", "future"),
        ("2021-03-01T10:00", "before the film"),
        ("noon", "not a date"),
    ],
)
def test_the_time_told_must_be_possible(store, uid, when, fault):
    with pytest.raises(CxrcapError, match=fault):
        sign(store, uid, reports.Communication("Ward", when, "phone"), impression="Pneumothorax.")


def test_not_critical_must_answer_for_every_critical_finding(store, uid):
    sign(store, uid)
    text = "Pneumothorax and free air."
    with pytest.raises(CxrcapError, match="not critical"):
        reports.add_addendum(store, uid, 1, text, "reader", not_critical=["free air"])
    reports.add_addendum(store, uid, 1, text, "reader", not_critical=["free air", "pneumothorax"])
    assert open_study(store, uid).revisions[1].not_critical == ["pneumothorax", "free air"]


def test_a_damaged_film_is_not_signed(store, uid):
    store.archive.path(open_study(store, uid).films[0].digest).write_bytes(b"damaged")
    with pytest.raises(CxrcapError, match="damaged"):
        sign(store, uid)


def test_insights_count_corrections_and_suggestions_and_forget_what_is_erased(store, engine, uid):
    other = add(store, patient_film(2)).study
    draft_all(store, engine)
    suggested = open_study(store, uid).suggestions
    assert "opacity" in suggested
    sign(store, uid, findings="An opacity. An effusion.", impression="Pneumonia.")
    (entry,) = outcomes.insights(store)
    counts = [
        getattr(entry, key) for key in ("corrections", "template_corrections", "suggested", "taken")
    ]
    assert counts == [3, 2, len(suggested), 1]
    erase(store, [uid], "admin")
    sign(store, other)  # on SQLite it takes the erased outcome's id
    (entry,) = outcomes.insights(store)
    assert (entry.signed, entry.corrections, entry.taken) == (1, 0, 0)
    assert outcomes.similar_cases(store, other) == []


def test_an_unsigned_export_lists_what_is_suggested_and_open(store, uid):
    text = as_text(open_study(store, uid))
    assert "SUGGESTED BY THE MODEL: airspace opacity" in text
    assert "STILL OPEN: pneumothorax" in text
    sign(store, uid)
    assert "SUGGESTED" not in as_text(open_study(store, uid))
