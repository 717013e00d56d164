"""Which findings a report affirms, hedges or denies, with side, severity and zone."""

import re
from dataclasses import dataclass
from functools import lru_cache

from .findings import DETAILS, FINDINGS, SCORED, Call
from .text import split_sentences


@dataclass(frozen=True)
class Mention:
    finding: str
    call: Call = "present"
    severity: str | None = None
    side: str | None = None
    zone: str | None = None

    @property
    def details(self) -> tuple[str, ...]:
        return tuple(detail for detail in (self.severity, self.side, self.zone) if detail)


_FINDINGS = {name: re.compile(finding.pattern) for name, finding in FINDINGS.items()}
_DETAILS = {
    kind: {name: re.compile(rf"\b(?:{pattern})\b") for name, pattern in patterns.items()}
    for kind, patterns in DETAILS.items()
}

# A cue reaches to the end of its clause.
_CLAUSE_BREAK = re.compile(
    r"[;:]|\b(?:but|however|although|though|except|otherwise|aside from|apart from|other than)\b"
    r"|(?:,|\band) (?=there (?:is|are)\b|(?:stable|unchanged|mild|minimal|small)\b)"
    r"|(?<!consistent)(?<!compatible) with\b"
)
_NOT_A_DENIAL = re.compile(
    r"\b(?:no|not|without)(?: (?:interval|significant|appreciable|definite|gross|be|\w+ly)){0,2}"
    r" (?:changed?|increase|progression|exclud\w+|ruled? out)\b"
)
_DENIAL_BEFORE = re.compile(
    r"\b(?:no|not|nor|neither|without|negative for|resolved"
    r"|(?:free|clear|absence|removal|clearing) of"
    r"|(?<!partial )(?<!incomplete )resolution of|rather than)\b"
)
_DENIAL_AFTER = re.compile(
    r"\b(?:absent|no longer|(?<!partially )(?<!not )(?:resolved|cleared|removed)"
    r"|not (?:\w+ )?(?:seen|identified|present|visualized|demonstrated|evident|appreciated))\b"
)
_HEDGE_BEFORE = re.compile(
    r"\b(?:may|might|could|possibl[ey]|probabl[ey]|likely|question\w*|suspect\w*|suspicious"
    r"|suggest\w*|concern\w*|differential|versus|favor\w*|exclude|rule out|equivocal)\b"
)
_HEDGE_AFTER = re.compile(
    r"\b(?:excluded|ruled out|(?:is|are) (?:possible|suspected|questioned))\b|^ (?:versus)\b"
)
# What a report says a test is for, or cannot show, is not a statement about this film.
_HYPOTHETICAL = re.compile(r"\b(?:if|history of|evaluat\w+ (?:for|of)|assess for|sensitiv\w+)\b")
_ENDS_A_PHRASE = re.compile(r",|\band\b")


def details_in(phrase: str) -> dict[str, str]:
    """The severity, side and zone that a phrase gives, by kind."""
    found = {
        kind: [name for name, pattern in patterns.items() if pattern.search(phrase)]
        for kind, patterns in _DETAILS.items()
    }
    if len(found["side"]) > 1:
        found["side"] = ["bilateral"]
    return {kind: names[0] for kind, names in found.items() if names}


def _call(clause: str, match: re.Match[str]) -> Call:
    # The match itself can hold the cue, as in "the heart is not enlarged".
    before, after = clause[: match.end()], clause[match.end() :]
    if _DENIAL_BEFORE.search(_NOT_A_DENIAL.sub("", before)) or _DENIAL_AFTER.search(after):
        return "absent"
    return "uncertain" if _HEDGE_BEFORE.search(before) or _HEDGE_AFTER.search(after) else "present"


def _phrase_around(clause: str, match: re.Match[str]) -> str:
    """In "left effusion and right opacity", each finding keeps its own side."""
    start, end = 0, len(clause)
    for split in _ENDS_A_PHRASE.finditer(clause):
        if split.end() <= match.start() and _names_a_finding(clause[start : split.start()]):
            start = split.end()
        elif split.start() >= match.end() and _names_a_finding(clause[split.end() :]):
            end = split.start()
            break
    return clause[start:end]


def _names_a_finding(phrase: str) -> bool:
    return any(pattern.search(phrase) for pattern in _FINDINGS.values())


@lru_cache(maxsize=50_000)
def label_sentence(sentence: str) -> tuple[Mention, ...]:
    """Mentions in one sentence from `split_sentences`."""
    mentions = []
    for clause in _CLAUSE_BREAK.split(sentence):
        for name, pattern in _FINDINGS.items():
            for match in pattern.finditer(clause):
                if _HYPOTHETICAL.search(clause, 0, match.start()):
                    continue
                call = _call(clause, match)
                details = {} if call == "absent" else details_in(_phrase_around(clause, match))
                mentions.append(Mention(name, call, **details))
    return tuple(dict.fromkeys(mentions))


def label_report(text: str) -> dict[str, Mention]:
    """One mention a finding: the surest, and of those the most detailed."""
    mentions = [
        mention for sentence in split_sentences(text) for mention in label_sentence(sentence)
    ]
    sureness = ("absent", "uncertain", "present")
    mentions.sort(key=lambda mention: (sureness.index(mention.call), len(mention.details)))
    return {mention.finding: mention for mention in mentions}


def affirmed_findings(text: str) -> set[str]:
    """The scored findings that a text states or hedges; Open-I's coders coded both."""
    mentions = label_report(text)
    return {name for name in SCORED if name in mentions and mentions[name].call != "absent"}
