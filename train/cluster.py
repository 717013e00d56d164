"""One process or many, as Accelerate launched them."""

import atexit
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache

import torch

# Imported later, as optimisers do, it would hold the process group in its default arguments. The
# group's threads would then outlive it, and now and then abort the exit.
import torch.distributed.nn
from accelerate import Accelerator
from accelerate.utils import InitProcessGroupKwargs, broadcast, broadcast_object_list
from torch import Tensor, nn

from cxrcap.errors import SettingsError
from cxrcap.models.device import choose_device
from cxrcap.support.time_limit import OutOfTime, has_time_limit, must_stop

_PRECISIONS = {"fp32": "no", "fp16": "fp16", "bf16": "bf16"}
# The others wait while one process reads every film, which can take hours. NCCL allows 10 minutes.
LONGEST_WAIT = timedelta(days=3)


def mixed_precision(device: str) -> str:
    """As Accelerate names it."""
    if chosen := os.environ.get("CXRCAP_PRECISION"):
        if chosen not in _PRECISIONS:
            raise SettingsError(f"CXRCAP_PRECISION is {chosen!r}, not fp32, fp16 or bf16.")
        return _PRECISIONS[chosen]
    # `accelerate launch` exports "no" when it was told nothing, so that is no choice.
    if (launched := os.environ.get("ACCELERATE_MIXED_PRECISION", "no")) != "no":
        return launched
    if device != "cuda":
        return "no"  # on the CPUs that were timed, bfloat16 gains little or loses
    # A T4 or V100 only emulates bfloat16.
    return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"


def _pin(device: torch.device) -> None:
    """Left alone, Accelerate gives each process the card of its rank, and a lone one the first."""
    if device.index is None:
        return
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise SettingsError(
            f"Several processes cannot share {device}. "
            "Give --device cuda, and choose their cards with CUDA_VISIBLE_DEVICES."
        )
    torch.cuda.set_device(device)
    os.environ["ACCELERATE_TORCH_DEVICE"] = str(device)


class Cluster(Accelerator):
    """Its processes run out of time together, when the main one does."""

    @contextmanager
    def main_process_first(self) -> Iterator[None]:
        if not self.is_main_process:
            if stop := self._main_outcome():
                raise stop
            yield
            return
        try:
            yield
        except OutOfTime as stop:
            self._main_outcome(stop)
            raise
        self._main_outcome()

    def _main_outcome(self, own: OutOfTime | None = None) -> OutOfTime | None:
        self.wait_for_everyone()
        stop: OutOfTime | None = broadcast_object_list([own])[0]
        return stop

    def must_stop(self) -> bool:
        """Every process must ask at the same point of its work."""
        if self.num_processes == 1 or not has_time_limit():
            return must_stop()
        return bool(broadcast(torch.tensor([int(must_stop())], device=self.device)))


@cache
def accelerator() -> Cluster:
    """On the device that CXRCAP_DEVICE names, which `--device` sets."""
    device = choose_device()
    _pin(device)
    torch.backends.cudnn.benchmark = True  # a run has few shapes of batch
    cluster = Cluster(
        cpu=device.type == "cpu",
        mixed_precision=mixed_precision(device.type),
        kwargs_handlers=[InitProcessGroupKwargs(timeout=LONGEST_WAIT)],
    )
    atexit.register(cluster.end_training)  # a process group left open can abort the exit
    return cluster


def sum_gradients(parameters: Sequence[nn.Parameter]) -> None:
    """Over the processes. Losses call many methods of a model, which DDP would not follow."""
    parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    own = torch.cat([part.flatten() for part in parts]).to(accelerator().device)
    total: Tensor = accelerator().reduce(own, "sum")
    for parameter, part in zip(parameters, total.split([p.numel() for p in parts]), strict=True):
        parameter.grad = torch.empty_like(parameter).copy_(part.view(parameter.shape))


def copy_main_weights(model: nn.Module) -> None:
    """Each process has its own running statistics until then."""
    for tensor in model.state_dict().values():
        tensor.copy_(broadcast(tensor.contiguous().to(accelerator().device)))
