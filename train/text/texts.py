"""What the decoders learn from: real reports, and consensus reports for calls with errors."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch

from cxrcap.language.findings import DETAILS, SCORED, detail_kinds
from cxrcap.language.labeller import Mention
from cxrcap.language.rules import fixed_denials
from cxrcap.language.text import to_words
from cxrcap.language.vocabulary import (
    IMPRESSION,
    MARKERS,
    Vocabulary,
    head_of,
    prompt_of,
    words_of,
)
from cxrcap.models.phrases import LENGTHS, Phrases

from ..data.studies import Study
from .consensus import Consensus
from .reports import PreparedReport, prepare_report

MIN_COUNT = 3  # a word or run in fewer reports is left out
_REAL_SHARE = 0.2
_HEDGED_SHARE = 0.45
_DETAIL_SHARES = {"severity": 0.1, "side": 0.6, "zone": 0.3}
# Drafts give few details, so each report is also learned with fewer than it has.
_DETAIL_CHOICES = ((), ("side",), ("side", "zone"), ("severity", "side", "zone"))


class Texts:
    def __init__(self, studies: Sequence[Study]) -> None:
        self._versions = [
            [prepare_report(study.findings, study.impression, kinds) for kinds in _DETAIL_CHOICES]
            for study in studies
        ]
        self.consensus = Consensus(self._versions)

    def epoch(self, number: int) -> list[PreparedReport]:
        """A report for each study, in the studies' order."""
        chooser, reports = random.Random(number), []
        for versions in self._versions:
            report = chooser.choice([versions[0], *versions])
            if chooser.random() > _REAL_SHARE:
                report = self.consensus.report(*_as_called(report.head, chooser))
            else:
                report = _completed(report)
            reports.append(report)
        return reports

    def vocabulary(self) -> Vocabulary:
        real = [report for versions in self._versions for report in versions]
        labels = [self.consensus.report([Mention(name, "uncertain")], set()) for name in SCORED]
        labels.append(self.consensus.report([], {"nodule_or_mass"}))
        counts = Counter(word for report in real + self.epoch(0) for word in set(tokens_of(report)))
        words = {word for word, n in counts.items() if n >= MIN_COUNT * len(_DETAIL_CHOICES)}
        words |= {word for report in labels for word in tokens_of(report)}
        return Vocabulary([*MARKERS, *sorted(words - set(MARKERS))])

    def phrases(self, vocabulary: Vocabulary) -> Phrases:
        """The share of reports that hold each run of tokens, for runs that several do."""
        reports, counts = self.epoch(0), Counter[tuple[int, ...]]()
        for report in reports:
            texts = [tokens_of(report), *([".", *to_words(text)] for text in report.routine)]
            runs = [tuple(vocabulary.encode(text)) for text in texts]
            counts.update(
                {r[i : i + n] for r in runs for n in LENGTHS for i in range(len(r) - n + 1)}
            )
        usual = sorted(run for run, count in counts.items() if count >= MIN_COUNT)
        phrases = Phrases(len(usual))
        for row, run in enumerate(usual):
            phrases.runs[row, : len(run)] = torch.tensor(run)
            phrases.shares[row] = counts[run] / len(reports)
        return phrases


def tokens_of(report: PreparedReport) -> list[str]:
    """The whole text as GPT reads it. In the Impression, its label comes before each finding."""
    tokens = prompt_of(report.head, report.withheld, report.summary)
    tokens += [*words_of(report.rest), IMPRESSION]
    for position, text in enumerate(report.impression):
        tokens += [*head_of(report.head[position : position + 1]), *to_words(text)]
    return tokens


def _completed(report: PreparedReport) -> PreparedReport:
    """Most real reports lose sentences to the rules, and would teach GPT to stop short."""
    absent = SCORED.keys() - {mention.finding for mention in report.head}
    return replace(report, rest=report.rest + fixed_denials(absent, report.routine))


def _as_called(coded: Sequence[Mention], chooser: random.Random) -> tuple[list[Mention], set[str]]:
    """The head as the model or a reader might call it: findings missed, added, hedged, placed."""
    mentions = {mention.finding: mention for mention in coded if chooser.random() < 0.6}
    added = chooser.sample(list(SCORED), chooser.choice([0, 0, 0, 0, 0, 1, 1, 1, 2, 4]))
    for name in added:
        kinds = [kind for kind in detail_kinds(name) if chooser.random() < _DETAIL_SHARES[kind]]
        details = {kind: chooser.choice(list(DETAILS[kind])) for kind in kinds}
        mentions.setdefault(name, Mention(name, "present", **details))
    head = [mentions[name] for name in SCORED if name in mentions]
    for position, mention in enumerate(head):
        if chooser.random() < _HEDGED_SHARE:
            head[position] = Mention(mention.finding, "uncertain", side=mention.side)
    # A film that is in doubt on one finding tends to be in doubt on many.
    doubt = chooser.random()
    return head, {name for name in SCORED if name not in mentions and chooser.random() < doubt}
