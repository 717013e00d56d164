"""The one training loop: seeded, resumable after a kill, and shared among processes."""

import json
import random
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from cxrcap.errors import CxrcapError
from cxrcap.support.files import replacing
from cxrcap.support.progress import progress
from cxrcap.support.time_limit import OutOfTime

from ..cluster import accelerator, copy_main_weights
from ..data.loader import Load, loaded
from .step import learn, optimiser_for

Example = TypeVar("Example")

_SAVE_EVERY_SECONDS = 120
_AVERAGE_EVERY_STEPS = 8
_AVERAGED_SHARE = 0.12  # of a run: about how far back the average reaches
_CHECKS = 4


def batches_by_length(
    examples: Sequence[tuple[int, Example]], size: int, seed: int
) -> list[list[Example]]:
    """Examples, given with their lengths, in batches of like length to spare padding."""
    shuffler = random.Random(seed)
    ordered = [e for _, e in sorted(examples, key=lambda pair: pair[0] + 3 * shuffler.random())]
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    shuffler.shuffle(batches)
    return batches


def fit(
    model: nn.Module,
    batches: Sequence[Any],
    loss_of: Callable[[Any], Tensor],
    *,
    learning_rate: float,
    state_file: Path,
    load: Load | None = None,
    seed: int = 0,
    final_rate: float = 0.0,
    rate_shares: Mapping[nn.Parameter, float] | None = None,
    average: bool = False,
    check: Callable[[nn.Module], dict[str, float]] | None = None,
    choose_by: str | None = None,
) -> None:
    """One AdamW cycle over `batches`, taken up from `state_file` if that exists.

    `loss_of` takes this process's share of a batch, or what `load` made of that in a worker.
    With `average`, the model ends as a moving average of its weights. The loss and what `check`
    says of the model go, now and then, to a `.curve` file of JSON lines beside the state. With
    `choose_by`, the model ends as it was when that score was highest. When a time limit is up,
    it saves and raises `OutOfTime`.
    """
    cluster, total = accelerator(), len(batches)
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = optimiser_for(trained, rate_shares or {})
    decay = max(1 - _AVERAGE_EVERY_STEPS / (_AVERAGED_SHARE * total), 0)
    averaged = AveragedModel(
        model if average else nn.Identity(), None, None, get_ema_multi_avg_fn(decay), True
    )
    result = averaged.module if average else model
    parts = {"model": model, "optimiser": optimiser, "averaged": averaged}
    parts |= {"scaler": cluster.scaler} if cluster.scaler else {}  # in float16
    state = _resumed(state_file, parts)
    copy_main_weights(model)

    def save() -> None:
        if cluster.is_main_process:
            with replacing(state_file) as unfinished:
                torch.save(state | {n: part.state_dict() for n, part in parts.items()}, unfinished)

    def note() -> str:  # called seldom, as reading the loss makes the CPU wait for the GPU
        return f"loss {state['loss']:.3f}" if "loss" in state else ""

    _train_mode(model)
    saved_at, steps = time.monotonic(), range(state["done"], total)
    index, processes, main = cluster.process_index, cluster.num_processes, cluster.is_main_process
    shares = [batches[step][index::processes] for step in steps]
    # Seeded by step, so a resumed run draws what an unbroken one would.
    seeds = [(seed, step * processes + index) for step in steps]
    ready = loaded(shares, seeds, load, processes) if load else (share for share in shares)
    shown = progress(steps, state_file.stem, total, "steps", steps.start, note) if main else steps
    with closing(ready):
        for step, share, batch in zip(shown, shares, ready, strict=True):
            if cluster.must_stop():
                if step > steps.start:
                    save()
                raise OutOfTime.during(state_file.stem, step, total, "steps")
            torch.manual_seed((seed << 24) + step * processes + index)
            rate = _rate((step + 0.5) / total, learning_rate, final_rate)
            own = len(share) / len(batches[step])
            loss, _ = learn(partial(loss_of, batch), own, trained, optimiser, rate)
            if average and (total - 1 - step) % _AVERAGE_EVERY_STEPS == 0:
                averaged.update_parameters(model)

            state |= {"done": step + 1, "loss": 0.97 * state.get("loss", loss) + 0.03 * loss}
            is_checked = (step + 1) * _CHECKS % total < _CHECKS
            if is_checked and not all(weights.isfinite().all() for weights in trained):
                raise CxrcapError(
                    f"Training diverged: by step {step + 1} some weights are not finite. Delete "
                    f"{state_file} if it exists, and run again with CXRCAP_PRECISION=fp32."
                )
            if main and is_checked:
                scores = check(result.eval()) if check else {}
                _train_mode(model)
                point = {"step": step + 1, "loss": float(state["loss"])} | scores
                with state_file.with_suffix(".curve").open("a") as curve:
                    print(json.dumps(point), file=curve)
                if choose_by in scores and scores[choose_by] >= state.get("score", -torch.inf):
                    state |= {"score": scores[choose_by], "best": deepcopy(result.state_dict())}
            if step + 1 == total or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                save()
                saved_at = time.monotonic()
    model.load_state_dict(state.get("best") or result.state_dict())
    copy_main_weights(model.eval())
    # What follows then draws the same, whether this run took the steps or found them done.
    torch.manual_seed((seed << 24) + total * processes)


def _resumed(state_file: Path, parts: Mapping[str, Any]) -> dict[str, Any]:
    """Loads each part's state, and gives the rest."""
    if not state_file.exists():
        return {"done": 0}
    state: dict[str, Any] = torch.load(state_file, map_location="cpu", weights_only=True)
    for name, part in parts.items():
        if name in state:  # an earlier piece may have had no scaler
            part.load_state_dict(state.pop(name))
    return state


def _train_mode(model: nn.Module) -> None:
    """Frozen parts stay in evaluation mode, so that their running statistics stay too."""
    model.train()
    for part in model.modules():
        if (weights := list(part.parameters())) and not any(w.requires_grad for w in weights):
            part.eval()


def _rate(share: float, peak: float, final: float, warm_up: float = 0.06) -> float:
    if share < warm_up:
        return peak * share / warm_up
    return final + (peak - final) * (1 - share) / (1 - warm_up)
