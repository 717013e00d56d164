"""Weights as a model folder stores them."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

SCALE = ".int8_scale"  # ends the name of an int8 matrix's scales, one a column


def pack(
    state: Mapping[str, Tensor], int8: Callable[[str], bool] = lambda _: False
) -> dict[str, Tensor]:
    """Matrices go to 16 or 8 bits. Vectors stay, as tiny variances would round to zero."""
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if tensor.ndim < 2 or not tensor.is_floating_point():
            packed[name] = tensor.clone()
        elif int8(name):
            scale = tensor.abs().amax(dim=0).clamp_min(1e-8) / 127
            packed[name], packed[name + SCALE] = (tensor / scale).round().to(torch.int8), scale
        else:
            packed[name] = tensor.half()
    return packed


def unpack(packed: Mapping[str, Tensor]) -> dict[str, Tensor]:
    state = {}
    for name, tensor in packed.items():
        if name + SCALE in packed:
            state[name] = tensor * packed[name + SCALE]
        elif not name.endswith(SCALE):
            state[name] = tensor.float() if tensor.is_floating_point() else tensor
    return state
