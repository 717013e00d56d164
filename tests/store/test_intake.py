from io import BytesIO

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cxrcap.imaging.read import decode_film
from cxrcap.language.labeller import Mention
from cxrcap.service.importing import import_stream
from cxrcap.store.queue import retry_failed
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import page_of

from ..films import chest, chest_png, dicom_bytes, patient_film, zipped
from .helpers import SOURCE, add, draft_all


def test_a_frontal_joins_the_lateral_that_came_first(store, engine):
    uid = add(store, patient_film(1, StudyInstanceUID="1.2", ViewPosition="LL")).study
    draft_all(store, engine)
    assert open_study(store, uid).status == "refused"
    assert add(store, patient_film(1, StudyInstanceUID="1.2", ViewPosition="PA")).study == uid
    draft_all(store, engine)
    study = open_study(store, uid)
    assert [film.state for film in study.films] == ["drafted", "lateral"]
    assert study.sections["technique"] == "PA and lateral chest radiographs."


def test_a_clash_of_uids_neither_drops_a_film_nor_mixes_patients(store):
    ids = {"StudyInstanceUID": "1.2", "SOPInstanceUID": "1.3"}
    first, second = (add(store, patient_film(number, **ids)) for number in (1, 2))
    assert second.outcome == "stored"
    assert first.study != second.study


def test_two_films_of_one_patient_that_share_a_uid_are_both_kept(store):
    ids = {"StudyInstanceUID": "1.2", "SOPInstanceUID": "1.3"}
    other_pixels = {"stored": (chest()[::-1] * 4095).astype("u2")}
    outcomes = [
        add(store, patient_film(1, **ids | tags)).outcome for tags in ({}, other_pixels, {})
    ]
    assert outcomes == ["stored", "stored", "duplicate"]


def test_the_gate_gets_the_same_tags_from_the_queue_as_from_the_file(store, engine, monkeypatch):
    add(store, content := patient_film(1, BodyPartExamined="CHEST", PatientAge="018M"))
    draft, seen = engine.draft, []
    monkeypatch.setattr(engine, "draft", lambda film: seen.append(film) or draft(film))
    draft_all(store, engine)
    for film in (*seen, decode_film(content)):
        assert (film.body_part, film.age_years, film.modality) == ("CHEST", 1.5, "CR")


def test_a_film_is_stored_once_and_unchanged(store):
    content = chest_png()
    first, again = add(store, content, "a.png"), add(store, content, "b.png")
    assert (again.outcome, again.study) == ("duplicate", first.study)
    (film,) = open_study(store, first.study).films
    assert store.archive.path(film.digest).read_bytes() == content
    cached = store.archive.levels(film.digest)
    (store.home / "cache" / film.digest).unlink()
    assert store.archive.levels(film.digest) == cached


def test_each_file_in_a_zip_has_its_own_outcome(store):
    members = {
        "../a.png": chest_png(),
        "b.txt": "x",
        "c.zip": zipped(d=dicom_bytes()),
        "__MACOSX/._a": "x",
    }
    stored, text, nested = import_stream(store, "z.zip", BytesIO(zipped(**members)), SOURCE)
    assert stored.outcome == "stored"
    assert "not a DICOM" in text.reason
    assert (nested.file, nested.outcome) == ("z.zip/c.zip/d", "stored")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(4, 200), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_zip_gives_reasons(store, damage):
    content = bytearray(zipped(a="not a film"))
    for position, value in damage:
        content[position % len(content)] = value
    assert all(one.reason for one in import_stream(store, "z", BytesIO(content), SOURCE))


def test_a_crash_in_the_model_is_a_failure_and_is_tried_again(store, engine, monkeypatch):
    uid = add(store, chest_png()).study
    with monkeypatch.context() as patch:
        patch.setattr(engine, "write", lambda reading: 1 / 0)
        draft_all(store, engine)
    study = open_study(store, uid)
    assert (study.status, study.draft, study.sections["findings"]) == ("failed", None, "")
    retry_failed(store)
    draft_all(store, engine)
    assert open_study(store, uid).status == "drafted"


@pytest.mark.parametrize(
    ("search", "total"),
    [("muller", 1), ("Müller, ZOË", 1), ("2026-03-01", 2), ("id002", 1), ("%", 0), ("' OR 1", 0)],
)
def test_search(store, search, total):
    add(store, patient_film(1, PatientName="Müller^Zoë"))
    add(store, patient_film(2))
    assert page_of(store, search=search).total == total


def test_likely_urgent_studies_sort_first(store, engine):
    add(store, dicom_bytes(Modality="CT"))
    sick = add(store, chest_png()).study
    draft_all(store, engine)
    assert page_of(store).studies[0].uid == sick


def test_a_suspected_pneumothorax_sorts_above_acute_findings(store, engine, monkeypatch):
    add(store, patient_film(1))
    draft_all(store, engine)
    write, suspicion = engine.write, [Mention("pneumothorax", "uncertain")]
    monkeypatch.setattr(engine, "write", lambda reading: write(reading, suspicion))
    add(store, patient_film(2))
    draft_all(store, engine)
    order = [(study.patient_id, study.priority) for study in page_of(store).studies]
    assert order == [("ID002", "critical"), ("ID001", "acute")]
