"""A film as a whole, which a captioner need not learn to attend to."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn


def _pooled(features: Tensor) -> Tensor:
    """The peak keeps a small finding, which the mean washes out."""
    return torch.cat([features.mean(dim=(2, 3)), features.amax(dim=(2, 3))], dim=1)


class Overview(nn.Module):
    """Each channel's mean and peak, standardised, as all chests are much alike."""

    centre: Tensor
    spread: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(2 * channels))
        self.register_buffer("spread", torch.ones(2 * channels))
        self.dropout, self.project = nn.Dropout(0.3), nn.Linear(2 * channels, size)

    def standardise_by(self, batches: Iterable[Tensor]) -> None:
        spread, self.centre = torch.std_mean(torch.cat(list(map(_pooled, batches))), dim=0)
        # A channel that was all but dead in training must not swamp the rest on another film.
        self.spread = spread.clamp_min(0.1 * spread.mean() + 1e-6)

    def forward(self, features: Tensor) -> Tensor:
        """(films, channels, rows, columns) -> (films, size)."""
        return self.project(self.dropout((_pooled(features) - self.centre) / self.spread))
