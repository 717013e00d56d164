"""Fit the gate on encoder features of frontal chests and of what is mistaken for them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from cxrcap.imaging.crop import Frame, cut_out
from cxrcap.imaging.framing import inside_borders
from cxrcap.imaging.radiograph import Pixels
from cxrcap.models.gate import KINDS, NOTICES, QUARTER_TURNS, Gate
from cxrcap.models.runtime import Encode

from ..data.crops import Crops
from ..data.features import encode
from ..data.films import SIDE_TASKS
from .augment import random_frame, vary
from .classifier import Classifier
from .look_alikes import not_a_chest

FRONTALS = 800
_NOTICE_FROM = {"mirrored": 0.9, "child": 0.9, "portable": 0.5}  # false warnings go unread
_FRONTAL_BIAS = 1.0  # turning a real chest away is the commoner harm
_USUAL_CROP = Frame.between(0.12, 0.06, 0.88, 0.86)


def _examples(
    frontals: Sequence[Path], laterals: Sequence[Path], others: Sequence[Path], random: Generator
) -> list[tuple[str, Path]]:
    """Each one's kind, and the film that it is made from."""

    def some(paths: Sequence[Path], count: int) -> list[Path]:
        return [paths[index] for index in random.permutation(len(paths))[:count]]

    share = max(min(len(frontals), FRONTALS) // 8, 1)
    drawn = {
        "frontal": some(frontals, FRONTALS),
        "lateral": some(laterals, 2 * share),
        "other": 2 * some(others, 3 * share),
        "made up": some(frontals, 3 * share),
        "inverted": some(frontals, 3 * share),
    } | {kind: some(frontals, share) for kind in QUARTER_TURNS}
    return [(kind, path) for kind, paths in drawn.items() for path in paths]


def _square(kind: str, path: Path, crops: Crops, side: int, random: Generator) -> Pixels:
    """Cropped or whole: the anatomy network can miss a chest, or find one that is not there."""
    film, is_chest = crops.pictures[path].pixels, kind not in ("lateral", "other", "made up")
    if kind == "made up":
        film = not_a_chest(film, crops.labels(path), random)
    if random.random() < (0.7 if kind == "frontal" else 0.3):
        frame = crops.frame(path) if is_chest else _USUAL_CROP
    else:
        frame = inside_borders(film)
    if random.random() < 0.7:
        mirrored = random.random() < (0.5 if kind == "lateral" else 0.15)
        square = vary(film, random_frame(random, mirrored).within(frame), side, random)
    else:
        square = cut_out(film, frame, side)
    if kind == "inverted":
        return np.rot90(1 - square, random.choice([0, 0, 0, 1, 3])).copy()
    return np.rot90(square, QUARTER_TURNS.get(kind, 0)).copy()


def train_gate(
    classifier: Classifier,
    encoder: Encode,
    crops: Crops,
    frontals: Sequence[Path],
    laterals: Sequence[Path],
    others: Sequence[Path],
    work: Path,
) -> Gate:
    random, config = np.random.default_rng(0), classifier.encoder.config
    examples = _examples(frontals, laterals, others, random)

    def batches() -> Iterator[Tensor]:
        for start in range(0, len(examples), 8):
            squares = [
                _square(*one, crops, config.crop, random) for one in examples[start : start + 8]
            ]
            yield torch.from_numpy(np.stack(squares))[:, None]

    pooled = encode(encoder, batches(), len(examples), work / "gate.h5").summaries()
    kinds = [KINDS.index("other" if kind == "made up" else kind) for kind, _ in examples]
    spread, centre = torch.std_mean(pooled, dim=0)
    spread += spread.mean() / 10
    fitted = LogisticRegression(C=0.05, max_iter=2000).fit((pooled - centre) / spread, kinds)

    gate = Gate(config).requires_grad_(False)
    learned, rows = classifier.side_tasks.state_dict(), list(map(SIDE_TASKS.index, NOTICES))
    bias = learned["bias"][rows].cpu() - torch.tensor([_NOTICE_FROM[n] for n in NOTICES]).logit()
    gate.notices.load_state_dict({"weight": learned["weight"][rows], "bias": bias})
    weights = torch.tensor(fitted.coef_).float() / spread
    gate.linear.weight.zero_()[fitted.classes_] = weights
    # A kind with no examples, such as laterals in a table that has none, is never chosen.
    gate.linear.bias.fill_(-1e4)[fitted.classes_] = (
        torch.tensor(fitted.intercept_).float() - weights @ centre
    )
    gate.linear.bias[KINDS.index("frontal")] += _FRONTAL_BIAS
    return gate
