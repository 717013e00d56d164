"""Fit the gate on encoder features of frontal chests and of what is mistaken for them."""

from collections.abc import Sequence
from pathlib import Path

import torch
from sklearn.datasets import load_sample_images
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import RandomResizedCrop

from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.models.encoder import Encoder
from cxrcap.models.gate import KINDS, QUARTER_TURNS, Gate

from .augment import place, random_look, random_placement
from .features import encode
from .films import load_squares

FRONTALS = 720
_FRONTAL_BIAS = 1.0  # turning a real chest away is the commoner harm


def _draw(paths: Sequence[Path], count: int) -> Tensor:
    return load_squares([paths[index] for index in torch.randperm(len(paths))[:count].tolist()])


def _vary(squares: Tensor) -> Tensor:
    if not len(squares):
        return squares
    varied = place(random_look(squares), random_placement(len(squares))).mul(255).byte()
    return torch.where(torch.rand(len(squares), 1, 1, 1) < 0.7, varied, squares)


def _crops(images: Sequence[Tensor], scale: tuple[float, float]) -> Tensor:
    crop = RandomResizedCrop(SQUARE_SIDE, scale, ratio=(0.3, 3.0))
    return torch.stack([crop(image) for image in images])


def _not_chests(chests: Tensor, count: int) -> Tensor:
    """Photographs, patterns, and scraps of chests that stand in for other bones and tissue."""
    photos = [torch.tensor(image).float().mean(2)[None] for image in load_sample_images().images]
    patterns = [
        F.interpolate(
            255 * torch.rand(1, 1, *(2 ** torch.randint(1, 9, (2,))).tolist()),
            (SQUARE_SIDE, SQUARE_SIDE),
            mode=("nearest", "bilinear")[index % 2],
        )[0]
        for index in range(count)
    ]
    return torch.cat(
        [
            _crops([photos[index % len(photos)] for index in range(count)], (0.1, 1)).byte(),
            torch.stack(patterns).byte(),
            _crops(list(chests[: 2 * count]), (0.03, 0.15)),
        ]
    )


def train_gate(
    encoder: Encoder,
    frontals: Sequence[Path],
    laterals: Sequence[Path],
    others: Sequence[Path],
    work: Path,
) -> Gate:
    torch.manual_seed(0)
    chests = _draw(frontals, FRONTALS)
    share = max(len(chests) // 8, 1)

    def some_chests() -> Tensor:
        return _vary(chests[torch.randperm(len(chests))[:share]])

    not_chests, sides = _draw(others, FRONTALS), _vary(_draw(laterals, 2 * share))
    examples = {
        "frontal": _vary(chests),
        "lateral": torch.cat([sides[::2], sides[1::2].flip(3)]),
        "other": torch.cat([not_chests, _vary(not_chests[::2]), _not_chests(chests, share)]),
        "inverted": 255 - torch.cat([some_chests().rot90(turns, (2, 3)) for turns in (0, 0, 1, 3)]),
    } | {kind: some_chests().rot90(turns, (2, 3)) for kind, turns in QUARTER_TURNS.items()}

    features = encode(encoder, torch.cat(list(examples.values())), work / "gate.features")
    kinds = [KINDS.index(kind) for kind, squares in examples.items() for _ in squares]
    pooled = features.mean(dim=(2, 3), dtype=torch.float32)
    spread, centre = torch.std_mean(pooled, dim=0)
    spread += spread.mean() / 10
    fitted = LogisticRegression(C=0.05, max_iter=2000).fit((pooled - centre) / spread, kinds)

    gate = Gate().requires_grad_(False)
    weights = torch.tensor(fitted.coef_).float() / spread
    gate.linear.weight.zero_()[fitted.classes_] = weights
    # A kind with no examples, such as laterals in a table that has none, is never chosen.
    gate.linear.bias.fill_(-1e4)[fitted.classes_] = (
        torch.tensor(fitted.intercept_).float() - weights @ centre
    )
    gate.linear.bias[KINDS.index("frontal")] += _FRONTAL_BIAS
    return gate
