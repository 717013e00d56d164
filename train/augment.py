"""Random changes that stand for other machines and positions. Never a flip: sides matter."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as vision


def _uniform(count: int, low: float, high: float) -> Tensor:
    return torch.empty(count).uniform_(low, high)


def _sometimes(share: float, changed: Tensor, films: Tensor) -> Tensor:
    return torch.where(torch.rand(len(films), 1, 1, 1) < share, changed, films)


def random_placement(count: int) -> Tensor:
    """Affine matrices (count, 2, 3) for shift, zoom, aspect ratio and tilt."""
    tilt = _uniform(count, -1, 1) * math.radians(7)
    zoom, aspect = _uniform(count, 0.86, 1.1), _uniform(count, 0.94, 1.06)
    across, down = zoom * aspect, zoom / aspect
    rows = [
        [across * tilt.cos(), -down * tilt.sin(), _uniform(count, -0.08, 0.08)],
        [across * tilt.sin(), down * tilt.cos(), _uniform(count, -0.08, 0.08)],
    ]
    return torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)


def place(images: Tensor, placement: Tensor) -> Tensor:
    grid = F.affine_grid(placement, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, align_corners=False)


def random_look(squares: Tensor) -> Tensor:
    """Bytes in, 0..1 out, with another tone curve, sharpness and grain."""
    count = len(squares)
    films = _sometimes(0.15, vision.equalize(squares), squares) / 255
    films = films ** _uniform(count, -0.45, 0.45).exp().view(-1, 1, 1, 1)
    detail = films - vision.gaussian_blur(films, [7, 7], [1.2, 1.2])
    films = _sometimes(0.5, films + detail * _uniform(count, -0.8, 1.5).view(-1, 1, 1, 1), films)
    return _sometimes(0.2, films + 0.012 * torch.randn_like(films), films).clamp(0, 1)
