"""Shorter ways to put a reader's sentence that keep its findings, sides and numbers."""

import re
from collections.abc import Iterator

from .abnormal import Weight, weight_of
from .claims import claims_in
from .labeller import Mention
from .typed import typed_sentences

_FLAGS = re.IGNORECASE
_LONGEST_TO_CUT = 300  # in characters. The work grows with the square of the length
_UNFINISHED = re.compile(r"\b(?:approx|vs|e\.g|i\.e|dr|cf|rt|lt|bilat)\.$", _FLAGS)
_HEADING = re.compile(r"(?:^|(?<=[.\n]))[ \t]*(?:findings?|impression)[ \t]*:", _FLAGS)
_REFERS_BACK = re.compile(r"(?:this|these|it|they|which|the (?:latter|former))\b", _FLAGS)
_OPENING = re.compile(
    r"^(?:(?:however|additionally|also|in addition|otherwise),? )?"
    r"(?:there (?:is|are|has been|remains?)(?: also| again)? |(?:again|also) (?:seen|noted) "
    r"(?:is|are) |note is made of )?(?:an? )?",
    _FLAGS,
)
_SEEN = re.compile(
    r"(?<!which)(?<!that) (?:is|are) (?:again |also )?"
    r"(?:seen|noted|present|identified|demonstrated|visualized)\b",
    _FLAGS,
)
_CLAUSE = re.compile(r"[,;] (?:and |but |with )?| (?:and|but|with|(?=without ))\b ?", _FLAGS)
_LARGE_HEART = re.compile(
    r"(?:the )?(?:heart|cardiac silhouette)(?: size)?(?: is| appears| remains)?"
    r"(?: (?P<degree>mild|moderate|severe|marked)ly| (?P<border>borderline))? (?:enlarged|large)",
    _FLAGS,
)
_DESCRIBED = re.compile(r"(?:the )?(lungs|lung volumes) (?:are|appear) ((?:\w+ly )?\w+)", _FLAGS)
_EXACT = re.compile(r"\d+(?:\.\d+)?|\b(?:left|right|bilateral\w*|both|[lr]t?)\b", _FLAGS)


def statements(findings: str) -> list[list[str]]:
    """The sentences as typed, each with those that follow and refer back to it."""
    sentences = list[str]()
    findings = _HEADING.sub("", findings)
    for one in typed_sentences(re.sub(r"(?<=[a-z]\.)(?=[A-Z][a-z])", " ", findings)):
        text = " ".join(one.text.split())
        if sentences and _UNFINISHED.search(sentences[-1]):
            sentences[-1] += f" {one.marker}{text}"
        else:
            sentences.append(text)
    groups = list[list[str]]()
    for text in sentences:
        if groups and _REFERS_BACK.match(text):
            groups[-1].append(text)
        else:
            groups.append([text])
    return groups


def _without_normal_clauses(text: str) -> Iterator[str]:
    for split in _CLAUSE.finditer(text):
        first, second = text[: split.start()], text[split.end() :]
        for dropped, kept in ((first, second), (second, first)):
            # Only a clause that says something: "and right" belongs to the one beside it.
            if claims_in(dropped).topics and weight_of(dropped) == Weight.NORMAL:
                yield kept


def _as_a_name(text: str) -> str:
    if heart := _LARGE_HEART.fullmatch(text):
        return f"{heart['degree'] or heart['border'] or ''} cardiomegaly".strip()
    if lungs := _DESCRIBED.fullmatch(text):
        return f"{lungs[2]} {lungs[1].lower()}"
    return _OPENING.sub("", _SEEN.sub("", text))


def _meaning(text: str) -> tuple[set[Mention], list[str], Weight]:
    return set(claims_in(text).affirmed), _EXACT.findall(text.lower()), weight_of(text)


def as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(("?", "!")) else ".")


def wordings(sentence: str) -> list[str]:
    """Those that an Impression could use. If none is safe, the sentence as it stands."""
    text = sentence.rstrip(". ")
    shorter = _without_normal_clauses(text) if len(text) <= _LONGEST_TO_CUT else ()
    names = dict.fromkeys(map(_as_a_name, [text, *shorter]))
    safe = [name for name in names if name and _meaning(name) == _meaning(text)]
    return list(map(as_sentence, safe or [text]))
