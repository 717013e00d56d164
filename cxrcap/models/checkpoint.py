"""A model folder: `settings.json`, one safetensors file a network, and the encoder's graph."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor, nn

from ..errors import ModelError
from ..imaging.chest import SEGMENTED_SIDE, Segment
from ..language.concepts import ConceptKey, parse_concept
from .anatomy import AnatomyNetwork, segmenter
from .captioners import build_captioner
from .captioners.captioner import Captioner, CaptionerConfig
from .encoder import DEFAULT_ENCODER, ENCODERS, Encoder, build_encoder
from .ensemble import NEIGHBOURS, ConceptEnsemble
from .gate import Gate
from .gpt import Gpt, GptConfig
from .migration import current_settings, current_weights
from .phrases import Phrases
from .runtime import Encode, export_graph, onnx_encoder, torch_encoder
from .sat import SatConfig, ShowAttendTell

FORMAT = 4
GRAPH_FILE = "encoder.onnx"
ENCODER_FILES = ("encoder.safetensors", GRAPH_FILE)
ANATOMY_FILES = ("anatomy.safetensors", "anatomy.onnx")
_SCALE = ".int8_scale"


@dataclass
class ModelSettings:
    concepts: list[ConceptKey]
    archive_size: int
    # For each scored finding, the probabilities that divide its four levels.
    present_from: dict[str, float]
    suggested_from: dict[str, float]
    ruled_out_below: dict[str, float]
    detail_from: dict[str, float]  # the confidence from which each kind of detail is written
    tokens: list[str] = field(default_factory=list)
    phrase_count: int = 0
    neighbours: int = NEIGHBOURS
    encoder: str = DEFAULT_ENCODER
    anatomy: bool = False  # whether the folder has that network, and the encoder takes its crops
    sat: dict[str, Any] = field(default_factory=dict)  # a `SatConfig`
    gpt: dict[str, Any] = field(default_factory=dict)  # a `GptConfig`
    captioner: dict[str, Any] | None = None  # a `CaptionerConfig`
    digests: dict[str, str] = field(default_factory=dict)  # SHA-256 of each other file, by name
    format: int = FORMAT


@dataclass
class Model:
    """All that follows the encoder, which is loaded apart as it has more than one way to run."""

    settings: ModelSettings
    gate: Gate
    ensemble: ConceptEnsemble
    sat: ShowAttendTell
    gpt: Gpt
    phrases: Phrases
    captioner: Captioner | None = None
    version: str = ""  # a digest of the files, once loaded

    def networks(self) -> dict[str, nn.Module]:
        return {name: part for name, part in vars(self).items() if isinstance(part, nn.Module)}


def untrained_model(settings: ModelSettings) -> Model:
    config = ENCODERS[settings.encoder]
    return Model(
        settings,
        Gate(config),
        ConceptEnsemble(
            config.channels, len(settings.concepts), settings.archive_size, settings.neighbours
        ),
        ShowAttendTell(SatConfig(**settings.sat)),
        Gpt(GptConfig(**settings.gpt)),
        Phrases(settings.phrase_count),
        build_captioner(CaptionerConfig(**settings.captioner)) if settings.captioner else None,
    )


def shipped_model() -> Path:
    """`checkpoints/`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "checkpoints"
    return installed if installed.is_dir() else package.parent / "checkpoints"


def save_encoder(encoder: Encoder, folder: Path) -> None:
    save_file(_pack(encoder.state_dict(), int8=False), folder / "encoder.safetensors")
    export_graph(encoder, encoder.config.crop, folder / GRAPH_FILE)


def save_anatomy(network: AnatomyNetwork, folder: Path) -> None:
    weights, graph = (folder / name for name in ANATOMY_FILES)
    save_file(_pack(network.state_dict(), int8=False), weights)
    export_graph(network, SEGMENTED_SIDE, graph)


def copy_files(names: Iterable[str], source: Path, folder: Path) -> None:
    """Leaves `folder` with just those of them that `source` has."""
    for name in names if source.resolve() != folder.resolve() else ():
        (folder / name).unlink(missing_ok=True)
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)


def save_model(model: Model, folder: Path) -> None:
    """Beside its encoder. The settings come last, so a folder that has them is whole."""
    for name, network in model.networks().items():
        save_file(_pack(network.state_dict(), int8=name == "gpt"), folder / f"{name}.safetensors")
    settings = replace(
        model.settings,
        anatomy=(folder / ANATOMY_FILES[0]).exists(),
        phrase_count=len(model.phrases.shares),
        sat=asdict(model.sat.config),
        gpt=asdict(model.gpt.config),
        captioner=asdict(model.captioner.config) if model.captioner else None,
        digests={
            file.name: _digest(file.read_bytes())
            for file in _files_of(model, folder)
            if file.exists()
        },
        format=FORMAT,
    )
    text = json.dumps(asdict(settings) | {"concepts": list(map(str, settings.concepts))}, indent=1)
    (folder / "settings.json").write_text(text + "\n", encoding="utf-8")


@contextmanager
def _as_model_error(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"{folder} is not a model folder: {error}.") from error
    except (SafetensorError, RuntimeError, ValueError, TypeError, KeyError) as error:
        raise ModelError(f"The model in {folder} is damaged: {error}") from error


def _not_a_number(text: str) -> NoReturn:
    raise ValueError(f"settings.json holds {text}, which is not a number.")


def load_model(folder: Path) -> Model:
    with _as_model_error(folder):
        stored = json.loads((folder / "settings.json").read_bytes(), parse_constant=_not_a_number)
        if stored["format"] not in range(1, FORMAT + 1):
            raise ModelError(f"The model in {folder} needs another release of cxrcap.")
        concepts: dict[str, Any] = {"concepts": list(map(parse_concept, stored["concepts"]))}
        model = untrained_model(ModelSettings(**current_settings(stored) | concepts))
        # Read once, so that the bytes which are checked are those which are loaded and versioned.
        read = cache(lambda name: (folder / name).read_bytes())
        for name, digest in model.settings.digests.items():
            if _digest(read(name)) != digest:
                raise ValueError(f"{name} is not the file that was saved. Copy the folder again.")
        for name, network in model.networks().items():
            state = _parse_weights(name, read(f"{name}.safetensors"))
            network.load_state_dict(current_weights(state, stored["format"], network))
            network.eval().requires_grad_(False)
        version = hashlib.sha256(json.dumps(stored, sort_keys=True).encode())
        for name in ("encoder", *model.networks()):
            version.update(read(f"{name}.safetensors"))
    model.version = version.hexdigest()[:12]
    return model


def load_torch_encoder(folder: Path, settings: ModelSettings) -> Encoder:
    with _as_model_error(folder):
        encoder = build_encoder(settings.encoder)
        encoder.load_state_dict(_weights(folder, "encoder"))
    return encoder.eval().requires_grad_(False)


def load_encoder(folder: Path, settings: ModelSettings, device: torch.device) -> Encode:
    if device.type != "cpu" or not (folder / GRAPH_FILE).exists():
        return torch_encoder(load_torch_encoder(folder, settings), device)
    with _as_model_error(folder):
        return onnx_encoder((folder / GRAPH_FILE).read_bytes(), _weights(folder, "encoder"))


def load_anatomy(folder: Path) -> Segment:
    """Always on the CPU: it is small, and a film then has the same crop on every device."""
    with _as_model_error(folder):
        graph = (folder / ANATOMY_FILES[1]).read_bytes()
        return segmenter(onnx_encoder(graph, _weights(folder, "anatomy")))


def _files_of(model: Model, folder: Path) -> list[Path]:
    weights = (folder / f"{name}.safetensors" for name in ("encoder", *model.networks()))
    return [*weights, *(folder / name for name in (GRAPH_FILE, *ANATOMY_FILES))]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _weights(folder: Path, name: str) -> dict[str, Tensor]:
    return _parse_weights(name, (folder / f"{name}.safetensors").read_bytes())


def _parse_weights(name: str, content: bytes) -> dict[str, Tensor]:
    state = _unpack(load(content))
    # A folder of an earlier format has no digests to show that it is whole.
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise ValueError(f"{name}.safetensors holds values that are not numbers.")
    return state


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
