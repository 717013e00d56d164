"""On a ZeroGPU Space, where a GPU is lent only for the length of a call."""

import logging
from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..engine import Engine
from ..errors import SettingsError
from ..models.checkpoint import load_torch_encoder, shipped_model
from ..models.runtime import torch_encoder
from ..settings import AUTOMATIC
from ..support.background import explain

_GPU_SECONDS = 10

_log = logging.getLogger(__name__)


def gpu_engines(
    engine: Engine, model: Path | None, device: str = AUTOMATIC
) -> Callable[[], Engine] | None:
    """Returns what a Gradio event calls for a copy of `engine` whose encoder asks for the GPU.

    Call it on the main thread before the page is launched. That is ZeroGPU's "module level": it
    packs the weights that are on "cuda" by then, and moves them to each GPU that it lends.
    """
    if device == "cpu":
        return None
    if device not in (AUTOMATIC, "cuda"):  # there is no GPU to ask yet
        raise SettingsError(f"ZeroGPU has no device {device!r}. Give auto, cpu or cuda.")
    encoder = load_torch_encoder(model or shipped_model(), engine.model.settings)
    try:
        import spaces  # a Space's builder installs it
    except (ImportError, AssertionError):  # the latter, if it has no scheduler to ask
        _log.warning("ZeroGPU is not available, so drafts run on the CPU.")
        return None
    placed = torch_encoder(encoder, torch.device("cuda"))

    @spaces.GPU(duration=_GPU_SECONDS)
    def on_gpu(squares: NDArray[Any]) -> list[NDArray[Any]]:
        with torch.inference_mode():
            return [part.numpy() for part in placed(torch.from_numpy(squares))]

    def for_this_event() -> Engine:
        # The visitor's request is in a context variable, and films are drafted on other threads.
        event, was_refused = copy_context(), False

        def encode(squares: Tensor) -> tuple[Tensor, Tensor]:
            nonlocal was_refused
            if not was_refused:
                try:
                    maps, summaries = event.copy().run(on_gpu, squares.numpy())
                    return torch.from_numpy(maps), torch.from_numpy(summaries)
                except Exception as error:
                    was_refused = True
                    _log.warning("No GPU was lent, so the CPU drafts. %s", explain(error))
            return engine.encode(squares)

        own = copy(engine)
        own.encode = encode
        return own

    return for_this_event
