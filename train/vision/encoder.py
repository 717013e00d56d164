"""Fine-tune the encoder together with the concept heads, on small films first."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.encoder import DEFAULT_ENCODER, FineEncoder, build_encoder
from cxrcap.models.heads import AutoregressiveHeads, pool

from ..cluster import accelerator
from ..data.films import REPORTED, SIDE_TASKS, LabelledFilm, label_matrix
from ..data.image_cache import ImageCache
from ..loop import fit
from ..metrics.scores import aurocs
from .augment import resize
from .examples import Batch, Examples


@dataclass(frozen=True)
class Stage:
    side: int
    epochs: int
    others_per_report: float  # films of other sources in an epoch
    low_resolution_weight: float  # in drawing them
    batch_size: int
    rates: tuple[float, float]  # the peak and the last


STAGES = (
    Stage(128, 5, 2.6, 1.0, 32, (1.4e-3, 8e-4)),
    Stage(192, 7, 1.7, 0.5, 24, (9e-4, 4e-4)),
    Stage(256, 9, 1.0, 0.15, 16, (5e-4, 3e-5)),
)
_RARE = ("nodule_or_mass", "pneumothorax", "edema")
_WEIGHTS = dict.fromkeys([*SCORED, ABNORMAL], 1.0) | {"age": 4.0}
_OTHER_WEIGHT = 0.25
_SOFT_LABEL_WEIGHT = 0.5
_BOX_WEIGHT = 0.4


class Classifier(nn.Module):
    """Encoder and heads, plus a bias a source, so that no source's base rates reach the pixels."""

    def __init__(self, base_rates: Tensor, concept_count: int, encoder: str) -> None:
        super().__init__()
        self.encoder = build_encoder(encoder, pretrained=True)
        config = self.encoder.config
        self.heads = AutoregressiveHeads(config.channels, concept_count)
        self.side_tasks = nn.Conv2d(config.channels, len(SIDE_TASKS), kernel_size=1)
        for parameter in self.heads.conditioning.parameters():
            nn.init.zeros_(parameter)
        self.dropout = nn.Dropout2d(0.1)
        self.source_bias = nn.Parameter(base_rates.nan_to_num(0.5).logit(eps=0.003))

    def forward(self, films: Tensor) -> tuple[Tensor, Tensor]:
        """Logits without a source's bias, and the concepts' evidence maps."""
        films = films.to(self.source_bias.device, memory_format=torch.channels_last)
        features = self.dropout(self.encoder(films)[0])
        logits = torch.cat([self.heads(features), pool(self.side_tasks(features))], dim=1)
        return logits, self.heads.evidence(features)

    @torch.no_grad()
    def absorb_biases(self, base_rates: Tensor) -> None:
        """Each head takes the bias of the first source that records its label."""
        first = base_rates.isfinite().byte().argmax(dim=0)
        biases = self.source_bias[first, range(len(first))].tensor_split([-len(SIDE_TASKS)])
        for layer, bias in zip((self.heads.evidence, self.side_tasks), biases, strict=True):
            assert layer.bias is not None
            layer.bias += bias
        self.source_bias.zero_()

    @torch.no_grad()
    def probabilities(self, batches: Iterable[Tensor], side: int) -> Tensor:
        """As for a film of the reported source."""
        small = (np.stack([resize(s[0], side) for s in (b / 255).numpy()]) for b in batches)
        logits = [self(torch.from_numpy(batch)[:, None])[0] for batch in small]
        return (torch.cat(logits) + self.source_bias[0]).sigmoid().cpu()


def _loss(model: Classifier, lesson: Batch, weights: Tensor) -> Tensor:
    logits, evidence = model(lesson.films)
    labels, soft = lesson.labels.to(logits.device), lesson.soft.to(logits.device)
    bias = torch.where(soft, model.source_bias[0], model.source_bias[lesson.sources])
    errors = F.binary_cross_entropy_with_logits(
        logits + bias, labels.nan_to_num(), reduction="none"
    )
    weights = weights.to(logits.device) * torch.where(soft, _SOFT_LABEL_WEIGHT, 1.0)
    loss = (errors * labels.isfinite() * weights).sum()
    for row, concept, mask, weight in lesson.places:  # how little evidence lies in each box
        inside = F.adaptive_avg_pool2d(mask[None], evidence.shape[-1]).flatten().to(loss.device)
        shares = evidence[row, concept].flatten().softmax(dim=0)
        loss = loss - _BOX_WEIGHT * weight * (shares @ inside / inside.max() + 1e-4).log()
    return loss / len(labels)


def _schedule(films: Sequence[LabelledFilm], stage: Stage, epochs: int) -> list[Tensor]:
    """Each epoch holds every reported film and a draw of the others that favours the sick."""
    generator = torch.Generator().manual_seed(stage.side)
    reported = torch.tensor([film.source == REPORTED for film in films])
    weights = torch.tensor(
        [
            (2.0 if film.labels[ABNORMAL] else 1.0)
            * (2.0 if any(film.labels.get(name) for name in _RARE) else 1.0)
            * (stage.low_resolution_weight if film.low_resolution else 1.0)
            for film in films
        ]
    )
    others = min(int(stage.others_per_report * reported.sum()), int((~reported).sum()))
    order = []
    for _ in range(epochs):
        epoch = reported.nonzero().flatten()
        if others:
            drawn = torch.multinomial(weights * ~reported, others, generator=generator)
            epoch = torch.cat([epoch, drawn])
        order.append(epoch[torch.randperm(len(epoch), generator=generator)])
    return list(torch.cat(order).split(stage.batch_size))


def train_encoder(
    films: Sequence[LabelledFilm],
    held_out: Sequence[LabelledFilm],
    concepts: Sequence[ConceptKey],
    squares: ImageCache,
    work: Path,
    epochs: int | None = None,
    encoder: str = DEFAULT_ENCODER,
    stages: Sequence[Stage] = STAGES,
) -> Classifier:
    examples = Examples(films, concepts, squares)
    weights = torch.tensor([_WEIGHTS.get(str(name), _OTHER_WEIGHT) for name in examples.tasks])
    torch.manual_seed(0)
    model = Classifier(examples.base_rates(), len(concepts), encoder)
    model.to(accelerator().device).to(memory_format=torch.channels_last)
    val_paths, val_labels = [film.path for film in held_out], label_matrix(held_out, [*SCORED])
    scored = [concepts.index(name) for name in SCORED]

    def run(stage: Stage) -> None:
        def check(averaged: nn.Module) -> dict[str, float]:
            assert isinstance(averaged, Classifier)
            found = averaged.probabilities(squares.batches(val_paths), stage.side)[:, scored]
            each = aurocs(val_labels.bool().numpy(), found.double().numpy())
            return {"val AUROC": float(np.nanmean(each))} | dict(zip(SCORED, each, strict=True))

        fit(
            model,
            _schedule(films, stage, epochs or stage.epochs),
            lambda batch: _loss(model, examples.lesson(batch, stage.side), weights),
            learning_rate=stage.rates[0],
            final_rate=stage.rates[1],
            average=True,
            check=check,
            state_file=work / f"encoder-{stage.side}.state",
        )

    run(stages[0])
    if isinstance(model.encoder, FineEncoder):
        # The early layers cost a third of a step and have little left to learn.
        model.encoder.early.requires_grad_(False)
    for earlier, stage in pairwise(stages):
        if stage is stages[-1] and len(stages) > 2:
            with accelerator().main_process_first():
                examples.fill_unknowns(partial(model.probabilities, side=earlier.side), work)
        run(stage)
    model.absorb_biases(examples.base_rates())
    return model.requires_grad_(False)
