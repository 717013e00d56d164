"""The one training loop: seeded, and resumable after a kill."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn
from tqdm import tqdm

Batch = TypeVar("Batch")

_SAVE_EVERY_SECONDS = 120


def fit(
    model: nn.Module,
    batches: Sequence[Batch],
    loss_of: Callable[[Batch], Tensor],
    *,
    learning_rate: float,
    state_file: Path,
    weight_decay: float = 0.05,
) -> None:
    """One AdamW cycle over `batches`, taken up from `state_file` if that exists."""
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(
        [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ],
        fused=True,
    )
    done = 0
    if state_file.exists():
        state = torch.load(state_file, map_location="cpu", weights_only=True)
        model.load_state_dict(state["model"])
        optimiser.load_state_dict(state["optimiser"])
        done = state["done"]

    model.train()
    saved_at, recent_loss = time.monotonic(), None
    total = len(batches)
    with tqdm(desc=state_file.stem, initial=done, total=total, mininterval=5) as progress:
        for step in range(done, total):
            # Seeded by step, so a resumed run draws what an unbroken one would.
            torch.manual_seed(step)
            for group in optimiser.param_groups:
                group["lr"] = learning_rate * _rate_share((step + 0.5) / total)
            loss = loss_of(batches[step])
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 2.0)
            optimiser.step()

            value = loss.item()
            recent_loss = value if recent_loss is None else 0.97 * recent_loss + 0.03 * value
            progress.set_postfix(loss=f"{recent_loss:.3f}", refresh=False)
            progress.update()
            if step + 1 == total or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                state = {"model": model.state_dict(), "optimiser": optimiser.state_dict()}
                torch.save(state | {"done": step + 1}, state_file.with_suffix(".partial"))
                state_file.with_suffix(".partial").replace(state_file)
                saved_at = time.monotonic()
    model.eval()


def _rate_share(progress: float, warm_up: float = 0.08) -> float:
    return min(progress / warm_up, (1 - progress) / (1 - warm_up))
