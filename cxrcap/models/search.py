"""Beam search for one sentence that obeys a rule."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..language.rules import Rule
from ..language.text import join_words
from ..language.vocabulary import MARKERS, Vocabulary

# Given each beam's parent and newest word, the scores (beams, vocabulary) of the next.
Advance = Callable[[Tensor, Tensor], Tensor]

MAX_WORDS = 18
_CANDIDATES_PER_BEAM = 6
# When the rule bars every likely word, the beam ends instead of going on in broken English.
_LOWEST_LOG_PROBABILITY = -4.5


def best_sentence(
    scores: Tensor,
    advance: Advance,
    vocabulary: Vocabulary,
    rule: Rule,
    width: int,
    word_bonus: float = 0.0,
) -> str | None:
    """The likeliest sentence that `rule` allows, each word adding `word_bonus`; None if none."""
    beams: list[tuple[list[str], float]] = [([], 0.0)]
    best, best_total = None, -torch.inf
    for length in range(MAX_WORDS + 1):
        # Markers come first in the vocabulary, and are never part of a sentence.
        words = scores.log_softmax(dim=1)[:, len(MARKERS) :]
        top = words.topk(min(_CANDIDATES_PER_BEAM * (1 if length else 2), words.shape[1]))
        candidates = [
            (total + log_probability + word_bonus, parent, index + len(MARKERS))
            for parent, ((_, total), values, indices) in enumerate(
                zip(beams, top.values.tolist(), top.indices.tolist(), strict=True)
            )
            for log_probability, index in zip(values, indices, strict=True)
            if length == 0 or log_probability > _LOWEST_LOG_PROBABILITY
        ]
        grown: list[tuple[list[str], float]] = []
        parents, tokens = [], []
        for total, parent, token in sorted(candidates, reverse=True):
            # A beam this far behind is taken to be beaten, though the bonus could still lift it.
            if len(grown) == width or total + 6 * word_bonus < best_total:
                break
            so_far, word = beams[parent][0], vocabulary.tokens[token]
            if word == ".":
                if so_far and total > best_total and rule.allows(join_words(so_far)):
                    best, best_total = join_words(so_far), total
            elif rule.may_begin(join_words([*so_far, word])):
                grown.append(([*so_far, word], total))
                parents.append(parent)
                tokens.append(token)
        if not grown:
            break
        beams = grown
        scores = advance(*torch.tensor([parents, tokens], device=scores.device))
    return best
