"""Fit the gate on encoder features of frontal chests and of what is mistaken for them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.imaging.crop import Frame, cut_out
from cxrcap.imaging.framing import inside_borders
from cxrcap.imaging.radiograph import Pixels
from cxrcap.models.encoder import EncoderConfig
from cxrcap.models.gate import KINDS, NOTICES, QUARTER_TURNS, Gate
from cxrcap.models.heads import pool
from cxrcap.models.runtime import Encode

from ..data.corpus import Corpus, spread
from ..data.crops import Crops
from ..data.features import encode
from ..data.films import LabelledFilm
from .augment import random_frame, vary
from .look_alikes import not_a_chest

_FRONTALS = 800
_NOTICE_FROM = {"mirrored": 0.9, "child": 0.7, "portable": 0.5}  # false warnings go unread
_NOTICE_PENALTY = 2e-4  # on leaving the weights that were learned with the encoder
_KIND_FIT, _CHILD_FIT = 0.05, 0.003  # scikit-learn's C
_FRONTAL_BIAS = 1.0  # turning a real chest away is the commoner harm
_USUAL_CROP = Frame.between(0.12, 0.06, 0.88, 0.86)


class GateFilms(NamedTuple):
    frontals: list[LabelledFilm]
    laterals: list[Path]
    others: list[Path]

    @classmethod
    def of(cls, corpus: Corpus) -> "GateFilms":
        """Children are few, so a plain sample would hold too few to learn them by."""
        children = [film for film in corpus.films if film.labels.get("child")]
        adults = [film for film in corpus.films if not film.labels.get("child")]
        children.sort(key=lambda film: film.labels["age"])
        frontals = spread(adults, _FRONTALS) + children[: _FRONTALS // 4]
        return cls(frontals, spread(corpus.laterals, _FRONTALS // 4), corpus.not_chests)

    @property
    def paths(self) -> list[Path]:
        return [*(film.path for film in self.frontals), *self.laterals, *self.others]


class _Example(NamedTuple):
    kind: str
    path: Path  # of the film that it is made from
    mirrored: bool


def _examples(films: GateFilms, random: Generator) -> list[_Example]:
    """The frontals come first, in their order."""
    frontals = [film.path for film in films.frontals]

    def some(count: int) -> list[Path]:
        return [frontals[index] for index in random.permutation(len(frontals))[:count]]

    share = max(len(frontals) // 10, 1)
    drawn = {
        "frontal": frontals,
        "lateral": films.laterals,
        "other": 2 * spread(films.others, 3 * share),
        "made up": some(3 * share),
        "inverted": some(3 * share),
    } | {kind: some(share) for kind in QUARTER_TURNS}
    return [
        _Example(kind, path, random.random() < (0.4 if kind == "lateral" else 0.15))
        for kind, paths in drawn.items()
        for path in paths
    ]


def _square(example: _Example, crops: Crops, side: int, random: Generator) -> Pixels:
    """Cropped or whole: the anatomy network can miss a chest, or find one that is not there."""
    kind, path, mirrored = example
    film, is_chest = crops.pictures[path].pixels, kind not in ("lateral", "other", "made up")
    if kind == "made up":
        film = not_a_chest(film, crops.labels(path), random)
    if random.random() < (0.7 if kind == "frontal" else 0.3):
        frame = crops.frame(path) if is_chest else _USUAL_CROP
    else:
        frame = inside_borders(film)
    if mirrored or random.random() < 0.65:
        square = vary(film, random_frame(random, mirrored).within(frame), side, random)
    else:
        square = cut_out(film, frame, side)
    if kind == "inverted":
        return np.rot90(1 - square, random.choice([0, 0, 0, 1, 3])).copy()
    return np.rot90(square, QUARTER_TURNS.get(kind, 0)).copy()


def _fit_notices(layer: nn.Conv2d, maps: Tensor, labels: Tensor) -> None:
    """`labels` is (films, NOTICES), with NaN where unknown."""
    assert layer.bias is not None
    child = NOTICES.index("child")  # is read off the summary, so the map has no say in it
    layer.weight[child], layer.bias[child], labels[:, child] = 0, 0, torch.nan
    start, known = layer.weight.clone(), labels.isfinite()
    optimiser = torch.optim.LBFGS(
        layer.requires_grad_(True).parameters(), max_iter=80, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimiser.zero_grad()
        errors = F.binary_cross_entropy_with_logits(
            pool(layer(maps)), labels.nan_to_num(), known.float(), reduction="sum"
        )
        total = errors / len(maps) + _NOTICE_PENALTY * (layer.weight - start).square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    layer.requires_grad_(False)
    layer.bias -= torch.tensor([_NOTICE_FROM[name] for name in NOTICES]).logit()


def _regression(
    summaries: Tensor, answers: Sequence[int], looseness: float
) -> tuple[list[int], Tensor, Tensor]:
    """The classes, weights and biases of a logistic fit to as many rows as there are answers."""
    scale, centre = torch.std_mean(summaries, dim=0)
    scale += scale.mean() / 10
    inputs = (summaries[: len(answers)] - centre) / scale
    fitted = LogisticRegression(C=looseness, max_iter=2000).fit(inputs, answers)
    weights = torch.tensor(fitted.coef_).float() / scale
    bias = torch.tensor(fitted.intercept_).float() - weights @ centre
    return fitted.classes_.tolist(), weights, bias


def train_gate(
    config: EncoderConfig,
    encoder: Encode,
    notices: Mapping[str, Tensor],
    crops: Crops,
    films: GateFilms,
    work: Path,
) -> Gate:
    """`notices` holds the weights that this layer of the gate starts from."""
    examples = _examples(films, random := np.random.default_rng(0))

    def batches() -> Iterator[Tensor]:
        for start in range(0, len(examples), 8):
            squares = [
                _square(one, crops, config.crop, random) for one in examples[start : start + 8]
            ]
            yield torch.from_numpy(np.stack(squares))[:, None]

    features = encode(encoder, batches(), len(examples), work / "gate.h5")
    gate = Gate(config).requires_grad_(False)
    gate.notices.load_state_dict(notices)
    # Films of unknown age come from sets of adults.
    labels = [
        {"child": 0.0} | film.labels | {"mirrored": example.mirrored}
        for film, example in zip(films.frontals, examples, strict=False)
    ]
    known_notices = [[float(one.get(name, torch.nan)) for name in NOTICES] for one in labels]
    _fit_notices(gate.notices, features.maps(range(len(labels))), torch.tensor(known_notices))

    summaries = features.summaries()
    if len(set(is_child := [bool(one["child"]) for one in labels])) > 1:
        _, weights, bias = _regression(summaries, is_child, _CHILD_FIT)
        gate.child.load_state_dict({"weight": weights, "bias": bias})

    kinds = [KINDS.index("other" if one.kind == "made up" else one.kind) for one in examples]
    known, weights, bias = _regression(summaries, kinds, _KIND_FIT)
    gate.linear.weight.zero_()[known] = weights
    # A kind with no examples, such as laterals in a table that has none, is never chosen.
    gate.linear.bias.fill_(-1e4)[known] = bias
    gate.linear.bias[KINDS.index("frontal")] += _FRONTAL_BIAS
    return gate
