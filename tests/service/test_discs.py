import json
import shutil
from io import BytesIO

import pytest
from pydicom import dcmread
from pydicom.fileset import FileSet

from cxrcap.__main__ import main
from cxrcap.imaging.disc import MISSING, follow_indexes
from cxrcap.imaging.read import walk
from cxrcap.service.importing import import_files
from cxrcap.store.worklist import all_studies

from ..films import chest_png, patient_film
from ..store.helpers import SOURCE


def write_disc(folder):
    """Two patients' films, as a hospital's CD has them: among a viewer and web copies."""
    disc = FileSet()
    for number in (901, 902):
        tags = {"StudyTime": "1200", "StudyID": "1", "SeriesNumber": 1, "InstanceNumber": 1}
        disc.add(dcmread(BytesIO(patient_film(number, **tags))))
    disc.write(folder)
    (folder / "VIEWER").mkdir()
    (folder / "VIEWER" / "VIEW.EXE").write_bytes(b"MZ a program")
    (folder / "PREVIEW.PNG").write_bytes(chest_png())
    return folder


@pytest.fixture
def disc(tmp_path):
    return write_disc(tmp_path / "my cd")


def outcomes(store, path):
    return sorted(
        one.outcome for one in import_files(store, list(walk(follow_indexes([str(path)]))), SOURCE)
    )


def test_a_disc_brings_its_films_and_not_its_viewer(store, disc):
    assert outcomes(store, disc.parent / "my cd") == ["skipped"] * 3 + ["stored"] * 2
    assert [study.patient_id for study in all_studies(store)] == ["ID901", "ID902"]


def test_a_zipped_disc(store, disc, tmp_path):
    archive = shutil.make_archive(str(tmp_path / "cd"), "zip", tmp_path, disc.name)
    assert outcomes(store, archive) == ["skipped"] * 3 + ["stored"] * 2


def test_the_index_is_followed_however_the_disc_is_mounted(store, disc, monkeypatch):
    for path in sorted(disc.rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.lower() + (".;1" if path.is_file() else "")))
    monkeypatch.chdir(disc)
    assert outcomes(store, "dicomdir.;1") == ["stored"] * 2


def test_a_listed_film_that_is_missing_or_blank_is_named(store, disc):
    first, second = sorted(disc.rglob("IM*"))
    first.unlink()
    second.write_bytes(bytes(2000))
    arrivals = list(import_files(store, list(walk([str(disc)])), SOURCE))
    reasons = {one.file: one.reason for one in arrivals if one.outcome == "turned away"}
    assert reasons.keys() == {str(first), str(second)}
    assert reasons[str(first)] == MISSING


def test_an_unlisted_dicom_film_is_still_imported(store, disc):
    (disc / "EXTRA").write_bytes(patient_film(903))
    assert outcomes(store, disc).count("stored") == 3


def test_an_index_without_its_films_hides_nothing(store, disc, tmp_path):
    (stray := tmp_path / "stray").mkdir()
    for name in ("DICOMDIR", "PREVIEW.PNG"):
        shutil.copy(disc / name, stray)
    assert outcomes(store, stray) == ["stored", "turned away"]
    (arrival,) = import_files(store, list(follow_indexes([str(stray / "DICOMDIR")])), SOURCE)
    assert "disc index" in arrival.reason


def test_the_command_follows_an_index(disc, tmp_path, monkeypatch, capsys, engine):
    monkeypatch.setenv("CXRCAP_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("cxrcap.engine.Engine.load", lambda *_: engine)
    assert main(["import", str(disc / "DICOMDIR"), "--json"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["drafted"] * 2
    assert main(["import", str(disc)]) == 0
