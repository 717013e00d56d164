import json

from train.__main__ import main

from ..films import SHARED, needs_shared


@needs_shared
def test_a_small_run_gives_a_model_that_loads_and_is_scored(tmp_path, capsys):
    data = ["--data", str(SHARED / "openi" / "studies.csv"), "--limit", "10"]
    assert main(["all", *data, "--out", str(tmp_path), "--epochs", "1"]) == 0
    assert {path.suffix for path in tmp_path.iterdir() if path.is_file()} == {
        ".json",
        ".safetensors",
    }
    assert main(["all", *data, "--out", str(tmp_path), "--epochs", "2"]) == 1
    assert "other data or options" in capsys.readouterr().err

    assert main(["evaluate", *data, "--model", str(tmp_path), "--json"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert results["studies"] == 10
    assert results["not drafted"] < 10
    assert results["reports"]["constant normal report"]["macro F1"] == 0
