"""Which sentences of a reader's Findings say that something is wrong.

No list of diseases is complete, so the lists here are of what is normal or incidental. A sentence
with any other word that it does not deny counts as abnormal.
"""

import re
from collections.abc import Iterator
from enum import IntEnum

from . import ordinary_terms as terms
from .claims import claims_of
from .conclusions import INCIDENTAL
from .findings import ACUTE_FINDINGS, CRITICAL_FINDINGS, PATTERNS, names_a_finding
from .scope import clauses_of, is_denied_before
from .text import split_sentences


class Weight(IntEnum):
    NORMAL = 0
    INCIDENTAL = 1  # an Impression may leave it out
    CHRONIC = 2  # it can stand beside "no acute abnormality"
    UNKNOWN = 3
    ACUTE = 4
    CRITICAL = 5


# Harmless only in an incidental finding's own phrase: not in "a granuloma and diffuse disease".
_VAGUE = re.compile(r"\b(?:changes?|disease|findings|infection|process|nodes?|calcifications?)\b")
_OF_A_MASK = re.compile(r"xxxx changes?|changes? (?:of|from) (?:\w+ ){0,2}xxxx")
_PHRASE_BREAK = re.compile(r"[,;]|\b(?:and|with|or)\b")
_INCIDENTAL = INCIDENTAL | {"calcinosis", "arthritis", "kyphosis", "bone_diseases_metabolic"}
_CHRONIC = frozenset(
    ["cardiomegaly", "low_volumes", "hernia_hiatal", "diaphragm", "diaphragmatic_eventration"]
)
_OLD = r"\b(?:chronic\w*|old|stable|unchanged)\b"
# These are chronic only where the sentence makes light of them: a collapsed lobe is not.
_CHRONIC_IF = {
    "atelectasis": re.compile(
        r"^(?!.*collapse).*\b(?:mild|minimal|small|subsegmental|linear|platelike|bandlike|streaky"
        r"|(?:bi)?bas(?:al|ilar)|bases?|scarring)\b"
    ),
    "hyperinflation": re.compile(r"^(?!.*\b(?:left|right) (?:lung|hemithorax)\b(?! base))"),
    "scarring": re.compile(r"fibro|diffuse|moderate|multiple|scattered"),
    "markings": re.compile(rf"{_OLD}|crowding"),
    "thickening": re.compile(rf"(?:{_OLD}|apical).* pleural thickening"),
    "costophrenic_angle": re.compile(_OLD),
    "deformity": re.compile(_OLD),
    "device": terms.WELL_PLACED,
}
_ANY_DEGREE = frozenset(["granuloma", "spine", "arthritis", "kyphosis", "hernia_hiatal"])
_NEGATION = re.compile(r"\b(?:no|not|without|non|absent|absence|nor|neither|cannot)\b")
# Ordinary words, or denials, that say something is wrong.
_WRONG = re.compile(
    r"\b(?:is|are|lies?) (?:on|to|in|within) the (?:left|right|chest|thorax)\b"
    r"(?! (?:lung|\w+ lobe))"
    r"|\b(?:borders?|contours?|diaphragm|hemidiaphragm|lung|angles?|shadow|knob|base|apex)"
    r" (?:is |are )?(?:not|no longer) |(?<!not )\bdilated|"
    r"\b(?:not|no longer|non)[ -](?:\w+ ){0,2}(?:normal|clear|intact|midline|sharp|well|expanded"
    r"|inflated|aerated|preserved|stable|symmetric\w*|satisfactory)\b"
    r"|\b(?:no|without|absence of) (?:\w+ ){0,2}(?:markings|vessels|aeration|improvement"
    r"|re-?expansion|resolution)\b(?<!interstitial markings)"
    r"|\b(?:tissues?|wall|mediastinal|neck|axilla\w*)\b.*\bemphysema\b"
    r"|\bemphysema\b.*\b(?:tissues?|wall|mediastinum|neck|axilla\w*)\b"
)
_WORD = re.compile(r"[^\W_]+")


def _unexplained(clause: str, later: str) -> Iterator[tuple[str, bool]]:
    """Each word that is neither ordinary nor a known finding's name, and whether it is denied."""
    names = (match for pattern in PATTERNS.values() for match in pattern.finditer(clause))
    name_ends = [at for name in names for at in (name.start(), name.end() - 1)]
    ordinary = (terms.ANATOMY, terms.PLAIN, terms.NORMAL, terms.TECHNIQUE)
    for match in _WORD.finditer(clause):
        # Only a name's first and last words: "calcified cavitating nodule" matches a granuloma.
        is_name = any(match.start() <= at < match.end() for at in name_ends)
        if not is_name and not any(match[0] in words for words in ordinary):
            before, after = clause[: match.start()], clause[match.end() :]
            yield match[0], is_denied_before(before, match[0], after, later)


def _harmless(found: set[str], has_old_things: bool, stated: set[str]) -> set[str]:
    """The words that make these findings no worse."""
    words = set(terms.HARMLESS)
    if found and found <= _ANY_DEGREE:
        words |= terms.HARMLESS_DEGREES
    if "device" in found:
        words |= terms.LINE_WORDS
    if found == {"granuloma"} and "cm" not in stated:  # a small one is often measured
        words |= {word for word in stated if re.fullmatch(r"\d|\d?mm", word)}
    if has_old_things or found <= {"deformity", "spine"}:
        words |= {word for word in stated if re.fullmatch(r"\d+(?:st|nd|rd|th)|[tl]\d+", word)}
    return words


def _weight(sentence: str) -> Weight:
    if (found := claims_of(sentence).findings) & set(CRITICAL_FINDINGS):
        return Weight.CRITICAL
    if found & set(ACUTE_FINDINGS):
        return Weight.ACUTE
    sentence = terms.NOT_WRONG.sub("normal", sentence)
    plain, old_things = terms.OLD_THINGS.subn("xxxx", terms.IDIOMS.sub("", sentence))
    plain = terms.OPERATION_SITES.sub("xxxx", plain) if old_things else plain
    claims = claims_of(plain)
    found = claims.findings
    chronic = _CHRONIC | {name for name, pattern in _CHRONIC_IF.items() if pattern.search(plain)}
    if _WRONG.search(sentence) or found - _INCIDENTAL - chronic:
        return Weight.UNKNOWN
    words = [
        pair
        for start, end in clauses_of(plain)
        for pair in _unexplained(plain[start:end], plain[end:])
    ]
    stated = {word for word, is_denied in words if not is_denied}
    if found or old_things:
        if stated - _harmless(found, bool(old_things), stated):
            return Weight.UNKNOWN
        if found & chronic:
            return Weight.CHRONIC
        vague = [phrase for phrase in _PHRASE_BREAK.split(plain) if _VAGUE.search(phrase)]
        is_explained = all(names_a_finding(one) or _OF_A_MASK.search(one) for one in vague)
        return Weight.INCIDENTAL if is_explained else Weight.UNKNOWN
    said = set(_WORD.findall(sentence))
    if said & terms.TECHNIQUE:
        stated = {word for word in stated if not word.isdigit()}
    denies, is_usual = bool(words or claims.denied), said & (terms.NORMAL | terms.TECHNIQUE)
    # "The heart is on the right" has only ordinary words, but calls nothing normal.
    is_normal = denies or is_usual or "xxxx" in said or len(said) < 2
    lacks_a_part = _NEGATION.search(sentence) and not denies and not is_usual
    return Weight.UNKNOWN if stated or lacks_a_part or not is_normal else Weight.NORMAL


def weight_of(text: str) -> Weight:
    """That of the most pressing thing that it says."""
    return max(map(_weight, split_sentences(text)), default=Weight.NORMAL)


def spares_heart_and_lungs(text: str) -> bool:
    """Whether each sentence is about the bones, the abdomen or the soft tissues, and only those."""
    return all(
        terms.ELSEWHERE.search(sentence) and not terms.HEART_OR_LUNGS.search(sentence)
        for sentence in split_sentences(text)
    )
