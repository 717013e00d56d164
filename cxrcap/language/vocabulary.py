"""The words and markers that SAT and GPT share."""

from collections.abc import Iterable, Sequence
from typing import Literal

from .findings import DETAILS, OTHER, SCORED
from .labeller import Mention
from .text import to_words

Section = Literal["findings", "impression"]
Source = Literal["sat", "gpt", "fixed"]  # what wrote a sentence

PAD, UNKNOWN = "<pad>", "<unknown>"
REPORT = "<report>"  # ends the head; SAT's sentences follow
CONTINUE = "<start>"  # hands over from SAT to GPT, as in the paper
IMPRESSION = "<impression>"
END = "<end>"  # only the papers' own captioners write it
OPENING = "<opening>"  # SAT's head for the first sentence of a report with no finding
ROUTINE = "<routine>"  # SAT's head for any other sentence that affirms nothing
POSSIBLE = "<possible>"  # follows a finding that is to be hedged
WITHHELD = "<withheld>"  # comes before the findings that are to be neither stated nor denied

MARKERS = (
    *(PAD, UNKNOWN, REPORT, CONTINUE, IMPRESSION, OPENING, ROUTINE, POSSIBLE, WITHHELD),
    *(f"<{name}>" for name in SCORED | OTHER),
    *(f"<{name}>" for names in DETAILS.values() for name in names),
)


def head_of(mentions: Iterable[Mention]) -> list[str]:
    """The labels that head a report, as markers."""
    head = []
    for mention in mentions:
        hedge = [POSSIBLE] if mention.call == "uncertain" else []
        head += [f"<{mention.finding}>", *hedge, *(f"<{detail}>" for detail in mention.details)]
    return head


def words_of(sentences: Iterable[str]) -> list[str]:
    return [word for sentence in sentences for word in to_words(sentence)]


def prompt_of(
    mentions: Iterable[Mention], withheld: Iterable[str], summary: Iterable[str]
) -> list[str]:
    """What GPT continues: the head, then SAT's sentences."""
    unsure = [f"<{name}>" for name in sorted(withheld)]
    return [
        *head_of(mentions),
        *([WITHHELD, *unsure] if unsure else []),
        REPORT,
        *words_of(summary),
        CONTINUE,
    ]


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}
        (self.stop,) = self.encode(["."])  # ends a sentence

    def __len__(self) -> int:
        return len(self.tokens)

    def is_marker(self, token: int) -> bool:
        return self.tokens[token].startswith("<")

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, self._ids[UNKNOWN]) for token in tokens]
