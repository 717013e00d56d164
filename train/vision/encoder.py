"""Fine-tune the encoder with the concept heads: on small films first, then beside teachers."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.checkpoint import Model
from cxrcap.models.encoder import Encoder, FineEncoder
from cxrcap.support.files import replacing

from ..cluster import accelerator
from ..data.corpus import spread
from ..data.films import REPORTED, LabelledFilm, label_matrix
from ..data.work import file_name
from ..loop import fit
from ..loop.schedule import USUAL, Choices, Schedule
from ..metrics.scores import known_aurocs
from .classifier import CachedMaps, Classifier, classifier_loss
from .examples import CachedExamples, Examples
from .pretrained import Pretrained


@dataclass(frozen=True)
class Stage:
    name: str
    scale: float  # of the encoder's own side
    epochs: int
    others_per_report: float  # films of other sources in an epoch
    low_resolution_weight: float  # in drawing them
    batch_size: int
    rates: tuple[float, float]  # the peak and the last


STAGES = (
    Stage("small", 2 / 3, 10, 2.6, 0.6, 64, (1.4e-3, 6e-4)),
    Stage("full", 1.0, 26, 2.2, 0.12, 48, (1e-3, 2e-5)),
)
TEACHER_STAGE = Stage("teacher", 1.0, 13, 2.4, 0.2, 48, (1e-3, 1e-5))
# For the encoder of a finished model: a fresh learning rate would lose more than a short run gains.
FURTHER_STAGE = Stage("further", 1.0, 6, 1.4, 0.0, 24, (3e-4, 3e-5))
FROZEN_STAGE = Stage("frozen", 1.0, 12, 2.6, 0.3, 64, (2e-3, 2e-5))
_RARE = ("nodule_or_mass", "pneumothorax", "edema")
_WEIGHTS = dict.fromkeys([*SCORED, ABNORMAL, "child"], 1.0) | {"age": 4.0}
_OTHER_WEIGHT = 0.2
_SAMPLE = 64  # films, to standardise maps by


def _schedule(films: Sequence[LabelledFilm], stage: Stage, schedule: Schedule) -> list[Tensor]:
    """Each epoch holds every reported film and a draw of the others that favours the sick."""
    generator = torch.Generator().manual_seed(schedule.seed)
    reported = torch.tensor([film.source == REPORTED for film in films])
    weights = torch.tensor(
        [
            (2.0 if film.labels.get(ABNORMAL) else 1.0)
            * (2.0 if any(film.labels.get(name) for name in _RARE) else 1.0)
            * (2.0 if film.panels else 1.0)
            * (stage.low_resolution_weight if film.low_resolution else 1.0)
            for film in films
        ]
    )
    weights *= ~reported
    others = min(int(stage.others_per_report * reported.sum()), int(weights.count_nonzero()))
    order = []
    for _ in range(schedule.epochs):
        epoch = reported.nonzero().flatten()
        if others:
            drawn = torch.multinomial(weights, others, generator=generator)
            epoch = torch.cat([epoch, drawn])
        order.append(epoch[torch.randperm(len(epoch), generator=generator)])
    return list(torch.cat(order).split(schedule.batch_size))


def _rate_shares(model: Classifier) -> dict[nn.Parameter, float]:
    """A large backbone keeps its pretraining only if it learns slowly, its first layers most."""
    if isinstance(model.encoder, FineEncoder | CachedMaps):
        return {}
    weights, top = list(model.encoder.parameters()), model.encoder.config.rate_share
    return dict(zip(weights, np.geomspace(top / 8, top, len(weights)).tolist(), strict=True))


@dataclass(frozen=True)
class EncoderTraining:
    examples: Examples | CachedExamples
    held_out: Mapping[str, Sequence[LabelledFilm]]  # sets to score as it goes, by name
    work: Path
    choices: Choices = USUAL

    def new_classifier(
        self, encoder: Encoder | CachedMaps, model: Model | None = None
    ) -> Classifier:
        """With the heads of `model`, if one is given."""
        rates, count = self.examples.base_rates(), self.examples.concept_count
        classifier = Classifier(rates, count, deepcopy(encoder))
        if model:
            classifier.take_heads_of(model, self.examples.tasks[:count])
        return classifier.to(accelerator().device).to(memory_format=torch.channels_last)

    def scores(self, model: nn.Module, side: int) -> dict[str, float]:
        assert isinstance(model, Classifier)
        names, scores = [*SCORED, ABNORMAL], {}
        for title, films in self.held_out.items():
            if not films:
                continue
            columns = list(map(self.examples.tasks.index, names))
            with accelerator().autocast():
                batches = self.examples.unvaried(films, side)
                logits = model.logits_of(batches)[:, columns]
            each = known_aurocs(label_matrix(films, names).numpy(), logits.double().numpy())
            known = {n: round(a, 4) for n, a in zip(names, each.tolist(), strict=True) if a >= 0}
            findings = [auroc for name, auroc in known.items() if name != ABNORMAL]
            scores[f"{title} AUROC"] = round(sum(findings) / max(len(findings), 1), 4)
            scores |= {f"{title} {name}": auroc for name, auroc in known.items()}
        return scores

    def run(
        self, model: Classifier, name: str, stage: Stage, teachers: Sequence[Classifier] = ()
    ) -> None:
        examples, config = self.examples, model.encoder.config
        side = 32 * round(stage.scale * config.crop / 32)
        weights = [_WEIGHTS.get(str(task), _OTHER_WEIGHT) for task in examples.tasks]
        task_weights = torch.tensor(weights, device=accelerator().device)
        peak, last = stage.rates
        schedule = self.choices.schedule("encoder", Schedule(stage.epochs, peak, stage.batch_size))
        # Teachers that saw the films in another order make a better mean.
        seed = (schedule.seed << 16) + sum(f"{name}{stage.name}".encode())
        fit(
            model,
            _schedule(examples.films, stage, replace(schedule, seed=seed)),
            lambda batch: classifier_loss(model, batch, task_weights, teachers),
            load=partial(examples.load, side=side),
            seed=seed,
            learning_rate=schedule.learning_rate,
            final_rate=schedule.learning_rate * last / peak,
            rate_shares=_rate_shares(model),
            average=True,
            check=partial(self.scores, side=side),
            state_file=self.work / f"{name}-{stage.name}.state",
        )

    def teacher(self, start: Pretrained) -> Classifier:
        model = self.new_classifier(start.encoder, start.model)
        self.run(model, f"teacher-{file_name(start.name)}", TEACHER_STAGE)
        return model.requires_grad_(False)

    def student(
        self, start: Pretrained, teachers: Sequence[Pretrained] = (), stages: Sequence[Stage] = ()
    ) -> Classifier:
        model = self.new_classifier(start.encoder, start.model)
        if (finished := self.work / "classifier.safetensors").exists():
            model.load_state_dict(load_file(finished))
            return model.eval().requires_grad_(False)
        stages = stages or ([FURTHER_STAGE] if start.model else STAGES)
        if start.model and isinstance(model.encoder, FineEncoder):
            # They take half of a step's time, and have little left to learn.
            for layers in (model.encoder.early, model.encoder.eighth):
                layers.requires_grad_(False)
        for stage in stages[:-1]:
            self.run(model, "encoder", stage)
        if trained := list(map(self.teacher, teachers)):
            model.source_bias.data = torch.stack([one.source_bias for one in trained]).mean(dim=0)
        self.run(model, "encoder", stages[-1], trained)
        model.absorb_biases(self.examples.base_rates())
        if accelerator().is_main_process:
            with replacing(finished) as partial_file:
                save_file({k: v.contiguous() for k, v in model.state_dict().items()}, partial_file)
        return model.requires_grad_(False)

    def heads(self, encoder: Encoder) -> Classifier:
        """Leaves the encoder as it is."""
        assert isinstance(self.examples, CachedExamples)
        sample = self.examples.features.maps(spread(range(len(self.examples.films)), _SAMPLE))
        self.run(
            model := self.new_classifier(CachedMaps(encoder.config, sample)), "heads", FROZEN_STAGE
        )
        model.absorb_biases(self.examples.base_rates())
        model.absorb_standardising(encoder)
        return model.requires_grad_(False)
