"""What the decoders learn from: real reports, and drafts put together from their sentences."""

import math
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cxrcap.language import rules
from cxrcap.language.claims import claims_of
from cxrcap.language.conclusions import concluded_findings
from cxrcap.language.findings import ACUTE_FINDINGS, DETAILS, SCORED, detail_kinds
from cxrcap.language.kinds import USUAL_KINDS, kinds_of
from cxrcap.language.labeller import Mention
from cxrcap.language.prompts import (
    DENIAL_CUES,
    NO_ACUTE,
    NO_DEFINITE_ACUTE,
    as_read,
    draft_prompt,
    report_prompt,
)
from cxrcap.language.text import split_sentences, to_words
from cxrcap.language.vocabulary import END, IMPRESSION, MARKERS, Vocabulary, head_of
from cxrcap.language.wording import noun_phrase, restate

from ..data.studies import Study
from .reports import PreparedReport, Statement, prepare_report

MIN_COUNT = 3  # a word or run in fewer reports is left out
_DRAFT_SHARE = 0.25  # of the number of reports
_WITH_CALLS_SHARE = 0.5
_HEDGED_SHARE = 0.4
_WORD = re.compile(r"[A-Za-z]+")
_DETAIL_SHARES = {"severity": 0.35, "side": 0.8, "zone": 0.65}
_SIZES, _DEGREES = ("small", "moderate", "large"), ("mild", "moderate", "severe")
_CALLED_ZONES = ("upper", "middle", "lower")  # the model calls these; a reader may set any


@dataclass(frozen=True)
class Example:
    """A text for GPT, in parts: what it is given, and then what it is to write."""

    parts: list[tuple[list[str], list[str]]]
    weight: float = 1.0

    @property
    def pieces(self) -> list[str]:
        return [piece for given, written in self.parts for piece in (*given, *written)]


def random_call(name: str, chooser: random.Random) -> tuple[Mention, str | None]:
    """A finding and its kind, as the model or a reader might call them."""
    choices = {kind: list(DETAILS[kind]) for kind in DETAILS}
    choices["zone"] += _CALLED_ZONES * 3
    choices["severity"] += (_SIZES if SCORED[name].plural else _DEGREES) * 4
    kinds = [kind for kind in detail_kinds(name) if chooser.random() < _DETAIL_SHARES[kind]]
    details = {kind: chooser.choice(choices[kind]) for kind in kinds}
    hedged = chooser.random() < _HEDGED_SHARE
    kind = chooser.choice([USUAL_KINDS.get(name), *kinds_of(name)])
    return Mention(name, "uncertain" if hedged else "present", **details), kind


class Texts:
    def __init__(self, studies: Sequence[Study]) -> None:
        self.reports = [prepare_report(study.findings, study.impression) for study in studies]
        self._statements: dict[tuple[str, str | None], list[Statement]] = defaultdict(list)
        self._denials: dict[frozenset[str], list[str]] = defaultdict(list)
        for report in self.reports:
            for one in report.statements:
                self._statements[one.mention.finding, one.kind].append(one)
            for text in report.routine:
                self._denials[claims_of(text).denied].append(text)
        for key, some in self._statements.items():  # a bare name would be the Impression over again
            whole = [one for one in some if noun_phrase(one.text) != one.text]
            self._statements[key] = whole or some
        self._no_acute = [text for report in self.reports for text in report.no_acute]

    def statement(self, mention: Mention, kind: str | None, chooser: random.Random) -> str:
        """Some radiologist's sentence on that finding, with these details in place of its own."""
        some = self._statements[mention.finding, kind]
        for one in chooser.choices(some, k=4) if some else ():
            text = restate(one.bare, mention)
            if text and rules.finding_rule(mention).allows(text):
                return text
        fixed = rules.fixed_sentence(mention, kind)
        placed = restate(rules.fixed_sentence(Mention(mention.finding), kind), mention)
        return placed if placed and rules.finding_rule(mention).allows(placed) else fixed

    def denial(self, fixed: str, chooser: random.Random) -> str:
        """Some radiologist's sentence that denies just what the fixed one does."""
        return chooser.choice(self._denials[claims_of(fixed).denied] or [fixed])

    def epoch(self, number: int) -> list[Example]:
        return [*self._real(random.Random(number)), *self.drafts(number)]

    def drafts(self, epoch: int) -> list[Example]:
        chooser = random.Random(epoch)
        return [self._draft(chooser) for _ in range(math.ceil(_DRAFT_SHARE * len(self.reports)))]

    def _real(self, chooser: random.Random) -> Iterator[Example]:
        """Many reports share their Findings. A few of those, weighted, stand for them all."""
        alike = defaultdict(list)
        for report in self.reports:
            alike[report.findings.lower() or report.impression.lower()].append(report)
        for group in alike.values():
            some = chooser.sample(group, round(math.sqrt(len(group))))
            for report in some:
                called = _as_called(report.stated, chooser)
                given = report_prompt(called if chooser.random() < _WITH_CALLS_SHARE else None)
                if written := report_text(report):
                    yield Example([(given, written)], len(group) / len(some))

    def _draft(self, chooser: random.Random) -> Example:
        """As the writer puts one together: a cue, then the sentence that answers it."""
        names = chooser.sample(list(SCORED), chooser.choice([0, 0, 1, 1, 1, 1, 2, 2, 3]))
        names += chooser.sample(ACUTE_FINDINGS, chooser.random() < 0.3)
        calls = {name: random_call(name, chooser) for name in SCORED if name in names}
        said = {name: self.statement(*call, chooser) for name, call in calls.items()}
        # A film that is in doubt on one finding tends to be in doubt on many.
        doubt = chooser.random() ** 2
        ruled_out = {name for name in SCORED if name not in calls and chooser.random() > doubt}
        denials = [
            (text, self.denial(text, chooser)) for text in rules.fixed_denials(ruled_out, [])
        ]
        summary = list(said.values()) or [text for _, text in denials[:1]]

        parts = [(draft_prompt(summary), list[str]())]
        parts += [([DENIAL_CUES[fixed]], to_words(text)) for fixed, text in denials[not calls :]]
        parts.append(([IMPRESSION], []))
        for name in concluded_findings({name: kind for name, (_, kind) in calls.items()}):
            mention = calls[name][0]
            parts.append((head_of([mention]), to_words(rules.short_form(mention, said[name]))))
        if ruled_out >= set(ACUTE_FINDINGS):
            usual = self._no_acute or [rules.no_finding_impression(ruled_out)[1]]
            parts.append(([NO_ACUTE], to_words(chooser.choice(usual))))
        elif not calls.keys() & ACUTE_FINDINGS:
            parts.append(([NO_DEFINITE_ACUTE], to_words(rules.NO_DEFINITE_ACUTE_FINDING)))
        return Example(parts)

    def vocabulary(self) -> Vocabulary:
        """The words that a draft may use."""
        counts = Counter(
            word
            for r in self.reports
            for word in {
                word
                for text in (*(one.text for one in r.statements), *r.routine, *r.no_acute)
                for word in to_words(text)
            }
        )
        words = {word for word, count in counts.items() if count >= MIN_COUNT}
        chooser = random.Random(0)
        needed = [*DENIAL_CUES, rules.NO_DEFINITE_ACUTE_FINDING, rules.NO_DEFINITE_FINDING]
        needed.append(rules.no_finding_impression(SCORED)[1])
        for name in list(SCORED) * 150:
            mention, kind = random_call(name, chooser)
            text = self.statement(mention, kind, chooser)
            needed += [text, rules.short_form(mention, text)]
        words |= {word for text in needed for word in to_words(text)}
        return Vocabulary([*MARKERS, *sorted(words)])

    def usual_words(self) -> list[str]:
        """Those of several reports, which tell of no one patient. Acronyms keep their capitals."""
        texts = [f"{report.findings} {report.impression}" for report in self.reports]
        spelled = Counter(word for text in texts for word in _WORD.findall(text))
        counts = Counter(word for text in texts for word in set(_WORD.findall(text.lower())))
        words = [word for word, count in counts.items() if count >= MIN_COUNT and "xxx" not in word]
        return sorted(
            w.upper() if spelled[w.upper()] > spelled[w] and len(w) < 5 else w for w in words
        )


def report_text(report: PreparedReport) -> list[str]:
    """A report with no Findings often has them all in its Impression."""
    if not report.findings:
        return as_read(report.impression) if len(split_sentences(report.impression)) > 2 else []
    ending = [*as_read(report.impression), END] if report.impression else []
    return [*as_read(report.findings), IMPRESSION, *ending]


def _as_called(stated: Sequence[Mention], chooser: random.Random) -> list[Mention]:
    """The calls that a draft might have made: findings missed, added, hedged, and less detailed."""
    called = {one.finding: one for one in stated if chooser.random() < 0.6}
    if chooser.random() < 0.2:
        name = chooser.choice(list(SCORED))
        called.setdefault(name, random_call(name, chooser)[0])
    for name, one in called.items():
        third = {"apex": "upper", "base": "lower"}.get(one.zone or "", one.zone or "")
        called[name] = replace(
            one,
            call="uncertain" if chooser.random() < _HEDGED_SHARE else "present",
            severity=one.severity if chooser.random() < 0.5 else None,
            zone=(third.removesuffix("_lobe") if chooser.random() < 0.8 else one.zone) or None,
        )
    return [called[name] for name in SCORED if name in called]
