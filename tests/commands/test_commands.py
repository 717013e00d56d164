import csv
import json
import subprocess
import sys
from functools import cache
from io import BytesIO, StringIO, TextIOWrapper

import pytest
from PIL import Image

from cxrcap import Engine
from cxrcap.__main__ import CAM_METHODS, main
from cxrcap.draft import CamMethod
from cxrcap.language.findings import SCORED
from cxrcap.store import audit, logins
from cxrcap.store.database import Store

from ..films import ROOT, chest_png, dicom_bytes, patient_film
from ..store.helpers import add

_load_once = cache(Engine.load)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CXRCAP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def loaded_once(monkeypatch):
    monkeypatch.setattr(Engine, "load", _load_once)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my films"
    folder.mkdir()
    (folder / "a.dcm").write_bytes(patient_film(1))
    (folder / "b.dcm").write_bytes(dicom_bytes(Modality="CT"))
    (folder / "c.txt").write_text("not a film")
    return folder


def records(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_draft_gives_a_line_a_file_and_stores_nothing(folder, home, capsys):
    assert main(["draft", str(folder), "--json", "--explain"]) == 1
    drafted, refused, failed = records(capsys)
    assert [one["status"] for one in (drafted, refused, failed)] == ["drafted", "refused", "failed"]
    assert refused["reason"].startswith("This is a CT")
    assert [refused["findings"], failed["findings"]] == [None, None]
    assert {concept["name"] for concept in drafted["concepts"]} > set(SCORED)
    assert all(0 <= x <= 1 for one in drafted["concepts"] + drafted["words"] for x in one["peak"])
    assert "Patient001" not in json.dumps(drafted)
    assert not home.exists()


def test_draft_with_figures_and_a_progress_bar(tmp_path, capsys):
    (film := tmp_path / "film.png").write_bytes(chest_png())
    assert (
        main(["draft", str(film), str(film), "--explain", "--figures", str(tmp_path / "out")]) == 0
    )
    printed = capsys.readouterr()
    assert "Impression: " in printed.out
    assert "%, hottest at x=0." in printed.out
    assert "not a medical device" in printed.out
    assert "2/2" in printed.err
    assert [Image.open(path).width for path in (tmp_path / "out").iterdir()] == [1300, 1300]


def test_a_childs_film_needs_its_flag_and_any_method_can_make_the_maps(tmp_path, capsys):
    (film := tmp_path / "child.dcm").write_bytes(patient_film(1, PatientAge="004Y"))
    assert main(["draft", str(film), "--json"]) == 1
    assert main(["draft", str(film), "--json", "--children", "--cam", "hirescam"]) == 0
    refused, drafted = records(capsys)
    assert (refused["status"], refused["ctr"], drafted["status"]) == ("refused", None, "drafted")
    assert drafted.keys() - refused.keys() == {"model"}
    assert list(CAM_METHODS) == list(CamMethod)


def test_wrong_usage_exits_2(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["draft"])
    assert main(["draft", "film.png", "--model", str(tmp_path)]) == 2
    assert "not a model folder" in capsys.readouterr().err


def test_import_then_list(folder, capsys):
    assert main(["import", str(folder), "--json"]) == 1
    outcomes = [(one["outcome"], one["status"]) for one in records(capsys)]
    assert outcomes == [("stored", "drafted"), ("stored", "refused"), ("turned away", None)]
    assert main(["import", str(folder / "a.dcm")]) == 0
    assert "duplicate" in capsys.readouterr().out
    assert main(["list", "--json"]) == 0
    assert [one["name"] for one in records(capsys)] == ["Test, Patient001", "b.dcm"]
    main(["list", "--show", "no_draft"])
    (line,) = capsys.readouterr().out.splitlines()
    assert "This is a CT" in line


@pytest.mark.parametrize("command", ["list", "status", "--help"])
def test_commands_that_draft_nothing_load_neither_torch_nor_the_export_libraries(command):
    script = (
        "import sys; sys.modules.update(torch=None, fpdf=None, highdicom=None, pynetdicom=None);"
        "from cxrcap.__main__ import main; sys.exit(main())"
    )
    assert subprocess.run([sys.executable, "-c", script, command], cwd=ROOT).returncode == 0


def test_the_python_example_in_the_manual(tmp_path, monkeypatch, capsys):
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    (tmp_path / "chest.dcm").write_bytes(dicom_bytes())
    monkeypatch.chdir(tmp_path)
    exec(manual.split("```python")[1].split("```")[0], {})
    assert "left pleural effusion" in capsys.readouterr().out.lower()


def test_accounts_from_the_command_line(home, capsys, monkeypatch):
    def users(*arguments, typed=b"\xef\xbb\xbfa password\r\n"):
        monkeypatch.setattr(sys, "stdin", TextIOWrapper(BytesIO(typed)))
        return main(["users", *arguments])

    assert users("add", "Ann", "--admin") == users("add", "Bo", "--no-password") == 0
    assert logins.log_in(Store(home), "Ann", "a password", "")
    assert users("password", "Ann", typed=b"") == users("remove", "Cy") == users("add", "ann") == 1
    assert users("role", "bo", "admin") == users("remove", "Ann") == 0
    capsys.readouterr()
    assert users("list", "--json") == 0
    assert records(capsys) == [{"name": "Bo", "role": "admin", "has_password": False}]


def test_back_up_erase_restore_and_audit(home, tmp_path, capsys):
    backup, new_home = str(tmp_path / "backup"), str(tmp_path / "new")
    assert main(["check"]) == main(["backup", backup]) == 1
    assert "There is no store" in capsys.readouterr().err and not home.exists()
    uid = add(Store(home), patient_film(1)).study
    assert main(["backup", backup]) == 0
    assert main(["erase", uid[:8]]) == 1
    assert main(["erase", uid[:8], "--yes"]) == main(["check"]) == 0
    assert main(["restore", backup, "--home", new_home]) == 0
    capsys.readouterr()
    main(["list", "--json", "--home", new_home])
    assert [study["study"] for study in records(capsys)] == [uid]
    main(["audit", "--json", "--study", uid[:8], "--since", "2026-01-01"])
    assert [event["action"] for event in records(capsys)] == ["import", "erase"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", '\t=1,"2"\n'])
def test_a_formula_stays_text_in_csv(home, capsys, name):
    store = Store(home)
    add(store, chest_png(), name)
    audit.record(store, name, "view")
    for command, column in (("list", "name"), ("audit", "actor")):
        main([command, "--csv"])
        *_, row = csv.DictReader(StringIO(capsys.readouterr().out))
        assert row[column] == "'" + name.replace("\t", " ").replace("\n", " ")
