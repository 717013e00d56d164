import json
import sys

import pytest
from transformers import AutoTokenizer

from cxrcap import Engine
from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.models.gpt import GptConfig, build_network
from train.__main__ import main
from train.text.pretrained_gpt import PRETRAINED_GPT

from ..films import CHEST, SHARED, needs_shared
from ..test_engine import assert_faithful

OPEN_I = ["--data", str(SHARED / "openi" / "studies.csv")]


@pytest.fixture
def results(capsys):
    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    return run


@pytest.fixture
def tiny_gpt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    build_network(GptConfig(50257, n_layer=1, n_head=2, n_embd=32)).save_pretrained(folder)
    AutoTokenizer.from_pretrained(PRETRAINED_GPT).save_pretrained(folder)
    return str(folder)


@needs_shared
def test_a_small_run_gives_a_model_that_loads_and_is_scored(tmp_path, capsys, results, tiny_gpt):
    run = ["all", *OPEN_I, "--limit", "10", "--out", str(tmp_path), "--concepts", "adversarial"]
    assert main([*run, "--epochs", "1", "--captioner", "joint", "--gpt", tiny_gpt]) == 0
    assert main([*run, "--epochs", "2"]) == 1
    assert "other data or options" in capsys.readouterr().err
    assert load_model(tmp_path).settings.ruled_out_below["pneumothorax"] == 0  # it saw none

    scores = results("evaluate", *OPEN_I, "--limit", "10", "--model", str(tmp_path))
    assert scores["studies"] == 10
    assert scores["not drafted"] < 10
    assert scores["reports"]["constant normal report"]["macro F1"] == 0


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "grid"),
    [
        (["google/vit-base-patch16-224", "--frozen"], 14),
        (["facebook/dinov2-small", "--frozen"], 16),
        (["timm/resnet18.a1_in1k"], 7),
    ],
)
def test_an_encoder_of_the_hub_gives_a_model_that_drafts(tmp_path, flags, grid):
    run = ["all", *OPEN_I, "--limit", "10", "--epochs", "1", "--out", str(tmp_path)]
    assert main([*run, "--gpt", str(shipped_model()), "--encoder", *flags]) == 0
    draft = Engine.load(tmp_path).draft(CHEST, children=True)
    assert_faithful(draft)
    assert draft.reading.features.shape[1:] == (grid, grid)


@needs_shared
@pytest.mark.parametrize(
    "flags",
    [["--anatomy", str(shipped_model())], pytest.param(["--keep-calls"], marks=pytest.mark.slow)],
)
def test_a_refit_keeps_the_encoder_and_gives_levels(tmp_path, flags):
    run = ["refit", *OPEN_I, "--limit", "10", "--epochs", "1", "--out", str(tmp_path)]
    assert main([*run, "--gpt", str(shipped_model()), *flags]) == 0
    old, new = (load_model(folder).settings for folder in (shipped_model(), tmp_path))
    for kept in ("encoder.safetensors", "gpt.safetensors", "tokenizer.json"):
        assert new.digests[kept] == old.digests[kept]
    assert new.digests["sat.safetensors"] != old.digests["sat.safetensors"]
    assert (new.ruled_out_below == old.ruled_out_below) == (flags == ["--keep-calls"])


@needs_shared
def test_the_shipped_model_is_scored_every_way(tmp_path, results):
    scores = results("evaluate", *OPEN_I, "--limit", "30", "--plot", str(tmp_path / "plot.png"))
    assert scores["reports"]["cxrcap"]["micro F1"] > 0.2
    assert (tmp_path / "plot.png").exists()
    assert scores["drafts"]["corrections"]["a normal template"] == 1
    panel = results(
        "evaluate-panel", "--data", str(SHARED / "nih" / "readings.csv"), "--limit", "15"
    )
    assert panel["drafts"]["drafts that deny a bone abnormality"]["cxrcap"] == 0
    changed = results("perturb", *OPEN_I, "--limit", "3")["films"]
    assert {row["not drafted"] for row in changed.values()} == {0}
    nih = results("evaluate-nih", "--data", str(SHARED / "nih" / "images.csv"), "--limit", "50")
    assert nih["films"]["all"]["mean AUROC"] > 0.7
    assert "Grad-CAM" in nih["peak in the box"]["all"]


@needs_shared
def test_the_writing_is_scored(results):
    scores = results("evaluate-writing", *OPEN_I, "--limit", "3", "--with-drafts")
    assert [row["share saved"] > 0.2 for row in scores["keys"].values()] == [True]
    assert scores["Impression from Findings"]["cxrcap"]["acute findings dropped"] == 0
    assert scores["words by"].get("fixed", 0) <= 0.1


@needs_shared
def test_a_missing_extra_costs_the_comparison_one_row(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchxrayvision.models", None)
    run = ["compare", *OPEN_I, "--limit", "8", "--out", str(tmp_path), "--only", "sat:xrv_mimic"]
    assert main(run) == 0
    assert "| sat:xrv_mimic | no weights" in (tmp_path / "captions.md").read_text()
    assert "pip install" in capsys.readouterr().err


@needs_shared
@pytest.mark.slow
def test_the_comparison_writes_its_tables_and_plots(tmp_path, capsys):
    run = ["compare", *OPEN_I, "--limit", "24", "--epochs", "1", "--out", str(tmp_path), "--only"]
    assert main([*run, "blend", "ensemble-adversarial", "sat"]) == 0
    assert (tmp_path / "concepts.md").read_text().count("| ensemble-") == 1
    assert {"steered", "sat"} <= set((tmp_path / "captions.md").read_text().split())
    assert {path.stem for path in tmp_path.glob("*.png")} == {"concepts", "captions"}
    assert main([*run, "no-such"]) == 1
    assert "The methods are" in capsys.readouterr().err


@needs_shared
@pytest.mark.slow
def test_cross_validation_scores_each_training_study_once_with_an_encoder_that_saw_none(tmp_path):
    run = ["compare", *OPEN_I, "--limit", "16", "--epochs", "1", "--out", str(tmp_path)]
    assert main([*run, "--folds", "2", "--only", "image-retrieval", "retrieval"]) == 0
    table = (tmp_path / "captions.md").read_text()
    assert "16 studies, 2 folds" in table
    assert "encoder: densenet121" in table
    (row,) = (line for line in table.splitlines() if line.startswith("| retrieval"))
    assert "1.000 (1.000 to 1.000)" not in row  # as it would, if a film could find itself
