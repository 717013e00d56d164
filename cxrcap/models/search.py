"""Beam search for one sentence that obeys a rule."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..language.rules import Rule
from ..language.text import join_words
from ..language.vocabulary import MARKERS, Vocabulary

# Given each beam's parent and newest word, the scores (beams, vocabulary) of the next.
Advance = Callable[[Tensor, Tensor], Tensor]
# What a sentence gains by its latest token; None bars that token.
Bonus = Callable[[Sequence[int]], float | None]

MAX_WORDS = 18
_CANDIDATES = 12
# When the rule bars every likely word, the beam ends instead of going on in broken English.
_LOWEST_LOG_PROBABILITY = -5.5
_LARGEST_COMEBACK = 3.0  # a beam further behind the best sentence is given up


class _Beam(NamedTuple):
    total: float
    parent: int
    tokens: tuple[int, ...]  # from the full stop before the sentence


def _continuations(beams: Sequence[_Beam], scores: Tensor, bonus: Bonus) -> Iterator[_Beam]:
    # Markers come first in the vocabulary, and are never part of a sentence.
    words = scores.log_softmax(dim=1)[:, len(MARKERS) :]
    top = words.topk(min(_CANDIDATES, words.shape[1]))
    rows = zip(beams, top.values.tolist(), top.indices.tolist(), strict=True)
    for parent, (beam, values, indices) in enumerate(rows):
        for log_probability, index in zip(values, indices, strict=True):
            tokens = (*beam.tokens, index + len(MARKERS))
            likely = len(beam.tokens) == 1 or log_probability > _LOWEST_LOG_PROBABILITY
            if likely and (gain := bonus(tokens)) is not None:
                yield _Beam(beam.total + log_probability + gain, parent, tokens)


def best_sentence(
    scores: Tensor,
    advance: Advance,
    vocabulary: Vocabulary,
    rule: Rule,
    width: int,
    bonus: Bonus | None = None,
) -> str | None:
    """The sentence that `rule` allows with the best log probability and bonus; None if none."""
    (stop,) = vocabulary.encode(["."])
    beams = [_Beam(0.0, 0, (stop,))]
    best, best_total = None, -torch.inf
    for _ in range(MAX_WORDS + 1):
        grown: list[_Beam] = []
        for beam in sorted(_continuations(beams, scores, bonus or (lambda _: 0.0)), reverse=True):
            if len(grown) == width or beam.total + (_LARGEST_COMEBACK if bonus else 0) < best_total:
                break
            text = join_words([vocabulary.tokens[token] for token in beam.tokens if token != stop])
            if beam.tokens[-1] != stop:
                grown += [beam] if rule.may_begin(text) else []
            elif text and beam.total > best_total and rule.allows(text):
                best, best_total = text, beam.total
        if not (beams := grown):
            break
        steps = [[beam.parent for beam in beams], [beam.tokens[-1] for beam in beams]]
        scores = advance(*torch.tensor(steps, device=scores.device))
    return best
