"""Encoder features, computed once for the stages that follow it."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from cxrcap.models.encoder import Encoder


@torch.no_grad()
def encode(encoder: Encoder, squares: Tensor, cache: Path) -> Tensor:
    """(films, channels, rows, columns) in 16 bits, as the engine rounds them."""
    if not cache.exists():
        device = next(encoder.parameters()).device
        batches = tqdm(squares.split(8), cache.stem, mininterval=5)
        features = torch.cat([encoder(batch.to(device) / 255).half().cpu() for batch in batches])
        save_file({"features": features.contiguous()}, cache)
    return load_file(cache)["features"]
