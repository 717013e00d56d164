"""`format1.json` holds a real model's settings, and the type and shape of each of its tensors."""

import json
import shutil
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import load, save_file

from cxrcap import Engine, ModelError
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention
from cxrcap.models.checkpoint import load_model, save_model, shipped_model
from cxrcap.models.gpt import GptConfig, build_network
from cxrcap.models.gpt_runtime import causal_mask
from cxrcap.models.migration import gpt_2_weights
from cxrcap.models.phrases import Phrases

from ..films import CHEST
from ..test_engine import assert_faithful


def write_format_1(folder):
    layout = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    (folder / "settings.json").write_text(json.dumps(layout.pop("settings")))
    for network, tensors in layout.items():
        zeros = {n: torch.zeros(s, dtype=getattr(torch, t)) for n, (t, *s) in tensors.items()}
        if network == "phrases":
            zeros["runs"] += 1
        save_file(zeros, folder / f"{network}.safetensors")
    densenet = timm.create_model("densenet121", in_chans=1).features
    save_file(densenet.state_dict(prefix="layers."), folder / "encoder.safetensors")


def test_a_model_of_format_1_still_drafts(tmp_path):
    write_format_1(tmp_path)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}

    engine = Engine.load(tmp_path)
    draft = engine.write(engine.read(CHEST), [Mention("effusion", side="left")])
    assert_faithful(draft)
    assert "left pleural effusion" in draft.impression.lower()
    assert draft.warnings == []
    assert draft.words[0].attention.shape == (7, 7)
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_a_model_of_format_2_keeps_its_weights_and_gains_levels(tmp_path, chest_draft):
    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    stored = json.loads((tmp_path / "settings.json").read_bytes())
    for key in ("suggested_from", "ruled_out_below", "digests", "one_side_from", "hub_encoder"):
        del stored[key]
    gate = load((tmp_path / "gate.safetensors").read_bytes())
    notices = {name: gate[name][:2].clone() for name in ("notices.weight", "notices.bias")}
    save_file(gate | notices, tmp_path / "gate.safetensors")
    old = {"format": 2, "reliable": ["effusion"], "present_from": dict.fromkeys(SCORED, 0.2)}
    (tmp_path / "settings.json").write_text(json.dumps(stored | old))
    engine = Engine.load(tmp_path)
    levels, draft = engine.model.settings, engine.draft(CHEST)
    assert_faithful(draft)
    assert draft.abnormal == chest_draft.abnormal
    for name in SCORED:
        assert (
            levels.ruled_out_below[name] < levels.suggested_from[name] < levels.present_from[name]
        )


def test_a_model_of_format_4_keeps_its_calls_and_gains_no_bar_for_one_side(tmp_path, chest_draft):
    shutil.copytree(shipped_model(), tmp_path, dirs_exist_ok=True)
    stored = json.loads((tmp_path / "settings.json").read_bytes())
    del stored["one_side_from"], stored["hub_encoder"]
    (tmp_path / "settings.json").write_text(json.dumps(stored | {"format": 4}))
    engine = Engine.load(tmp_path)
    assert engine.model.settings.one_side_from is None
    assert [c.probability for c in engine.draft(CHEST).concepts] == pytest.approx(
        [c.probability for c in chest_draft.concepts], abs=1e-3
    )


def cut_gpt(words):
    """As formats 2 and 3 had it: one layer, with half of its attention heads."""
    torch.manual_seed(0)
    weights = build_network(GptConfig(words, n_layer=1, n_inner=512)).transformer.state_dict()
    for name in ("h.0.attn.c_attn.weight", "h.0.attn.c_attn.bias"):
        weights[name] = 0.1 * torch.randn(*weights[name].shape[:-1], 3 * 384)
    weights["h.0.attn.c_proj.weight"] = weights["h.0.attn.c_proj.weight"][:384]
    return weights


@torch.no_grad()
def test_a_gpt_that_was_cut_attends_as_it_did():
    old, states = cut_gpt(9), torch.randn(1, 5, 768)
    parts = states @ old["h.0.attn.c_attn.weight"] + old["h.0.attn.c_attn.bias"]
    heads = parts.unflatten(2, (3, 6, 64)).permute(2, 0, 3, 1, 4)
    attended = torch.nn.functional.scaled_dot_product_attention(*heads, is_causal=True)
    expected = attended.transpose(1, 2).flatten(2) @ old["h.0.attn.c_proj.weight"]
    network = build_network(GptConfig(9, n_layer=1, n_inner=512), gpt_2_weights(old))
    found = network.transformer.h[0].attn(states, attention_mask=causal_mask(0, 5))[0]
    assert torch.allclose(found, expected, atol=1e-4)


def test_an_earlier_gpt_and_captioner_draft_and_only_the_aids_use_the_shipped_gpt(engine, tmp_path):
    new = shutil.ignore_patterns("gpt.*", "tokenizer.json")
    folder = shutil.copytree(shipped_model(), tmp_path / "old", ignore=new)
    stored = json.loads((folder / "settings.json").read_bytes())
    tokens, sat = [*stored["tokens"], "<end>"], stored["sat"]
    save_file(cut_gpt(len(tokens) - 1), folder / "gpt.safetensors")
    save_file(Phrases(0).state_dict(), folder / "phrases.safetensors")
    shapes = {"annotate": (128, sat["channels"]), "query.0": (768,), "query.1": (128, 768)}
    captioner = {f"gpt.{name}": weights for name, weights in cut_gpt(len(tokens)).items()}
    for name, shape in (shapes | {"output": (768, 128)}).items():
        captioner |= {f"{name}.weight": torch.zeros(shape), f"{name}.bias": torch.zeros(shape[0])}
    captioner["place.weight"] = torch.zeros(sat["places"], 128)
    save_file(captioner, folder / "captioner.safetensors")
    sizes = {key: sat[key] for key in ("channels", "places")}
    stored |= {
        "gpt": {"vocabulary_size": len(tokens) - 1, "layers": 1, "heads": 6, "neurons": 512},
        "captioner": {"architecture": "CrossAttention", "tokens": tokens, **sizes},
        "digests": {},
        "phrase_count": 0,
        "words": [],
    }
    (folder / "settings.json").write_text(json.dumps(stored))

    old = Engine.load(folder)
    assert old.model.gpt.tokenizer.tokens == stored["tokens"]
    assert_faithful(old.draft(CHEST))
    assert old.complete("The heart is ") == engine.complete("The heart is ") != ""
    save_model(old.model, folder)
    assert load_model(folder).gpt.tokenizer.tokens == stored["tokens"]


def test_a_model_from_a_later_release_is_refused(tmp_path):
    (tmp_path / "settings.json").write_text('{"format": 99}')
    with pytest.raises(ModelError, match="another release"):
        Engine.load(tmp_path)
