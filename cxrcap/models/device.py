"""Which device runs the networks."""

import os

import torch

from ..errors import SettingsError
from ..settings import AUTOMATIC, DECLARED

_VARIABLE = DECLARED["device"].variable


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device so named, else the one that CXRCAP_DEVICE names, else the best one here."""
    wanted = str(name or os.environ.get(_VARIABLE, "")).strip().lower() or AUTOMATIC
    if wanted == AUTOMATIC:
        return best_device()
    if wanted == "cpu" or wanted in _devices_here():  # the CPU needs no word with a GPU's driver
        return torch.device(wanted)
    raise SettingsError(
        f"There is no device {wanted!r} here{_why_not(wanted)}. "
        f"Give --device or {_VARIABLE} one of: {', '.join([AUTOMATIC, *_devices_here()])}."
    )


def use_device(name: str | None) -> torch.device:
    """Makes it the default of this process, and of those that it starts."""
    device = choose_device(name)
    os.environ[_VARIABLE] = str(device)
    return device


def _devices_here() -> list[str]:
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    cuda = ["cuda", *(f"cuda:{index}" for index in range(cards))] if cards else []
    return ["cpu", *cuda, *(["mps"] if torch.backends.mps.is_available() else [])]


def _why_not(wanted: str) -> str:
    if wanted.partition(":")[0] != "cuda" or torch.cuda.is_available():
        return ""
    if torch.backends.cuda.is_built():
        return ", as torch finds no NVIDIA GPU with a working driver"
    return ", as this build of torch has no CUDA"
