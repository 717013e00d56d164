"""For any calls, the report in the words that most radiologists use.

Real reports rarely leave open what a model does, so the decoders also learn from these.
"""

import re
from collections import Counter
from collections.abc import Sequence

from cxrcap.language.claims import claims_of, reading_order
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED
from cxrcap.language.labeller import Mention
from cxrcap.language.rules import (
    NO_DEFINITE_ACUTE_FINDING,
    fixed_denials,
    fixed_sentence,
    routine_rule,
    short_form,
)

from .reports import PreparedReport

_USUAL_COUNT = 5
_USUAL_SHARE = 0.04  # a rarer wording tends to say more than the call does


class Consensus:
    def __init__(self, versions: Sequence[Sequence[PreparedReport]]) -> None:
        """For each study, its prepared reports."""
        reports = [report for report, *_ in versions]
        routine = Counter(text for report in reports for text in report.routine)
        least = max(_USUAL_COUNT, _USUAL_SHARE * len(reports))
        self._routine = [
            text for text, n in routine.most_common() if n >= least and _has_a_verb(text)
        ]
        self._rests: dict[frozenset[str], list[str]] = {}
        impressions = Counter(text for r in reports if not r.head for text in r.impression)
        self._normal_impression = [text for text, _ in impressions.most_common(1)]
        self._statements: dict[Mention, str] = {}
        for name in SCORED:
            self._choose_statements(name, versions)

    def report(self, head: Sequence[Mention], withheld: set[str]) -> PreparedReport:
        ruled_out = SCORED.keys() - withheld - {mention.finding for mention in head}
        rest = self._rest(frozenset(ruled_out))
        if not head:
            is_normal = ruled_out >= set(ACUTE_FINDINGS)
            impression = self._normal_impression if is_normal else [NO_DEFINITE_ACUTE_FINDING]
            return PreparedReport([], rest[:1], rest[1:], impression, withheld)
        summary = [self._statements.get(mention) or fixed_sentence(mention) for mention in head]
        impression = list(map(short_form, head, summary))
        return PreparedReport(list(head), summary, rest, impression, withheld)

    def _choose_statements(self, name: str, versions: Sequence[Sequence[PreparedReport]]) -> None:
        cases = [
            {pair for r in some for pair in zip(r.head, r.summary, strict=False)}
            for some in versions
            if any(mention.finding == name for mention in some[0].head)
        ]
        wordings = Counter(pair for said in cases for pair in said if pair[0].finding == name)
        usual = [pair for pair, n in wordings.items() if n >= max(_USUAL_SHARE * len(cases), 3)]
        if " or " in SCORED[name].label:  # two things in one: only the commoner may stand for both
            terms = Counter(_term(name, text) for _, text in wordings.elements())
            usual = [pair for pair in usual if _term(name, pair[1]) == terms.most_common(1)[0][0]]
        for mention, text in sorted(usual, key=lambda pair: (wordings[pair], pair[1])):
            self._statements[mention] = _with_a_verb(mention, text)

    def _rest(self, ruled_out: frozenset[str]) -> list[str]:
        """The usual sentence for each fixed denial: one that denies that much, and little more."""
        if ruled_out not in self._rests:
            rest: list[str] = []
            for fixed in fixed_denials(ruled_out, []):
                rule = routine_rule(ruled_out, rest)
                usual = (t for t in self._routine if _denies_just(t, fixed) and rule.allows(t))
                rest.append(next(usual, fixed))
            self._rests[ruled_out] = sorted(rest, key=reading_order)
        return self._rests[ruled_out]


def _denies_just(text: str, fixed: str) -> bool:
    return claims_of(text).denied == claims_of(fixed).denied


def _has_a_verb(text: str) -> bool:
    return bool(re.match(r"(?:the|there) .*\b(?:is|are)\b|there (?:is|are)\b", text))


def _with_a_verb(mention: Mention, text: str) -> str:
    """Or the Impression would repeat the sentence word for word."""
    if short_form(mention, text) != text:
        return text
    subject = re.split(" (?:of|in|at) ", text)[0]
    return f"there are {text}" if re.search("[^is]s$", subject) else fixed_sentence(mention)


def _term(name: str, sentence: str) -> str:
    """The stem of the word by which a sentence names a finding."""
    match = re.search(SCORED[name].pattern, sentence)
    return match[0][:5] if match else ""
