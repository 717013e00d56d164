"""`train check-device`: whether a device computes what the CPU does, and how fast."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import torch

from cxrcap.engine import Engine
from cxrcap.errors import FilmError, ModelError
from cxrcap.imaging.radiograph import Pixels, Radiograph
from cxrcap.models.checkpoint import load_torch_encoder
from cxrcap.models.runtime import torch_encoder

from .comparison import Comparison
from .drafts import compare_aids, compare_drafts
from .films import films_to_check
from .lessons import encoder_lesson, gpt_lesson, sat_lesson
from .steps import compare_step, precision

_STEP_FILMS = 4


def describe(device: torch.device) -> dict[str, str]:
    card = f" ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else ""
    return {"device": f"{device}{card}", "torch": torch.__version__, "trains in": precision()}


def engine_on(device: torch.device, folder: Path) -> Engine:
    """A CPU drafts in ONNX Runtime. So that it has something to prove, here it runs torch."""
    engine = Engine.load(folder, str(device))
    if device.type == "cpu":
        engine.encode = torch_encoder(load_torch_encoder(folder, engine.model.settings), device)
    return engine


def check_device(folder: Path, device: torch.device, paths: Sequence[str] = ()) -> Comparison:
    films, found = films_to_check(paths), Comparison()
    cpu, tested = Engine.load(folder, "cpu"), engine_on(device, folder)
    try:
        pairs = compare_drafts(found, cpu, tested, films)
    except ModelError as error:  # as when 16 bits overflow
        raise ModelError(f"The check of {device} failed. {error}") from error
    if pairs:
        compare_aids(found, cpu, tested, pairs)
        drafts, squares = [wanted for wanted, _ in pairs[:_STEP_FILMS]], list(_squares(cpu, films))
        compare_step(found, "the encoder", encoder_lesson(cpu, folder, squares[:_STEP_FILMS]))
        compare_step(found, "SAT", sat_lesson(cpu, drafts))
        compare_step(found, "GPT", gpt_lesson(cpu, drafts))
    return found


def _squares(engine: Engine, films: Sequence[Radiograph]) -> Iterator[Pixels]:
    for film in films:
        with suppress(FilmError):
            yield engine.screener.prepare(film).square
