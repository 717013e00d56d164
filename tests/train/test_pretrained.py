"""Tiny random models of each family stand in for the real ones."""

import json
import sys

import pytest
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import load_file, save_file

from cxrcap.errors import MissingExtraError, ModelError
from cxrcap.models.checkpoint import GRAPH_FILE, ModelSettings, load_encoder, save_encoder
from train.__main__ import main
from train.vision.pretrained import load_pretrained

TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "image_size": 64,
    "patch_size": 16,
}
STAGES = {"depths": [1, 1], "hidden_sizes": [8, 16]}
FAMILIES = {
    "vit": lambda: hf.ViTForImageClassification(hf.ViTConfig(**TINY)),
    "grey": lambda: hf.ViTModel(hf.ViTConfig(**TINY, num_channels=1)),
    "registers": lambda: hf.Dinov2WithRegistersModel(hf.Dinov2WithRegistersConfig(**TINY)),
    "mae": lambda: hf.ViTMAEModel(hf.ViTMAEConfig(**TINY)),
    "clip": lambda: hf.CLIPModel(hf.CLIPConfig(vision_config=TINY, text_config=TINY)),
    "resnet": lambda: hf.ResNetModel(hf.ResNetConfig(embedding_size=8, **STAGES)),
}


def saved(family, folder):
    torch.manual_seed(0)
    if family == "timm":
        folder.mkdir(parents=True, exist_ok=True)
        network = timm.create_model("test_resnet")
        timm.models.save_for_hf(network, folder, safe_serialization=True)
        return network
    (network := FAMILIES[family]()).save_pretrained(folder)
    shades = [0.4] if family == "grey" else [0.4, 0.5, 0.6]
    size = {"height": 64, "width": 64}
    hf.ViTImageProcessor(size=size, image_mean=shades, image_std=shades).save_pretrained(folder)
    return network


def reloaded(start, folder):
    folder.mkdir()
    save_encoder(start.encoder, folder)
    stored = json.loads(json.dumps(start.settings))
    settings = ModelSettings([], 0, {}, {}, {}, {}, **stored)
    return load_encoder(folder, settings, torch.device("cpu"))


@pytest.mark.parametrize(
    ("family", "grid"),
    [
        ("vit", 4),
        ("grey", 4),
        ("registers", 4),
        ("mae", 4),
        ("clip", 4),
        ("resnet", 8),
        ("timm", 5),
    ],
)
@torch.no_grad()
def test_a_cell_of_the_map_lies_over_its_part_of_the_film(tmp_path, family, grid):
    saved(family, tmp_path)
    encoder = load_pretrained(str(tmp_path)).encoder
    assert encoder.config.rate_share == (0.5 if family in ("resnet", "timm") else 0.05)
    side = encoder.config.side
    films = torch.zeros(2, 1, side, side)
    films[1, :, : side // grid, -side // grid :] = 1
    maps, _ = encoder(films)
    assert maps.shape == (2, encoder.config.channels, grid, grid)
    row, column = divmod(int((maps[1] - maps[0]).norm(dim=0).argmax()), grid)
    assert row <= 1 and column >= grid - 2


@torch.no_grad()
def test_the_map_is_the_models_own_patch_tokens_under_its_own_preprocessing(tmp_path):
    network = saved("vit", tmp_path).eval()
    levels = torch.randint(256, (64, 64), dtype=torch.uint8)
    picture = Image.fromarray(levels.numpy()).convert("RGB")
    inputs = hf.AutoImageProcessor.from_pretrained(tmp_path)(picture, return_tensors="pt")
    tokens = network.vit(**inputs).last_hidden_state[0, 1:]
    maps, _ = load_pretrained(str(tmp_path)).encoder(levels[None, None] / 255)
    torch.testing.assert_close(maps[0].flatten(1).T, tokens, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", [*FAMILIES, "timm"])
@pytest.mark.slow
@torch.no_grad()
def test_a_saved_encoder_gives_the_same_map_without_its_source(tmp_path, family):
    saved(family, source := tmp_path / "Dr Name" / "tiny")
    start = load_pretrained(str(source))
    source.rename(tmp_path / "gone")
    assert "Dr Name" not in json.dumps(start.settings)
    encode = reloaded(start, tmp_path / "model")
    assert (tmp_path / "model" / GRAPH_FILE).exists()
    films = torch.rand(2, 1, side := start.encoder.config.crop, side)
    torch.testing.assert_close(encode(films)[0], start.encoder(films)[0], atol=0.02, rtol=0.02)


def test_a_model_that_lacks_weights_is_refused_and_not_filled_with_noise(tmp_path):
    saved("vit", tmp_path)
    weights = load_file(file := tmp_path / "model.safetensors")
    save_file({name: w for name, w in weights.items() if "patch_embeddings" not in name}, file)
    with pytest.raises(ModelError, match="lacks weights"):
        load_pretrained(str(tmp_path))


def test_what_is_no_vision_model_is_refused_with_the_choices(tmp_path):
    hf.GPT2Config().save_pretrained(tmp_path / "text")
    for source in (tmp_path / "text", tmp_path, tmp_path / "absent"):
        with pytest.raises(ModelError, match=r"cannot be loaded as an encoder.*densenet121"):
            load_pretrained(str(source))


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchxrayvision.models", None)
    with pytest.raises(MissingExtraError, match=r"TorchXRayVision.*pip install \"\.\[research\]"):
        load_pretrained("xrv_mimic")


def test_the_folder_that_an_encoder_comes_from_is_never_written_over(tmp_path, capsys):
    assert (
        main(["all", "--data", "x.csv", "--encoder", str(tmp_path), "--out", f"{tmp_path}/."]) == 1
    )
    assert "own folder" in capsys.readouterr().err
