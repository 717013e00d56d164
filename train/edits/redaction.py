"""Identifiers taken out of a report's text and a film's pixels."""

import re
from collections.abc import Collection

import cv2
import numpy as np

from cxrcap.language.claims import claims_of
from cxrcap.language.findings import DETAILS, FINDINGS
from cxrcap.language.labeller import Mention, label_sentence
from cxrcap.language.text import PUNCTUATION, join_words, split_sentences, to_words
from cxrcap.models.checkpoint import ModelSettings

from ..data.image_cache import Bytes

_TERM = re.compile(
    "|".join(
        [finding.pattern for finding in FINDINGS.values()]
        + [pattern for kind in DETAILS.values() for pattern in kind.values()]
    )
)
# These stay even in a name, since they also turn sentences on what the labeller does not know.
_QUALIFIERS = frozenset(["no", "not", "without", "negative", "absent", "resolved", "possible"])
_MASK = "xxxx"  # Open-I's mark for a word that was removed
_OPENINGS = {"present": "", "uncertain": "possible", "absent": "no"}
# The labeller reads these two labels as something more or less than their finding.
_PLAIN_NAMES = {"calcinosis": "vascular calcification", "malposition": "malposition"}
_FAINTEST_SHARE, _GRAIN = 0.25, 3
_MARGIN = 0.2  # of a side: where machines print their labels
_LETTER_CONTRASTS = (36, 22)  # in the middle, where wires and clips must stay, and in the margin


def without_lettering(square: Bytes) -> Bytes:
    """Smears small, sharp marks: any in the margin, and in the middle those that form a row."""
    ground = cv2.medianBlur(square, 9)
    contrast, edge = cv2.absdiff(square, ground), round(_MARGIN * len(square))
    # White letters on a pale ground, or black on a dark one, can't stand out by much.
    possible = np.where(square > ground, 255 - ground, ground)
    faintest = np.maximum(_FAINTEST_SHARE * possible, _GRAIN)
    strong, marks = (
        (contrast > np.minimum(least, faintest)).astype(np.uint8) for least in _LETTER_CONTRASTS
    )
    joined = cv2.morphologyEx(strong, cv2.MORPH_CLOSE, np.ones((3, 7)))
    rows = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((3, 15)))
    marks[edge:-edge, edge:-edge] = rows[edge:-edge, edge:-edge]
    return np.where(
        cv2.dilate(marks, np.ones((7, 11))), cv2.GaussianBlur(ground, (0, 0), 3), square
    )


def _claims(sentence: str) -> set[Mention]:
    """All that it states, hedges or denies, by name or as "the lungs are clear" does."""
    implied = (Mention(name, "absent") for name in claims_of(sentence).denied)
    return {*label_sentence(sentence), *implied}


def claimed_in(text: str) -> set[Mention]:
    return {mention for sentence in split_sentences(text) for mention in _claims(sentence)}


def restated(mention: Mention) -> str:
    """The mention in the labeller's own words, which say nothing of any patient."""
    name = _PLAIN_NAMES.get(mention.finding, FINDINGS[mention.finding].label)
    return " ".join([_OPENINGS[mention.call], *mention.details, name]).replace("_", " ").strip()


def _masked(sentence: str, known: Collection[str]) -> list[str]:
    """The sentence with its unknown words masked, or its claims if that would change them."""
    masked = join_words([word if word in known else _MASK for word in to_words(sentence)[:-1]])
    claims = _claims(sentence)
    if claimed_in(f"{masked}.") == claims:
        return [masked]
    plain = sorted(map(restated, claims)) or [_MASK]
    # The decoders learn no wording from a sentence with the mask, so none that they can't write.
    return [
        text if all(word in known or word == _MASK for word in text.split()) else f"{text} {_MASK}"
        for text in plain
    ]


def known_words(settings: ModelSettings) -> set[str]:
    return {word.lower() for word in (*settings.tokens, *settings.words, *PUNCTUATION)}


def keep_words(text: str, known: Collection[str]) -> str:
    """Any other word becomes `xxxx`. A sentence that needs one for its meaning is restated."""
    sentences = split_sentences(text)
    return " ".join(f"{kept}." for sentence in sentences for kept in _masked(sentence, known))


def without_identifiers(text: str, vocabulary: Collection[str], names: str) -> str:
    """No list of names is complete, so the list is of what stays, less this study's `names`."""
    own = set(re.findall(r"[^\W_]+", names.lower()))
    words = {word for sentence in split_sentences(text) for word in to_words(sentence)}
    harmless = {word for word in words if word in vocabulary or _TERM.fullmatch(word)}
    plain = {word for word in harmless - own if not re.search(r"\d", word)}
    return keep_words(text, plain | _QUALIFIERS)
