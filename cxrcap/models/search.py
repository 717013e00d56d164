"""Beam search for one sentence that obeys a rule."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from torch import Tensor

from ..language.rules import Rule
from ..language.text import PUNCTUATION, join_words, to_words

Tokens = tuple[int, ...]
Choices = list[tuple[float, int]]  # the log probabilities of the likeliest next tokens, best first
# Each beam's last token, and the beam that it grew from -> next-token scores (beams, vocabulary).
# A beam grows from one of its own film, and a film that is finished has no more beams.
Step = Callable[[Tensor, Tensor], Tensor]

BEAMS = 4
MAX_TOKENS = 22
_CANDIDATES = 8
# When the rule bars every likely sentence, the search ends instead of going on in broken English.
_MAX_COST = 9.0


def likeliest(log_probabilities: Tensor) -> Choices:
    top = log_probabilities.topk(min(_CANDIDATES, len(log_probabilities)))
    return list(zip(top.values.tolist(), top.indices.tolist(), strict=True))


class Speller:
    """Reads a model's tokens as text, and knows the words that it may spell with them."""

    def __init__(self, spellings: Sequence[str], words: Iterable[str]) -> None:
        """Each token's spelling has the space before it. A marker's is empty."""
        self.spellings, self.stop = spellings, spellings.index(".")
        self.words = frozenset(words)
        self._beginnings = {word[:end] for word in self.words for end in range(1, len(word))}

    def text(self, tokens: Tokens) -> str:
        return "".join(self.spellings[token] for token in tokens if token != self.stop).strip()

    def may_begin(self, text: str, rule: Rule) -> bool:
        """The last word may be unfinished, and then the rule is not yet asked about it."""
        if not text:
            return True
        *whole, last = to_words(text)[:-1] or [""]
        last += "-" * text.endswith(f"{last}-")  # half of "left-sided"
        if not self.words.issuperset(set(whole) - PUNCTUATION) or not text.endswith(last):
            return False
        if last in self._beginnings and rule.may_begin(join_words(whole)):
            return True
        return (last in self.words or last in PUNCTUATION) and rule.may_begin(text)

    def allows(self, text: str, rule: Rule) -> bool:
        return text.rpartition(" ")[2] in self.words and rule.allows(text)


def best_sentence(
    choices_after: Callable[[Tokens], Choices],
    speller: Speller,
    rule: Rule,
    is_usual: Callable[[Tokens], bool] = lambda _: True,
    token_bonus: float = 0.0,
) -> str | None:
    """The likeliest sentence that `rule` allows; None if there is none.

    The best beam always grows first, so where the model is sure no other is ever scored. A
    `token_bonus` in log probability favours the beam that is furthest on, and so scores fewer.
    """
    beams: list[tuple[float, float, Tokens]] = [(0.0, 0.0, ())]
    expanded: Counter[int] = Counter()
    while beams:
        _, cost, tokens = heapq.heappop(beams)
        if expanded[len(tokens)] == BEAMS or (len(tokens) > 1 and not is_usual(tokens)):
            continue
        text = speller.text(tokens)
        if speller.stop in tokens:
            if speller.allows(text, rule):
                return text
        elif len(tokens) <= MAX_TOKENS and speller.may_begin(text, rule):
            expanded[len(tokens)] += 1
            for log_probability, token in choices_after(tokens):
                if (longer := cost - log_probability) < _MAX_COST and speller.spellings[token]:
                    rank = longer - token_bonus * len(tokens)
                    heapq.heappush(beams, (rank, longer, (*tokens, token)))
    return None
