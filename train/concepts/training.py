"""What every concept method learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from cxrcap.models.heads import AutoregressiveHeads

from ..data.features import Features
from ..loop import fit

EPOCHS = 6
_BATCH_SIZE = 32


@dataclass(frozen=True)
class Training:
    features: Features
    labels: Tensor  # (films, concepts), the most frequent concept first
    encoders_heads: AutoregressiveHeads | None
    work: Path
    epochs: int | None = None

    def new_heads(self) -> AutoregressiveHeads:
        """They start by giving every film each concept's base rate."""
        heads = AutoregressiveHeads(self.features.channels, self.labels.shape[1])
        state = {name: torch.zeros_like(value) for name, value in heads.state_dict().items()}
        heads.load_state_dict(state | {"evidence.bias": self.labels.mean(dim=0).logit(eps=1e-3)})
        return heads

    def fit(self, name: str, model: nn.Module, loss_of: Callable[[list[int]], Tensor]) -> None:
        """Methods that share a part give it one `name`, and it is trained once."""
        generator, epochs = torch.Generator().manual_seed(0), range(self.epochs or EPOCHS)
        order = torch.cat([torch.randperm(len(self.labels), generator=generator) for _ in epochs])
        batches = [batch.tolist() for batch in order.split(_BATCH_SIZE)]
        fit(model, batches, loss_of, learning_rate=4e-3, state_file=self.work / f"{name}.state")
