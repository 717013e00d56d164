"""What a draft concludes with, and which of its findings share a sentence."""

import re
from collections.abc import Mapping, Sequence

from .claims import claims_of
from .findings import SCORED
from .labeller import Mention
from .wording import described, noun_phrase, there_is, with_article

# Radiologists describe these in Findings, and seldom conclude with them.
INCIDENTAL = frozenset(["scarring", "granuloma", "aorta", "spine"])
# The second goes with the first, or follows from it.
_RELATED = (
    ("pneumothorax", "effusion"),
    ("opacity", "effusion"),
    ("cardiomegaly", "edema"),
    ("effusion", "atelectasis"),
    ("low_volumes", "atelectasis"),
    ("hyperinflation", "scarring"),
    ("cardiomegaly", "aorta"),
)


def concluded_findings(kinds: Mapping[str, str | None]) -> list[str]:
    """Of a draft's stated findings, given with their kinds; the most pressing first."""
    names = (name for name in SCORED if name in kinds and name not in INCIDENTAL)
    return [name for name in names if name != "device" or kinds[name] == "catheter"]


def related_pairs(stated: Sequence[Mention]) -> list[tuple[Mention, Mention]]:
    """No finding is in two pairs."""
    left, pairs = {mention.finding: mention for mention in stated}, []
    for names in _RELATED:
        if names[0] in left and names[1] in left:
            first, second = (left[name] for name in names)
            apart = {first.side, second.side} == {"left", "right"}
            # In "there may be A, with B", B would read as doubtful too.
            if not apart and (first.call, second.call) != ("uncertain", "present"):
                pairs.append((left.pop(names[0]), left.pop(names[1])))
    return pairs


def joined(first: str, second: str) -> str | None:
    """Two sentences as one, if it then says just what they did."""
    said = claims_of(second).affirmed
    if not said or not (phrase := noun_phrase(second) or described(second)):
        return None
    if said[0].call == "uncertain" and not phrase.startswith("possible "):
        phrase = f"possible {phrase}"
    is_a_list_item = noun_phrase(first) == first
    text = f"{first} with {phrase}" if is_a_list_item else f"{first}, with {with_article(phrase)}"
    return text if claims_of(text).affirmed == claims_of(first).affirmed + said else None


def clauses(sentence: str) -> list[str]:
    """The reverse of `joined`, but with the second finding left as a phrase."""
    parts = re.split(r",? with ", sentence, maxsplit=1)
    return parts if all(claims_of(part).affirmed for part in parts) else [sentence]


def separated(sentence: str) -> list[str]:
    """The reverse of `joined`."""
    first, *rest = clauses(sentence)
    if not rest or noun_phrase(first) == first or not (phrase := noun_phrase(rest[0])):
        return [first, *rest]
    return [first, there_is(phrase.removeprefix("possible "), phrase.startswith("possible "))]
