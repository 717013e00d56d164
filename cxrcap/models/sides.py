"""Which side a finding is on, and in which third of the lung, read off its evidence map."""

import math

import torch
from torch import Tensor, nn

from ..imaging.measurements import ZONE_ROWS
from ..language.findings import DETAILS

SIDES = tuple(DETAILS["side"])
ZONES = ("upper", "middle", "lower")

_EMPTY = -50.0  # the evidence in a zone that has no cell


def halves_as_zones(grid: int) -> Tensor:
    """Stands in for `zone_map` without outlines. The patient's left is on the film's right."""
    return (torch.arange(grid) >= grid // 2).expand(grid, grid) * ZONE_ROWS


def by_zone(evidence: Tensor, zones: Tensor) -> Tensor:
    """(films, findings, rows, columns) and zone maps -> (films, findings, right and left, ZONES).

    Each is the log of the evidence in a zone, on the scale of `pool` over half the map.
    """
    inside = zones.flatten(1)[:, None, None] == torch.arange(2 * ZONE_ROWS)[:, None]
    cells = evidence.flatten(2)[:, :, None]
    sums = cells.where(inside, _EMPTY).logsumexp(dim=3) - math.log(cells.shape[3] / 2)
    return sums.unflatten(2, (2, ZONE_ROWS))


def side_measures(zoned: Tensor) -> Tensor:
    """From `by_zone`, (..., 3): left less right, its size, and the weaker side."""
    right, left = zoned.logsumexp(dim=-1).unbind(dim=-1)
    return torch.stack([left - right, (left - right).abs(), left.minimum(right)], dim=-1)


def zone_shares(zoned: Tensor) -> Tensor:
    """From `by_zone`, (..., ZONES): the share of a finding's evidence at each height."""
    return zoned.logsumexp(dim=-2).softmax(dim=-1)


class Sides(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(3, len(SIDES))

    def forward(self, zoned: Tensor) -> Tensor:
        """(..., SIDES): each side's probability, given the finding."""
        return self.linear(side_measures(zoned)).softmax(dim=-1)
