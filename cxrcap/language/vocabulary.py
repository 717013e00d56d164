"""The words and markers that SAT and GPT share."""

from collections.abc import Iterable, Sequence

from .findings import DETAILS, SCORED
from .labeller import Mention
from .text import to_words

PAD, UNKNOWN = "<pad>", "<unknown>"
REPORT = "<report>"  # ends the head; SAT's sentences follow
CONTINUE = "<start>"  # hands over from SAT to GPT, as in the paper
IMPRESSION = "<impression>"
OPENING = "<opening>"  # SAT's head for the first sentence of a report with no finding
ROUTINE = "<routine>"  # SAT's head for any other sentence that affirms nothing

MARKERS = (
    *(PAD, UNKNOWN, REPORT, CONTINUE, IMPRESSION, OPENING, ROUTINE),
    *(f"<{name}>" for name in SCORED),
    *(f"<{name}>" for names in DETAILS.values() for name in names),
)


def head_of(mentions: Iterable[Mention]) -> list[str]:
    """The labels that head a report, as markers."""
    return [f"<{name}>" for mention in mentions for name in (mention.finding, *mention.details)]


def words_of(sentences: Iterable[str]) -> list[str]:
    return [word for sentence in sentences for word in to_words(sentence)]


def prompt_of(mentions: Iterable[Mention], summary: Iterable[str]) -> list[str]:
    """What GPT continues: the head, then SAT's sentences."""
    return [*head_of(mentions), REPORT, *words_of(summary), CONTINUE]


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self._ids = {token: index for index, token in enumerate(tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self._ids.get(token, self._ids[UNKNOWN]) for token in tokens]
