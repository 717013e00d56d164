"""The markers that SAT and GPT share, and SAT's words."""

from collections.abc import Iterable, Sequence
from typing import Literal

from .findings import DETAILS, OTHER, SCORED
from .kinds import KINDS
from .labeller import Mention
from .text import PUNCTUATION, to_words

Section = Literal["findings", "impression"]
Source = Literal["sat", "gpt", "fixed"]  # what wrote a sentence

PAD, UNKNOWN = "<pad>", "<unknown>"
REPORT = "<report>"  # ends the head; Findings follow
CONTINUE = "<start>"  # marks a text that GPT takes over from SAT, as in the paper
IMPRESSION = "<impression>"
END = "<end>"
OPENING = "<opening>"  # begins a text of the papers' own captioners
ROUTINE = "<routine>"  # SAT's head for a sentence that affirms nothing
POSSIBLE = "<possible>"  # follows a finding that is to be hedged
WITHHELD = "<withheld>"  # told a GPT of an earlier format what to neither state nor deny

MARKERS = (
    *(PAD, UNKNOWN, REPORT, CONTINUE, IMPRESSION, OPENING, ROUTINE, POSSIBLE, WITHHELD),
    *(f"<{name}>" for name in SCORED | OTHER),
    *(f"<{name}>" for names in DETAILS.values() for name in names),
    *(f"<{name}>" for name in KINDS),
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


def spelling_of(word: str) -> str:
    """What it adds to a text, with the space before it. A marker adds nothing."""
    return "" if word.startswith("<") else word if word[:1] in PUNCTUATION else f" {word}"


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}
        self.spellings = list(map(spelling_of, tokens))

    def __contains__(self, token: str) -> bool:
        return token in self._ids

    def __len__(self) -> int:
        return len(self.tokens)

    def is_marker(self, token: int) -> bool:
        return self.tokens[token].startswith("<")

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, self._ids[UNKNOWN]) for token in tokens]
