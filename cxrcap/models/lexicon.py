"""The whole words that GPT may offer, as a tree of their tokens."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .tokenizer import GptTokenizer


@dataclass
class Branch:
    """The words that begin with some tokens."""

    word: str = ""  # the one that ends here, with the space before it if it has one
    words: list[str] = field(default_factory=list)  # all of them, in lower case
    branches: dict[int, "Branch"] = field(default_factory=dict)

    def tokens_toward(self, beginning: str) -> list[int]:
        return [
            token
            for token, branch in self.branches.items()
            if not beginning or any(word.startswith(beginning) for word in branch.words)
        ]


def word_tree(words: Iterable[str], tokenizer: GptTokenizer) -> Branch:
    """Each word is there twice: after a space, and as it follows a hyphen."""
    root = Branch()
    for word in (space + word for word in words for space in (" ", "")):
        branch = root
        for token in tokenizer.tokenizer.encode(word.lower()).ids:
            branch = branch.branches.setdefault(token, Branch())
            branch.words.append(word.lower())
        branch.word = word
    return root
