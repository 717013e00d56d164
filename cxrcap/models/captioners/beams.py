"""Beam search over whole reports, for many films at once.

All of a film's beams take every step, which suits a batch. One draft's sentences are found sooner
by `search.best_sentence`, which scores a second beam only where the model is unsure.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ..search import Step

MAX_TOKENS = 120
_FREE = -1


def _repeats(tokens: Tensor, size: int) -> Tensor:
    """(beams, vocabulary): 1 for each next token that ends a run of three that the beam has."""
    after_same = (tokens[:, :-2] == tokens[:, -2:-1]) & (tokens[:, 1:-1] == tokens[:, -1:])
    return tokens.new_zeros(len(tokens), size).scatter_(1, tokens[:, 2:] * after_same, 1)


def beam_search(
    step: Step,
    begun: Sequence[list[int]],
    *,
    beams: int,
    stops: list[int],
    barred: list[int],
    rank: int = 0,
    bonus: float = 0.0,
    bonus_for_repeats: bool = True,
    device: torch.device,
) -> list[list[int]]:
    """Each film's text as `begun`, taken on to one of `stops` by its best beam, or the `rank`th.

    Each token adds `bonus` to its beam's log probability. With `bonus_for_repeats`, saying a
    likely sentence over and over can be the best beam.
    """
    given = torch.tensor([(text + [_FREE] * MAX_TOKENS)[:MAX_TOKENS] for text in begun])
    given = given.to(device).repeat_interleave(beams, dim=0)
    tokens, parents = given[:, :1], torch.arange(len(given), device=device)
    films, ends = torch.arange(len(begun), device=device), torch.tensor([0, *stops], device=device)
    totals = (parents % beams == 0).log()
    done = torch.zeros_like(parents, dtype=torch.bool)
    written: dict[int, list[int]] = {}
    for position in range(1, MAX_TOKENS):
        scores = step(tokens[:, -1], parents).float().log_softmax(dim=1) + bonus
        if not bonus_for_repeats:
            scores -= bonus * _repeats(tokens, scores.shape[1])
        scores[:, barred] = -torch.inf
        size, forced = scores.shape[1], given[:, position].masked_fill(done, 0)
        scores = scores.where(forced[:, None] == _FREE, F.one_hot(forced.relu(), size).log())
        totals, best = (totals.view(-1, 1) + scores).view(len(films), -1).topk(beams)
        first_rows = beams * torch.arange(len(films), device=device)
        parents = (first_rows[:, None] + best // size).flatten()
        tokens = torch.cat([tokens[parents], (best % size).view(-1, 1)], dim=1)
        done = torch.isin(tokens[:, -1], ends) | totals.flatten().isinf()

        finished = done.view(-1, beams).all(dim=1) | (position == MAX_TOKENS - 1)
        chosen = tokens[first_rows[finished] + min(rank, beams - 1)]
        written |= dict(zip(films[finished].tolist(), chosen.tolist(), strict=True))
        if finished.all():
            break
        films, going_on = films[~finished], ~finished.repeat_interleave(beams)
        given, tokens, parents, totals, done = (
            part[going_on] for part in (given, tokens, parents, totals.flatten(), done)
        )
    return [list(filter(None, written[film])) for film in range(len(begun))]
