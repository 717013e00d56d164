"""Reports as sections, sentences and words, and back to text that a clinician can read."""

import json
import re
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from itertools import pairwise

from .line_breaks import unwrap

ABBREVIATIONS: dict[str, str] = json.loads(
    files(__package__).joinpath("abbreviations.json").read_text(encoding="utf-8")
)
_ORDINARY_WORDS = {"AIDS", "CAP", "DISH", "ET", "PEG", "PET", "TIPS"}  # expanded in capitals only
_EXPANSIONS = {short.lower(): full for short, full in ABBREVIATIONS.items()}
_ABBREVIATION = re.compile(
    r"(?<!\w)(?:{})(?!\w)".format(
        "|".join(
            short if short in _ORDINARY_WORDS else f"(?i:{re.escape(short)})"
            for short in sorted(ABBREVIATIONS, key=len, reverse=True)
        )
    )
)

_HEADINGS = {
    "indication": r"indications?|(?:clinical )?history|reason for exam(?:ination)?",
    "technique": r"technique|examination",
    "comparison": r"comparisons?",
    "findings": r"findings?",
    "impression": r"impressions?|conclusions?",
}
_HEADING = re.compile(
    r"(?:^|(?<=[.\n]))[ \t]*(?:{})[ \t]*:".format(
        "|".join(f"(?P<{name}>{pattern})" for name, pattern in _HEADINGS.items())
    ),
    re.IGNORECASE,
)
_TYPOGRAPHY = str.maketrans(
    {"\u2010": "-", "\u2212": "-", "\u2013": " - ", "\u2014": " - ", "\u2019": "'"}
)
# Marks that end no sentence, sides as one letter, and contractions that hide a "not".
_SHORTHAND = {
    re.compile(pattern): replacement
    for pattern, replacement in {
        r"(?i)\b(vs|approx)\.": r"\1",
        r"\b((?i:rt|lt|bilat|neg))\.(?= (?:[a-z]|[A-Z]{2}))": r"\1",
        r"(?i)\b(?:(e)\.(g)|(i)\.(e))\.": r"\1\2\3\4",
        r"(?i)(?:\?|\.{2,}) ?(?=(?:no|none|nil|absent|negative|yes)\b ?(?:[.,;\n]|$))": ": ",
        r"(?<![\w?])\?+(?= ?[A-Za-z])": "query ",
        r"(?<![\w/-])([RL])(?= (?:[a-z]{2}|PTX)|-sided)": r"\1t",
        r"(?i)\bcan(?:'t| not)\b": "cannot",
        r"(?i)(?<=\w)n't\b": " not",
    }.items()
}
_SENTENCE_END = re.compile(r"[.!?](?!\d)|(?<!\d)\.|\n")
_WORD = re.compile(r"\w+(?:[-/']\w+)*|[,;:]")
PUNCTUATION = frozenset(".,;:")


def split_sections(report: str) -> dict[str, str]:
    """The text under each heading. Text before any heading counts as Findings."""
    sections: dict[str, str] = {}
    headings = list(_HEADING.finditer(report))
    names = ["findings", *(str(heading.lastgroup) for heading in headings)]
    starts = [0, *(heading.end() for heading in headings)]
    ends = [*(heading.start() for heading in headings), len(report)]
    for name, start, end in zip(names, starts, ends, strict=True):
        if body := report[start:end].split():
            sections[name] = " ".join([*sections.get(name, "").split(), *body])
    return sections


def expand_abbreviations(text: str) -> str:
    return _ABBREVIATION.sub(lambda match: _EXPANSIONS[match[0].lower()], text)


def _normalise_characters(text: str) -> str:
    """Without the invisible characters, ligatures and typographic marks of pasted text."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", re.sub(r"\xad\r?\n", "", text)).translate(_TYPOGRAPHY)
    return "".join(char for char in text if unicodedata.category(char) not in ("Cf", "Mn"))


def split_sentences(text: str) -> list[str]:
    """Lower-case sentences with abbreviations expanded, without list numbers or full stops."""
    text = unwrap(_normalise_characters(text))
    for pattern, replacement in _SHORTHAND.items():
        text = pattern.sub(replacement, text)
    parts = _SENTENCE_END.split(expand_abbreviations(text).lower())
    return [" ".join(part.split()) for part in parts if re.search(r"[^\W\d_]", part)]


def to_words(sentence: str) -> list[str]:
    return [*_WORD.findall(sentence), "."]


def join_words(words: Sequence[str]) -> str:
    return "".join(word if word in PUNCTUATION else f" {word}" for word in words).strip()


def display_words(sentence: str) -> list[tuple[int, str, str]]:
    """Each word's position in `to_words`, its printed form, and the punctuation after it."""
    words = to_words(sentence)
    shown: list[tuple[int, str, str]] = []
    for position, (word, following) in enumerate(pairwise(words)):
        if word in PUNCTUATION:
            continue
        if word in ("a", "an"):
            word = "an" if following[0] in "aeiou" else "a"
        punctuation = following if following in PUNCTUATION else ""
        shown.append((position, word if shown else word.capitalize(), punctuation))
    return shown
