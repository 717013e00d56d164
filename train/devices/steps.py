"""A training step on the device, against plain float32 on the CPU."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn

from ..cluster import accelerator
from ..loop.step import learn, optimiser_for
from .comparison import Comparison
from .lessons import Lesson

# For the loss and for the gradient, as shares of the CPU's. CUDA convolves float32 in 10 bits.
_TOLERANCES = {"fp32": (0.005, 0.05), "fp16": (0.01, 0.1), "bf16": (0.03, 0.25)}
_MOST_OVERFLOWS = (
    16  # float16 starts with its loss scaled by 2 ** 16, and halves that until it fits
)


def precision() -> str:
    return str(accelerator().mixed_precision).replace("no", "fp32")


def compare_step(found: Comparison, name: str, lesson: Lesson) -> None:
    """In the precision of training, and also in float32, where a small fault shows."""
    device, title = accelerator().device, f"a step of {name}"
    plain = _placed(lesson, torch.device("cpu"), torch.contiguous_format)
    wanted = found.timed(title, "CPU", partial(_plain_step, *plain)), _gradient(plain[0])

    def add(precision: str, loss: float, gradient: Tensor) -> None:
        gaps = abs(loss / wanted[0] - 1), float((gradient - wanted[1]).norm() / wanted[1].norm())
        for part, *limits in zip(("loss", "gradient"), gaps, _TOLERANCES[precision], strict=True):
            found.add(f"{title} in {precision}: {part}, relative gap", *limits)

    network, loss_of = _placed(lesson, device, torch.channels_last)
    if precision() != "fp32":
        add("fp32", _plain_step(network, loss_of), _gradient(network))
    trained = list(network.parameters())
    optimiser = optimiser_for(trained, {})

    def step() -> tuple[float, float]:
        """Training's own, at a rate of 0 so that it can be repeated."""
        for _ in range(_MOST_OVERFLOWS):
            loss, norm = learn(loss_of, 1.0, trained, optimiser, 0.0)
            if not optimiser.step_was_skipped:
                break
        return float(loss), float(norm)

    loss, norm = found.timed(title, "device", step)
    clipped = _gradient(network)
    add(precision(), loss, clipped * norm / clipped.norm())


def _placed(
    lesson: Lesson, device: torch.device, layout: torch.memory_format
) -> tuple[nn.Module, Callable[[], Tensor]]:
    """A copy. It has no dropout, which each device draws in its own way."""
    network = deepcopy(lesson.network).to(device).to(memory_format=layout)
    for part in network.requires_grad_(True).eval().modules():
        if isinstance(part, nn.BatchNorm2d):
            part.train()
    return network, partial(lesson.loss, network, *(part.to(device) for part in lesson.batch))


def _plain_step(network: nn.Module, loss_of: Callable[[], Tensor]) -> float:
    network.zero_grad()
    (loss := loss_of()).backward()
    return loss.item()


def _gradient(network: nn.Module) -> Tensor:
    """In float64, as float32 loses digits in a sum over millions."""
    parts = [p.grad.flatten() for p in network.parameters() if p.grad is not None]
    return torch.cat(parts).cpu().double()
