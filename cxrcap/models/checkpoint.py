"""A model folder: `settings.json`, a safetensors file a network, graphs, and GPT's tokenizer."""

import hashlib
import json
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from .encoder import DEFAULT_ENCODER, ENCODERS, Encoder, EncoderConfig, build_encoder
from .ensemble import NEIGHBOURS, ConceptEnsemble
from .gate import Gate
from .gpt import Gpt, GptConfig
from .migration import current_settings, current_weights, gpt_2_weights, has_own_gpt_class
from .packing import pack, unpack
from .phrases import Phrases
from .runtime import Encode, export_graph, onnx_encoder, torch_encoder
from .sat import SatConfig, ShowAttendTell
from .tokenizer import GptTokenizer

FORMAT = 5
GRAPH_FILE = "encoder.onnx"
ENCODER_FILES = ("encoder.safetensors", GRAPH_FILE)
ANATOMY_FILES = ("anatomy.safetensors", "anatomy.onnx")
GPT_GRAPH_FILE, TOKENIZER_FILE = "gpt.onnx", "tokenizer.json"
# In this order they make up a model's version.
_WEIGHTS = ("encoder", "gate", "ensemble", "sat", "gpt", "phrases", "captioner")


@dataclass
class ModelSettings:
    concepts: list[ConceptKey]
    archive_size: int
    # For each scored finding, the probabilities that divide its four levels.
    present_from: dict[str, float]
    suggested_from: dict[str, float]
    ruled_out_below: dict[str, float]
    detail_from: dict[str, float]  # the confidence from which each kind of detail is written
    one_side_from: float | None = None  # the same, for a lung whose fellow may share a finding
    tokens: list[str] = field(default_factory=list)  # SAT's
    words: list[str] = field(default_factory=list)  # of several reports, which GPT may offer
    phrase_count: int = 0
    neighbours: int = NEIGHBOURS
    encoder: str = DEFAULT_ENCODER
    hub_encoder: dict[str, Any] | None = None  # its `EncoderConfig`, if it is not one of `ENCODERS`
    anatomy: bool = False  # whether the folder has that network, and the encoder takes its crops
    sat: dict[str, Any] = field(default_factory=dict)  # a `SatConfig`
    gpt: dict[str, Any] = field(default_factory=dict)  # a `GptConfig`
    captioner: dict[str, Any] | None = None  # a `CaptionerConfig`
    scales: dict[str, Sequence[float]] = field(
        default_factory=dict
    )  # a site's `Scale`s, by concept
    baseline: dict[str, Any] | None = None  # that site's `Baseline`
    digests: dict[str, str] = field(default_factory=dict)  # SHA-256 of each other file, by name
    format: int = FORMAT

    @property
    def encoder_config(self) -> EncoderConfig:
        return EncoderConfig(**self.hub_encoder) if self.hub_encoder else ENCODERS[self.encoder]

    def with_encoder_of(self, other: "ModelSettings") -> "ModelSettings":
        return replace(self, encoder=other.encoder, hub_encoder=other.hub_encoder)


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


def _untrained_model(settings: ModelSettings, gpt: Gpt) -> Model:
    config = settings.encoder_config
    return Model(
        settings,
        Gate(config),
        ConceptEnsemble(
            config.channels, len(settings.concepts), settings.archive_size, settings.neighbours
        ),
        ShowAttendTell(SatConfig(**settings.sat)),
        gpt,
        Phrases(settings.phrase_count),
        build_captioner(CaptionerConfig(**settings.captioner)) if settings.captioner else None,
    )


def shipped_model() -> Path:
    """`checkpoints/`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "checkpoints"
    return installed if installed.is_dir() else package.parent / "checkpoints"


def is_model_folder(name: str) -> bool:
    """Whether it names a model of ours, and not a pretrained network's id or folder."""
    return (Path(name) / "settings.json").exists()


def save_encoder(encoder: Encoder, folder: Path) -> None:
    save_file(pack(encoder.state_dict()), folder / "encoder.safetensors")
    try:
        export_graph(encoder, encoder.config.crop, folder / GRAPH_FILE)
        onnx_encoder((folder / GRAPH_FILE).read_bytes(), _weights(folder, "encoder"))
    except (torch.onnx.OnnxExporterError, ValueError):  # not every model of the hub has a graph
        (folder / GRAPH_FILE).unlink(missing_ok=True)
        warnings.warn("ONNX cannot hold this encoder, so it will run in torch.", stacklevel=1)


def save_anatomy(network: AnatomyNetwork, folder: Path) -> None:
    weights, graph = (folder / name for name in ANATOMY_FILES)
    save_file(pack(network.state_dict()), weights)
    export_graph(network, SEGMENTED_SIDE, graph)


def copy_files(names: Iterable[str], source: Path, folder: Path) -> None:
    """Leaves `folder` with just those of them that `source` has."""
    for name in names if source.resolve() != folder.resolve() else ():
        (folder / name).unlink(missing_ok=True)
        if (source / name).exists():
            shutil.copyfile(source / name, folder / name)


def _save_gpt(gpt: Gpt, folder: Path) -> None:
    save_file(gpt.weights, folder / "gpt.safetensors")
    (folder / TOKENIZER_FILE).write_text(gpt.tokenizer.tokenizer.to_str(), encoding="utf-8")
    (folder / GPT_GRAPH_FILE).unlink(missing_ok=True)
    if gpt.graph:
        (folder / GPT_GRAPH_FILE).write_bytes(gpt.graph)


def save_model(model: Model, folder: Path) -> None:
    """Beside its encoder. The settings come last, so a folder that has them is whole."""
    for name, network in model.networks().items():
        save_file(pack(network.state_dict()), folder / f"{name}.safetensors")
    _save_gpt(model.gpt, folder)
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
        settings = ModelSettings(**current_settings(stored) | concepts)
        # Read once, so that the bytes which are checked are those which are loaded and versioned.
        read = cache(lambda name: (folder / name).read_bytes())
        for name, digest in settings.digests.items():
            if _digest(read(name)) != digest:
                raise ValueError(f"{name} is not the file that was saved. Copy the folder again.")
        model = _untrained_model(settings, _load_gpt(settings, has_own_gpt_class(stored), read))
        for name, network in model.networks().items():
            state = unpack(_parse_weights(name, read(f"{name}.safetensors")))
            network.load_state_dict(current_weights(state, stored["format"], network))
            network.eval().requires_grad_(False)
        version = hashlib.sha256(json.dumps(stored, sort_keys=True).encode())
        for name in _weights_of(model):
            version.update(read(f"{name}.safetensors"))
    model.version = version.hexdigest()[:12]
    return model


def _load_gpt(settings: ModelSettings, migrate: bool, read: Callable[[str], bytes]) -> Gpt:
    config, weights = GptConfig(**settings.gpt), _parse_weights("gpt", read("gpt.safetensors"))
    if migrate:
        return Gpt(config, gpt_2_weights(unpack(weights)), GptTokenizer.of_words(settings.tokens))
    tokenizer = GptTokenizer.of_json(read(TOKENIZER_FILE).decode())
    has_graph = tokenizer.spells_any_text
    return Gpt(config, weights, tokenizer, read(GPT_GRAPH_FILE) if has_graph else None)


def load_torch_encoder(folder: Path, settings: ModelSettings) -> Encoder:
    with _as_model_error(folder):
        encoder = build_encoder(settings.encoder_config)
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


def _weights_of(model: Model) -> list[str]:
    return [name for name in _WEIGHTS if name != "captioner" or model.captioner]


def _files_of(model: Model, folder: Path) -> list[Path]:
    weights = (f"{name}.safetensors" for name in _weights_of(model))
    others = (GRAPH_FILE, *ANATOMY_FILES, GPT_GRAPH_FILE, TOKENIZER_FILE)
    return [folder / name for name in (*weights, *others)]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _weights(folder: Path, name: str) -> dict[str, Tensor]:
    return unpack(_parse_weights(name, (folder / f"{name}.safetensors").read_bytes()))


def _parse_weights(name: str, content: bytes) -> dict[str, Tensor]:
    state = load(content)
    # A folder of an earlier format has no digests to show that it is whole.
    if not all(tensor.isfinite().all() for tensor in state.values() if tensor.is_floating_point()):
        raise ValueError(f"{name}.safetensors holds values that are not numbers.")
    return state
