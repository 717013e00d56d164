"""Beam search for one sentence that obeys a rule."""

import heapq
from collections import Counter
from collections.abc import Callable

from torch import Tensor

from ..language.rules import Rule
from ..language.text import join_words
from ..language.vocabulary import Vocabulary

Tokens = tuple[int, ...]
Choices = list[tuple[float, int]]  # the log probabilities of the likeliest next tokens, best first
# Each beam's last token, and the beam that it grew from -> next-token scores (beams, vocabulary).
Step = Callable[[Tensor, Tensor], Tensor]

BEAMS = 4
MAX_WORDS = 18
_CANDIDATES = 8
# When the rule bars every likely sentence, the search ends instead of going on in broken English.
_MAX_COST = 9.0


def likeliest(scores: Tensor) -> list[Choices]:
    """For each row of (rows, vocabulary)."""
    top = scores.float().log_softmax(dim=1).topk(min(_CANDIDATES, scores.shape[1]))
    rows = zip(top.values.tolist(), top.indices.tolist(), strict=True)
    return [list(zip(values, tokens, strict=True)) for values, tokens in rows]


def best_sentence(
    choices_after: Callable[[Tokens], Choices],
    vocabulary: Vocabulary,
    rule: Rule,
    is_usual: Callable[[Tokens], bool] = lambda _: True,
) -> str | None:
    """The likeliest sentence that `rule` allows; None if there is none.

    The best beam always grows first, so where the model is sure no other is ever scored.
    """
    stop = vocabulary.stop
    beams: list[tuple[float, Tokens]] = [(0.0, ())]
    expanded: Counter[int] = Counter()
    while beams:
        cost, tokens = heapq.heappop(beams)
        if expanded[len(tokens)] == BEAMS or (tokens and not is_usual((stop, *tokens))):
            continue
        text = join_words([vocabulary.tokens[token] for token in tokens if token != stop])
        if stop in tokens:
            if text and rule.allows(text):
                return text
        elif len(tokens) <= MAX_WORDS and rule.may_begin(text):
            expanded[len(tokens)] += 1
            for log_probability, token in choices_after(tokens):
                if cost - log_probability < _MAX_COST and not vocabulary.is_marker(token):
                    heapq.heappush(beams, (cost - log_probability, (*tokens, token)))
    return None
