import json
import subprocess
import sys
from copy import copy
from types import SimpleNamespace

import pytest
import torch

from cxrcap import Engine
from cxrcap.errors import SettingsError
from cxrcap.models.device import choose_device
from train import cluster
from train.__main__ import main
from train.devices import steps
from train.devices.comparison import Comparison
from train.devices.drafts import compare_drafts
from train.devices.films import films_to_check
from train.devices.lessons import sat_lesson

from ..films import ROOT


@pytest.fixture
def two_cards(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("os.environ", {})


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    monkeypatch.setattr(Comparison, "timed", lambda _self, _name, _side, work, *_: work())


def test_a_name_outranks_the_variable_and_that_the_best_device(two_cards, monkeypatch):
    assert str(choose_device()) == "cuda"
    monkeypatch.setenv("CXRCAP_DEVICE", "CUDA:1")
    assert [str(choose_device(x)) for x in (None, "cpu", "auto")] == ["cuda:1", "cpu", "cuda"]


@pytest.mark.parametrize("name", ["gpu", "cuda:2", "cuda:", "meta"])
def test_a_device_that_is_not_there_is_refused_before_any_work(two_cards, name, capsys):
    with pytest.raises(SettingsError, match=r"one of: auto, cpu, cuda, cuda:0, cuda:1"):
        Engine.load("no such folder", device=name)
    assert main(["check-device", "--model", "no such folder", "--device", name]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"There is no device {name!r}")


def test_training_keeps_to_the_device_that_is_set(two_cards, monkeypatch):
    def options_for(name):
        monkeypatch.setenv("CXRCAP_DEVICE", name)
        return cluster.accelerator.__wrapped__()

    current = []
    monkeypatch.setenv("CXRCAP_PRECISION", "fp32")
    monkeypatch.setattr("torch.cuda.set_device", current.append)
    monkeypatch.setattr(cluster, "Cluster", lambda **x: SimpleNamespace(end_training=int, **x))
    assert options_for("cpu").cpu
    assert not options_for("cuda:1").cpu
    assert str(current[0]) == cluster.os.environ["ACCELERATE_TORCH_DEVICE"] == "cuda:1"
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SettingsError, match="CUDA_VISIBLE_DEVICES"):
        options_for("cuda:1")


def test_a_device_that_encodes_wrongly_is_caught(engine):
    def shifted(squares):
        maps, summaries = engine.encode(squares)
        return 1.2 * maps.roll(2, dims=2), summaries

    wrong, found = copy(engine), Comparison()
    wrong.encode, wrong.screener = shifted, copy(engine.screener)
    object.__setattr__(wrong.screener, "screen", wrong._screen)
    compare_drafts(found, engine, wrong, films_to_check([])[:1])
    caught = {name.partition(",")[0] for name in found.mismatches}
    assert {"drafts: probabilities", "drafts: heat maps", "batches: heat maps"} <= caught
    assert "drafts: refusals and warnings" not in caught


@pytest.mark.parametrize(("factor", "caught"), [(1, 0), (1.5, 1), (torch.nan, 1)])
def test_a_wrong_gradient_is_caught(engine, chest_draft, monkeypatch, factor, caught):
    monkeypatch.setattr(cluster.accelerator(), "backward", lambda loss: (factor * loss).backward())
    steps.compare_step(found := Comparison(), "SAT", sat_lesson(engine, [chest_draft]))
    assert ["gradient" in name for name in found.mismatches] == [True] * caught


def test_a_mismatch_is_named_and_ends_in_status_1(monkeypatch, capsys):
    (found := Comparison()).add("maps", 0.5, 0.1)
    monkeypatch.setattr("train.commands.check_device.check_device", lambda *_: found)
    assert main(["check-device", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["mismatches"] == "maps"


@pytest.mark.slow
def test_torch_agrees_with_onnx_runtime_without_the_pages_libraries():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['gradio', 'sqlalchemy', 'matplotlib']));"
        "from train.__main__ import main; "
        "sys.exit(main('check-device --device cpu --json'.split()))"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, capture_output=True)
    assert len(json.loads(run.stdout)["milliseconds"]) == 7
