"""A guess at the routine sentences that GPT will write, so that one pass can check them all."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

from ..language.rules import routine_rule

_BOUNDARY = ""  # before the first sentence, and after the last


class Lookahead:
    def __init__(self) -> None:
        self._following: dict[str, Counter[str]] = defaultdict(Counter)
        self.normal_impression: list[str] = []

    def learn(self, sentences: Sequence[str]) -> None:
        for before, after in pairwise([_BOUNDARY, *sentences, _BOUNDARY]):
            self._following[before][after] += 1

    def rest(
        self, ruled_out: Collection[str], summary: Sequence[str], written: Sequence[str]
    ) -> list[str]:
        """Each sentence is the most usual one after the last that the calls allow."""
        rest, last = list[str](), written[-1] if written else _BOUNDARY
        while True:
            rule = routine_rule(ruled_out, [*summary, *written, *rest])
            last = next(
                (t for t in self._after(last) if t == _BOUNDARY or rule.allows(t)), _BOUNDARY
            )
            if last == _BOUNDARY:
                return rest
            rest.append(last)

    def _after(self, sentence: str) -> list[str]:
        """What usually follows it, then what follows that, in case none of the first will do."""
        usual = [text for text, _ in self._following.get(sentence, Counter()).most_common()]
        return usual + [text for skipped in usual for text in self._following[skipped] if skipped]
