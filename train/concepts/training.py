"""What every concept method learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from cxrcap.models.heads import AutoregressiveHeads

from ..data.features import Features
from ..loop import fit
from ..loop.schedule import USUAL, Choices, Schedule

_SCHEDULE = Schedule(6, 4e-3, 32)


@dataclass(frozen=True)
class Training:
    features: Features
    labels: Tensor  # (films, concepts), the most frequent concept first
    encoders_heads: AutoregressiveHeads | None
    work: Path
    choices: Choices = USUAL

    def new_heads(self) -> AutoregressiveHeads:
        """They start by giving every film each concept's base rate."""
        heads = AutoregressiveHeads(self.features.channels, self.labels.shape[1])
        state = {name: torch.zeros_like(value) for name, value in heads.state_dict().items()}
        heads.load_state_dict(state | {"evidence.bias": self.labels.mean(dim=0).logit(eps=1e-3)})
        return heads

    def fit(self, name: str, model: nn.Module, loss_of: Callable[[list[int]], Tensor]) -> None:
        """Methods that share a part give it one `name`, and it is trained once."""
        schedule = self.choices.schedule("concepts", _SCHEDULE)
        generator, epochs = torch.Generator().manual_seed(schedule.seed), range(schedule.epochs)
        order = torch.cat([torch.randperm(len(self.labels), generator=generator) for _ in epochs])
        batches = [batch.tolist() for batch in order.split(schedule.batch_size)]
        fit(
            model,
            batches,
            loss_of,
            learning_rate=schedule.learning_rate,
            seed=schedule.seed,
            state_file=self.work / f"{name}.state",
        )
