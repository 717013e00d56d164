import csv
import json
import re
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.peers import library_grad_cams, plain_engine
from cxrcap import CxrcapError, Engine, FilmError, ModelError, RefusedFilmError
from cxrcap.draft import peak_of
from cxrcap.drafting.screening import GateOutput
from cxrcap.imaging.read import decode_film
from cxrcap.language.claims import denied_findings
from cxrcap.language.conclusions import INCIDENTAL
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED
from cxrcap.language.labeller import Mention, affirmed_findings, label_report
from cxrcap.models.checkpoint import shipped_model

from .films import CHEST, ROOT, SAMPLES, SHARED, chest, dicom_bytes, image_bytes, needs_shared


def film_of(pixels):
    return decode_film(image_bytes(np.rint(pixels * 65535).astype(np.uint16)))


def assert_faithful(draft, hedged_by_reader=()):
    calls = {concept.name: concept.call for concept in draft.concepts}
    stated = {name for name in SCORED if calls[name] == "present"} | set(hedged_by_reader)
    assert affirmed_findings(draft.findings) == stated
    assert stated - INCIDENTAL - {"device"} <= affirmed_findings(draft.impression) <= stated
    assert bool(re.search("acute|active", draft.impression)) == stated.isdisjoint(ACUTE_FINDINGS)
    ruled_out = {name for name in SCORED if calls[name] == "absent"} - set(draft.unchecked)
    assert denied_findings(f"{draft.findings} {draft.impression}") <= ruled_out - {"spine"}
    assert not re.search(r"mediastin|\bbon[ey]|osseous|free air|normal chest", draft.findings, re.I)
    assert draft.abnormal >= max(c.probability for c in draft.concepts if c.name in SCORED)
    for text in (draft.findings, draft.impression):
        assert re.fullmatch(r"(?:[A-Z][a-z ,;:/-]*[a-z]\. ?)+", text), text
        assert "xxxx" not in text.lower()
        sentences = text.rstrip(".").split(". ")
        assert len(sentences) == len(set(sentences))


def test_the_film_with_lung_masses_is_not_called_clear(chest_draft):
    assert_faithful(chest_draft)
    assert affirmed_findings(chest_draft.findings) & {"nodule_or_mass", "opacity"}
    assert {word.source for word in chest_draft.words} >= {"sat", "gpt"}


def test_every_word_and_finding_has_its_own_map(chest_draft):
    assert len(chest_draft.words) == len(f"{chest_draft.findings} {chest_draft.impression}".split())
    assert all(word.attention.max() == 1 for word in chest_draft.words)
    assert len({word.attention.tobytes() for word in chest_draft.words}) > 5
    assert len({tuple(peak_of(c.heat_map)) for c in chest_draft.concepts if c.name in SCORED}) > 5


def test_heat_maps_equal_those_of_pytorch_grad_cam(engine, chest_draft):
    ours = [concept.heat_map for concept in chest_draft.concepts if concept.name in SCORED]
    theirs = list(map(chest_draft.reading.as_given, library_grad_cams(engine, chest_draft)))
    assert np.abs(np.subtract(ours, theirs)).max() < 0.001


def test_the_fast_engine_drafts_what_the_plain_one_does(chest_draft):
    plain = plain_engine(torch.device("cpu")).draft(CHEST)
    # Multiplying in 8 bits can tip the choice between two wordings that are about as likely.
    for section in ("findings", "impression"):
        assert label_report(getattr(plain, section)) == label_report(getattr(chest_draft, section))
    assert [concept.probability for concept in plain.concepts] == pytest.approx(
        [concept.probability for concept in chest_draft.concepts], abs=0.002
    )


def test_threads_and_batches_get_the_same_drafts_as_one_caller(engine):
    films = [film_of(chest()), film_of(chest()[20:, :-30] ** 1.5)]
    alone = [engine.draft(film).to_json(explain=True) for film in films]
    with ThreadPoolExecutor(4) as pool:
        assert [d.to_json(explain=True) for d in pool.map(engine.draft, films * 2)] == alone * 2
    *drafts, missing, blank = engine.draft_all([*films * 6, "gone.png", film_of(np.ones((99, 99)))])
    assert [draft.to_json(explain=True) for draft in drafts] == alone * 6
    assert (missing.status, blank.status) == ("failed", "refused")


@settings(max_examples=12)
@given(
    st.dictionaries(
        st.sampled_from(list(SCORED)), st.sampled_from(["present", "uncertain", "absent"])
    )
)
def test_the_text_follows_any_calls(engine, chest_draft, calls):
    draft = engine.write(chest_draft.reading, [Mention(*call) for call in calls.items()])
    assert {c.name: c.call for c in draft.concepts}.items() >= calls.items()
    assert_faithful(draft, [name for name, call in calls.items() if call == "uncertain"])


def test_a_rewrite_equals_one_from_a_stored_reading_and_keeps_no_reading_alive(engine):
    reading, change = engine.draft(CHEST).reading, [Mention("effusion", side="left")]
    again, afresh = (engine.write(r, change).to_json(True) for r in (reading, replace(reading)))
    assert again == afresh
    watched = weakref.ref(reading)
    del reading
    assert watched() is None


def test_another_captioner_runs_once_a_reading(engine, chest_draft, monkeypatch):
    captioner = Mock(source="gpt")
    captioner.reports.return_value = [{"findings": ["the aorta is quite tortuous"]}]
    monkeypatch.setattr(engine.model, "captioner", captioner)
    reading = replace(chest_draft.reading)
    engine.write(reading, [Mention("aorta", "absent")])
    assert "quite tortuous" in engine.write(reading, [Mention("aorta")]).findings
    assert captioner.reports.call_count == 1


def test_every_finding_at_once_fits_and_the_impression_repeats_no_sentence(engine, chest_draft):
    draft = engine.write(chest_draft.reading, map(Mention, SCORED))
    assert_faithful(draft)
    assert not set(draft.findings[:-1].split(". ")) & set(draft.impression[:-1].split(". "))


def test_a_side_is_written_in_both_sections(engine, chest_draft):
    draft = engine.write(chest_draft.reading, [Mention("effusion", side="left")])
    assert {label_report(text)["effusion"].side for text in (draft.findings, draft.impression)} == {
        "left"
    }
    with pytest.raises(CxrcapError, match="not a side"):
        engine.write(chest_draft.reading, [Mention("cardiomegaly", side="left")])


@pytest.mark.parametrize(("side", "half"), [("right", 0), ("left", 1)])
@pytest.mark.parametrize("finding", ["effusion", "opacity", "pneumothorax"])
def test_a_side_word_looks_at_that_side_of_the_patient(engine, chest_draft, finding, side, half):
    changes = [*(Mention(name, "absent") for name in SCORED), Mention(finding, side=side)]
    words = engine.write(chest_draft.reading, changes).words
    looks = [peak_of(word.attention)[0] for word in words if word.text.lower().startswith(side)]
    assert [round(x) for x in looks] == [half, half]
    assert "fixed" not in {word.source for word in words}


def test_a_mirrored_film_is_flagged_and_gets_no_side(engine):
    draft = engine.draft(film_of(chest()[:, ::-1]))
    assert "mirrored" in draft.warnings[0]
    assert not re.search("left|right", f"{draft.findings} {draft.impression}".lower())


@pytest.mark.parametrize("shade", [0, 1])
def test_a_wide_border_changes_neither_the_calls_nor_where_the_maps_point(engine, shade):
    bare = engine.draft(film_of(chest()))
    framed = engine.draft(film_of(np.pad(chest(), ((0, 85), (320, 0)), constant_values=shade)))
    pairs = list(zip(bare.concepts, framed.concepts, strict=True))[: len(SCORED)]
    assert max(abs(one.probability - other.probability) for one, other in pairs) < 0.1
    x, y = peak_of(max(pairs, key=lambda pair: pair[0].probability)[0].heat_map)
    moved = peak_of(max(pairs, key=lambda pair: pair[0].probability)[1].heat_map)
    assert moved == pytest.approx([0.5 + x / 2, 0.8 * y], abs=0.06)


@pytest.mark.parametrize(
    ("change", "undo", "warning"),
    [(lambda x: 1 - x, lambda x: x, "inverted"), (np.rot90, lambda x: np.rot90(x, -1), "rotated")],
)
def test_an_inverted_or_rotated_film_is_put_right_and_flagged(engine, change, undo, warning):
    upright, changed = (engine.draft(film_of(f(chest()))) for f in (lambda x: x, change))
    assert upright.warnings == []
    assert warning in changed.warnings[0]
    assert changed.findings == upright.findings
    assert np.allclose(undo(changed.words[0].attention), upright.words[0].attention, atol=0.02)


@pytest.mark.parametrize(
    ("film", "reason"),
    [
        (lambda: decode_film(dicom_bytes(Modality="CT")), "This is a CT"),
        (lambda: decode_film(dicom_bytes(ViewPosition="LL")), "lateral"),
        (lambda: film_of(np.ones((300, 300))), "blank"),
        (lambda: film_of(chest(64, 64)), "64 x 64"),
        (lambda: film_of(np.random.default_rng(0).random((300, 300))), "does not look like"),
        (lambda: SAMPLES / "RG3_UNCR.dcm", "Upload a frontal chest"),
    ],
    ids=["ct", "lateral", "blank", "tiny", "noise", "leg"],
)
def test_what_is_not_a_frontal_chest_is_refused(engine, film, reason):
    with pytest.raises(RefusedFilmError, match=reason):
        engine.draft(film())


def test_an_age_in_the_tags_decides_whether_a_film_is_a_childs(engine):
    stored = (chest() * 4000).astype(np.uint16)
    child, adult = (decode_film(dicom_bytes(stored, PatientAge=age)) for age in ("007Y", "054Y"))
    with pytest.raises(RefusedFilmError, match="child"):
        engine.draft(child)
    assert "child" in engine.draft(child, children=True).warnings[0]
    assert engine.draft(adult).warnings == []


def test_a_body_part_tag_tips_a_doubtful_film_but_not_a_plain_chest(engine):
    film = replace(film_of(chest()), body_part="KNEE")
    assert engine.draft(film).findings
    doubtful = GateOutput(np.zeros(1), {"frontal": 0.5, "other": 0.0}, [])
    prepare, read_upright = engine.screener.prepare, engine.screener.read_upright
    assert read_upright(prepare(film_of(chest())), doubtful, False).warnings == []
    with pytest.raises(RefusedFilmError, match="does not look like"):
        read_upright(prepare(film), doubtful, False)


def catalogue():
    table = SHARED / "dicom" / "files.csv"
    rows = csv.DictReader(table.read_text().splitlines()) if table.exists() else []
    return [(row["file"], row["expected"]) for row in rows]


@needs_shared
@pytest.mark.parametrize(("name", "expected"), catalogue())
def test_the_dicom_catalogue(engine, name, expected):
    if expected.startswith("refuse"):
        with pytest.raises(FilmError):
            engine.draft(SHARED / "dicom" / name)
        return
    draft = engine.draft(SHARED / "dicom" / name)
    assert_faithful(draft)
    assert bool(draft.warnings) == ("inverted" in expected)
    if name == "cxr_pa_m1_15bit_j2k.dcm":
        assert re.search("mass|nodule|opacit", draft.findings)
        assert affirmed_findings(draft.findings) & {"nodule_or_mass", "opacity"}


def test_a_missing_or_damaged_model_is_named(tmp_path):
    with pytest.raises(ModelError, match="not a model folder"):
        Engine.load(tmp_path)
    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    (tmp_path / "gate.safetensors").write_text("cut short")
    with pytest.raises(ModelError, match="is damaged"):
        Engine.load(tmp_path)
    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    (tmp_path / "encoder.onnx").write_text("cut short")
    with pytest.raises(ModelError, match="is damaged"):
        Engine.load(tmp_path, "cpu")


@pytest.mark.parametrize("has_digests", [True, False])
@pytest.mark.parametrize("name", ["encoder", "ensemble", "sat"])
def test_damaged_weights_do_not_load(tmp_path, name, has_digests):
    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    if not has_digests:
        stored = json.loads((tmp_path / "settings.json").read_bytes())
        (tmp_path / "settings.json").write_text(json.dumps(stored | {"digests": {}}))
    with (tmp_path / f"{name}.safetensors").open("r+b") as weights:
        weights.seek(weights.seek(0, 2) // 3)
        weights.write((b"\0" if has_digests else b"\xff") * 2048)
    with pytest.raises(ModelError, match=f"damaged: {name}.safetensors"):
        Engine.load(tmp_path)


def test_values_that_are_not_numbers_give_no_draft(engine, chest_draft, monkeypatch):
    with pytest.raises(ModelError, match="not numbers"):
        engine.write(replace(chest_draft.reading, features=chest_draft.reading.features * np.nan))
    encode = engine.encode
    monkeypatch.setattr(engine, "encode", lambda films: [part / 0 for part in encode(films)])
    with pytest.raises(ModelError, match="not numbers"):
        engine.draft(CHEST)


def test_the_engine_and_training_need_neither_gradio_nor_sqlalchemy():
    script = (
        "import sys; sys.modules.update(gradio=None, sqlalchemy=None);"
        "import train.pipeline, train.scoring.evaluate; from cxrcap import Engine"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
