import json
import re
import shutil

import cv2
import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

from cxrcap import Engine
from cxrcap.imaging.read import read_film
from cxrcap.language.concepts import Detail
from cxrcap.language.labeller import affirmed_findings
from cxrcap.models.checkpoint import load_model, save_model, shipped_model
from cxrcap.models.promotion import promote
from cxrcap.settings import Settings
from cxrcap.store import reports
from cxrcap.store.schema import now
from cxrcap.store.studies import open_study
from train.__main__ import main
from train.data.image_cache import to_bytes
from train.data.prepare.records import COLUMNS, write_table
from train.data.studies import read_studies
from train.edits.redaction import claimed_in, without_identifiers, without_lettering
from train.edits.trial import keys_gained, trial
from train.scoring.keys import keys_to_type

from ..films import CHEST, SHARED, chest, dicom_bytes, needs_shared
from ..store.helpers import add, draft_all, sign

COMMUNICATION = reports.Communication("the ward", now(), "telephone")


@pytest.fixture(autouse=True)
def home(store, monkeypatch):
    monkeypatch.setenv("CXRCAP_HOME", str(store.home))
    monkeypatch.delenv("CXRCAP_MODEL", raising=False)


def signed(store, engine, pixels, findings, impression, **tags):
    uid = add(store, dicom_bytes((pixels * 4000).astype(np.uint16), **tags)).study
    draft_all(store, engine)
    sign(store, uid, COMMUNICATION, findings=findings, impression=impression)
    return uid


def test_an_export_holds_no_identifier_and_no_amended_report(store, engine, tmp_path, capsys):
    who = {"PatientName": "Heart^Zelda", "PatientID": "MRN77123", "AccessionNumber": "ACC555"}
    said = "Mrs Zelda Heart, MRN77123, seen 3/4/2025 with Dr Quibble. Small left pleural effusion."
    for number in range(3):
        tags = who | {"StudyInstanceUID": f"1.2.{number}"}
        uid = signed(store, engine, chest()[number:], said, "Left pleural effusion.", **tags)
    reports.add_addendum(store, uid, open_study(store, uid).revision, "Wrong side.", "reader")

    out = tmp_path / "export"
    assert main(["export", "--out", str(out)]) == 0
    assert "amended: 1" in capsys.readouterr().out
    table = (out / "studies.csv").read_text()
    assert not re.search("zelda|heart|quibble|mrn|acc555|/2025", table, re.IGNORECASE)
    first, second = read_studies(out / "studies.csv")
    assert (first.patient, first.split) == (second.patient, second.split)
    assert first.findings.endswith("small left pleural effusion.")
    assert {"effusion", Detail("effusion", "left")} <= first.concepts
    assert Image.open(first.frontal).info == {}

    assert main(["export", "--out", str(out)]) == 1
    assert "not empty" in capsys.readouterr().err
    assert main(["tune", "--data", str(out / "studies.csv"), "--out", str(tmp_path / "new")]) == 1
    assert Settings.from_environment().model is None


@given(st.text(max_size=60))
def test_only_known_words_survive_redaction(name):
    assume(not claimed_in(name))
    kept = without_identifiers(f"{name}. No effusion.", {"lungs"}, names=name)
    assert set(re.findall(r"[^\s.,;:]+", kept)) <= {"xxxx", "no", "effusion"}
    assert not affirmed_findings(kept)


def test_each_rollback_undoes_one_promotion(store, tmp_path, capsys):
    for name in ("first", "second"):
        (tmp_path / name / "work").mkdir(parents=True)
        (tmp_path / name / "settings.json").write_text(name)
        promote(store.home, tmp_path / name)
    for name in ("second", "first"):
        assert [f.read_text() for f in Settings.from_environment().model.iterdir()] == [name]
        assert main(["rollback"]) == 0
    assert Settings.from_environment().model is None
    assert main(["rollback"]) == 1
    assert "shipped one is in use" in capsys.readouterr().err


@needs_shared
@pytest.mark.slow
def test_signed_reports_mend_a_poor_model(store, engine, tmp_path, capsys):
    studies = read_studies(SHARED / "openi" / "studies.csv")
    usable = [
        s for s in studies if s.split == "train" and s.findings and s.impression and s.frontal
    ]
    for study in [s for s in usable if "xxxx" not in (s.findings + s.impression).lower()][:110]:
        pixels, tags = read_film(study.frontal).pixels, {"PatientID": study.name}
        signed(store, engine, pixels, study.findings, study.impression, **tags)
    poor = load_model(shipped_model())
    # It states what is not there, and denies what is.
    poor.settings.present_from |= dict.fromkeys(("spine", "aorta", "granuloma", "device"), 0.001)
    for levels in (poor.settings.suggested_from, poor.settings.ruled_out_below):
        levels |= dict.fromkeys(("opacity", "effusion"), 0.4)
    poor.ensemble.heads.evidence.bias += torch.linspace(-1, 1, len(poor.settings.concepts))
    save_model(poor, shutil.copytree(shipped_model(), tmp_path / "poor"))
    promote(store.home, tmp_path / "poor")

    assert main(["export", "--out", str(tmp_path / "export")]) == 0
    table = tmp_path / "export" / "studies.csv"
    tune = ["tune", "--data", str(table), "--out", str(tmp_path / "new"), "--epochs", "1"]
    assert main([*tune, "--json"]) == 0
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert result["promoted"], result
    in_use = Engine.load(Settings.from_environment().model)
    assert in_use.version == load_model(tmp_path / "new").version

    held_out = [study for study in read_studies(table) if study.split == "val"]
    assert trial(held_out, in_use, in_use, keys_gained(held_out[:2], in_use, in_use))[1] == [
        "its gain in keys, corrections and denials could be chance"
    ]


@needs_shared
@pytest.mark.slow
def test_gpt_learns_a_sites_wording_and_is_promoted_for_the_keys_that_it_saves(tmp_path, capsys):
    said = "Cardiac contour preserved. Both lung bases appear well aerated. Sharp angles."
    studies = read_studies(SHARED / "openi" / "studies.csv")
    films = [s.frontal for s in studies if s.split == "train" and s.frontal and not s.concepts]
    rows = [
        [row, row, "val" if row < 20 else "train", film, "", said, "Normal chest.", "normal"]
        for row, film in enumerate(films[:120])
    ]
    write_table(table := tmp_path / "studies.csv", COLUMNS, rows)
    assert main(["tune", "--data", str(table), "--out", str(tmp_path / "new"), "--json"]) == 0
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert result["promoted"], result
    assert result["more keys saved"] > 0.05


def test_a_key_takes_an_offer_or_its_next_word_or_types_a_character():
    offers = {"": "No ", "No ": "pleural effusion", "No pleural ": "fluid."}
    assert keys_to_type("No pleural fluid.", lambda text: offers.get(text, "")) == 4
    assert keys_to_type("Clear.", lambda _: "x") == 6


@pytest.mark.parametrize("origin", [(8, 236), (140, 224), (100, 175)])
def test_white_lettering_over_the_pale_abdomen_and_heart_is_smeared_out(origin):
    film = to_bytes(read_film(CHEST).square())
    named = cv2.putText(film.copy(), "SMITH John 1950", origin, 0, 0.3, (255,), 1, cv2.LINE_AA)
    cleaned = without_lettering(named)
    assert cv2.absdiff(cleaned, cv2.medianBlur(cleaned, 5))[named > film].max() < 6


@pytest.mark.parametrize("origin", [(4, 14), (70, 128), (60, 245)])
def test_a_name_burned_into_the_film_is_smeared_out_and_the_lungs_stay(origin):
    film = to_bytes(0.7 * read_film(CHEST).square())
    named = cv2.putText(film.copy(), "SMITH John 1950", origin, 0, 0.4, (255,), 1, cv2.LINE_AA)
    cleaned = without_lettering(named)
    before, after = (cv2.absdiff(x, cv2.medianBlur(x, 5))[named > film] for x in (named, cleaned))
    assert after.max() < before.max() / 6
    assert (cleaned == film)[60:105, 60:200].all()
