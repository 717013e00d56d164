"""Autoregressive multi-label heads (Rio-Torto et al. 2023, section 2.1.1)."""

import math

import torch
from torch import Tensor, nn

from .encoder import CHANNELS

GROUP_SIZE = 16


class AutoregressiveHeads(nn.Module):
    """Concepts come frequent first, in groups; each group sees the predictions before it."""

    def __init__(self, concept_count: int) -> None:
        super().__init__()
        self.evidence = nn.Conv2d(CHANNELS, concept_count, kernel_size=1)
        self.conditioning = nn.ModuleList(
            nn.Linear(start, min(GROUP_SIZE, concept_count - start), bias=False)
            for start in range(GROUP_SIZE, concept_count, GROUP_SIZE)
        )

    def forward(self, features: Tensor) -> Tensor:
        """(batch, CHANNELS, rows, columns) -> logits (batch, concepts)."""
        evidence = self.evidence(features).flatten(2)  # (batch, concepts, places)
        # Log-mean-exp lets one place carry a small finding, which a mean would wash out.
        pooled = evidence.logsumexp(dim=2) - math.log(evidence.shape[2])
        logits, *later_groups = pooled.split(GROUP_SIZE, dim=1)
        for group, condition in zip(later_groups, self.conditioning, strict=True):
            # Detached, so a concept's loss and its Grad-CAM follow its own evidence only.
            logits = torch.cat([logits, group + condition(logits.detach().sigmoid())], dim=1)
        return logits
