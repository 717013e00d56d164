"""The encoder that training starts from: a named one, any vision model, or a cxrcap model's."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from cxrcap.errors import ModelError
from cxrcap.models.checkpoint import Model, is_model_folder, load_model, load_torch_encoder
from cxrcap.models.encoder import ENCODERS, Encoder, EncoderConfig, build_encoder

# Of the heads' learning rate. A transformer loses its pretraining sooner.
_TRANSFORMER_RATE_SHARE, _CONVOLUTION_RATE_SHARE = 0.05, 0.5
_PROBE_SIDE = 224  # for a model whose preprocessing keeps a picture's size


class NoWeightsError(ModelError):
    """A pretrained encoder cannot be had."""


@dataclass(frozen=True)
class Pretrained:
    name: str  # never a whole path, which may name a person
    encoder: Encoder
    model: Model | None = None  # the cxrcap model that it comes from

    @property
    def settings(self) -> dict[str, Any]:
        """What a model's settings hold of it."""
        config = self.encoder.config
        described = asdict(replace(config, backbone=self.name)) if config.architecture else None
        return {"encoder": self.name, "hub_encoder": described}

    @property
    def identity(self) -> list[object]:
        """Differs for a folder whose weights were replaced."""
        sums = (float(weights.detach().double().sum()) for weights in self.encoder.parameters())
        return [self.name, round(sum(sums), 3)]


def load_pretrained(source: str) -> Pretrained:
    """`source` is a key of `ENCODERS`, a hub id, a timm name or a folder."""
    if source not in ENCODERS and is_model_folder(source):
        model = load_model(Path(source))
        encoder = load_torch_encoder(Path(source), model.settings).requires_grad_(True)
        return Pretrained(model.settings.encoder, encoder, model)
    try:
        if source in ENCODERS:
            return Pretrained(source, build_encoder(ENCODERS[source], pretrained=True).eval())
        is_folder = Path(source).is_dir()
        return Pretrained(Path(source).resolve().name if is_folder else source, _from_hub(source))
    except (OSError, ValueError, TypeError, AttributeError, RuntimeError, ImportError) as error:
        raise NoWeightsError(
            f"{source} cannot be loaded as an encoder: {str(error).strip().partition(chr(10))[0]} "
            "Give a vision model's hub id or folder, or one of: " + ", ".join(ENCODERS)
        ) from error


@torch.no_grad()
def _from_hub(source: str) -> Encoder:
    """Its sizes and preprocessing are measured, as each family of models names them its own way."""
    import timm
    from transformers import AutoConfig, AutoImageProcessor, logging

    logging.set_verbosity_error()  # its report of unused and missing weights reads like a fault
    if not Path(source).is_dir() and "/" not in source and timm.is_model(source):
        source = getattr(timm.get_pretrained_cfg(source), "hf_hub_id", None) or source
    whole = AutoConfig.from_pretrained(source, trust_remote_code=False)
    tower = getattr(whole, "vision_config", whole)  # of a model that also reads text
    if getattr(tower, "is_encoder_decoder", False):
        raise ValueError("Its output is not a map of the picture.")
    architecture: dict[str, Any] = {
        key: value
        for key, value in tower.to_dict().items()
        if key not in ("_name_or_path", "id2label", "label2id", "label_names")
    } | ({"mask_ratio": 0.0} if hasattr(tower, "mask_ratio") else {})

    inputs = architecture.get("pretrained_cfg", {}).get("input_size", [3])[0]
    mode = "L" if architecture.get("num_channels", inputs) == 1 else "RGB"
    shades = [Image.new(mode, (_PROBE_SIDE, _PROBE_SIDE), shade) for shade in ("black", "white")]
    process = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    pixels = process(shades, return_tensors="pt")["pixel_values"].float()
    black, white = pixels.mean(dim=(2, 3)).tolist()
    side = pixels.shape[-1]

    config = EncoderConfig("hub", source, side, 0, 0, 0, side, 0, architecture, black, white)
    encoder = build_encoder(config, pretrained=True).eval()
    _, channels, grid, _ = encoder(torch.rand(1, 1, side, side))[0].shape
    attends = any("Attention" in type(layer).__name__ for layer in encoder.modules())
    share = _TRANSFORMER_RATE_SHARE if attends else _CONVOLUTION_RATE_SHARE
    sizes = {"grid": grid, "channels": channels, "summary_size": channels}
    encoder.config = replace(config, **sizes, rate_share=share)
    return encoder
