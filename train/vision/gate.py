"""Fit the gate on encoder features of frontal chests and of what is mistaken for them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_sample_images
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn import functional as F

from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.models.gate import KINDS, NOTICES, QUARTER_TURNS, Gate
from cxrcap.models.runtime import Encode

from ..data.features import encode
from ..data.films import SIDE_TASKS
from ..data.image_cache import read_square
from .augment import from_bytes, random_placement, to_bytes, vary
from .encoder import Classifier

FRONTALS = 960
_NOTICE_FROM = 0.9  # a warning that is often false goes unread
_FRONTAL_BIAS = 1.0  # turning a real chest away is the commoner harm


def _draw(paths: Sequence[Path], count: int) -> Tensor:
    drawn = [read_square(paths[index]) for index in torch.randperm(len(paths))[:count].tolist()]
    return torch.tensor(np.array(drawn), dtype=torch.uint8).view(-1, 1, SQUARE_SIDE, SQUARE_SIDE)


def _vary(squares: Tensor) -> Tensor:
    random, varied = np.random.default_rng(int(torch.randint(2**31, ()))), squares.clone()
    for square in varied.numpy()[:, 0]:
        if random.random() < 0.7:
            placement = random_placement(random, mirrored=random.random() < 0.15)
            square[:] = to_bytes(vary(from_bytes(square), placement, random))
    return varied


def _crops(images: Sequence[Tensor], scale: tuple[float, float]) -> Tensor:
    from torchvision.transforms.v2 import RandomResizedCrop  # takes seconds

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
    classifier: Classifier,
    encoder: Encode,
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

    squares = torch.cat(list(examples.values()))
    pooled = encode(encoder, squares.split(4), len(squares), work / "gate.h5").summaries()
    kinds = [KINDS.index(kind) for kind, squares in examples.items() for _ in squares]
    spread, centre = torch.std_mean(pooled, dim=0)
    spread += spread.mean() / 10
    fitted = LogisticRegression(C=0.05, max_iter=2000).fit((pooled - centre) / spread, kinds)

    gate = Gate(classifier.encoder.config).requires_grad_(False)
    learned, rows = classifier.side_tasks.state_dict(), list(map(SIDE_TASKS.index, NOTICES))
    bias = learned["bias"][rows] - torch.tensor(_NOTICE_FROM).logit()
    gate.notices.load_state_dict({"weight": learned["weight"][rows], "bias": bias})
    weights = torch.tensor(fitted.coef_).float() / spread
    gate.linear.weight.zero_()[fitted.classes_] = weights
    # A kind with no examples, such as laterals in a table that has none, is never chosen.
    gate.linear.bias.fill_(-1e4)[fitted.classes_] = (
        torch.tensor(fitted.intercept_).float() - weights @ centre
    )
    gate.linear.bias[KINDS.index("frontal")] += _FRONTAL_BIAS
    return gate
