"""A model folder: `settings.json`, and one safetensors file a network."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ..errors import ModelError
from .encoder import Encoder
from .ensemble import ConceptEnsemble
from .gate import Gate
from .gpt import Gpt
from .phrases import Phrases
from .sat import SatConfig, ShowAttendTell

FORMAT = 1
_SCALE = ".int8_scale"


@dataclass
class ModelSettings:
    concepts: list[str]
    archive_size: int
    present_from: dict[str, float]  # the probability from which each scored finding is present
    detail_from: dict[str, float]  # the confidence from which each kind of detail is written
    reliable: list[str]  # findings detected well enough on val for a denial to count as checked
    tokens: list[str] = field(default_factory=list)
    phrase_count: int = 0
    format: int = FORMAT


@dataclass
class Model:
    settings: ModelSettings
    encoder: Encoder
    gate: Gate
    ensemble: ConceptEnsemble
    sat: ShowAttendTell
    gpt: Gpt
    phrases: Phrases
    version: str = ""  # a digest of the files, once loaded

    def networks(self) -> dict[str, nn.Module]:
        return {name: part for name, part in vars(self).items() if isinstance(part, nn.Module)}


def shipped_model() -> Path:
    """`checkpoints/`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "checkpoints"
    return installed if installed.is_dir() else package.parent / "checkpoints"


def save_model(model: Model, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, network in model.networks().items():
        save_file(_pack(network.state_dict(), int8=name == "gpt"), folder / f"{name}.safetensors")
    text = json.dumps(asdict(model.settings), indent=1)
    (folder / "settings.json").write_text(text + "\n", encoding="utf-8")


def load_model(folder: str | os.PathLike[str], device: torch.device) -> Model:
    folder = Path(folder)
    try:
        stored = json.loads((folder / "settings.json").read_bytes())
        if stored["format"] != FORMAT:
            raise ModelError(f"The model in {folder} needs another release of cxrcap.")
        settings = ModelSettings(**stored)
        with torch.device("meta"):  # skips drawing random weights only to replace them
            model = Model(
                settings,
                Encoder(),
                Gate(),
                ConceptEnsemble(len(settings.concepts), settings.archive_size),
                ShowAttendTell(SatConfig(len(settings.tokens))),
                Gpt(len(settings.tokens)),
                Phrases(settings.phrase_count),
            )
        digest = hashlib.sha256(json.dumps(stored, sort_keys=True).encode())
        for name, network in model.networks().items():
            path = folder / f"{name}.safetensors"
            digest.update(path.read_bytes())
            network.load_state_dict(_unpack(load_file(path)), assign=True)
            network.to(device).eval().requires_grad_(False)
    except OSError as error:
        raise ModelError(f"{folder} is not a model folder: {error}.") from error
    except (SafetensorError, RuntimeError, ValueError, TypeError, KeyError) as error:
        raise ModelError(f"The model in {folder} is damaged: {error}") from error
    model.version = digest.hexdigest()[:12]
    return model


def _pack(state: dict[str, Tensor], int8: bool) -> dict[str, Tensor]:
    """Matrices go to 16 or 8 bits. Vectors stay, as tiny variances would round to zero."""
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if tensor.ndim < 2 or not tensor.is_floating_point():
            packed[name] = tensor
        elif int8:
            scale = tensor.abs().amax(dim=0).clamp_min(1e-8) / 127
            packed[name], packed[name + _SCALE] = (tensor / scale).round().to(torch.int8), scale
        else:
            packed[name] = tensor.half()
    return packed


def _unpack(packed: dict[str, Tensor]) -> dict[str, Tensor]:
    state = {}
    for name, tensor in packed.items():
        if name + _SCALE in packed:
            state[name] = tensor * packed[name + _SCALE]
        elif not name.endswith(_SCALE):
            state[name] = tensor.float() if tensor.is_floating_point() else tensor
    return state
