"""SAT, then GPT (Selivanov et al., approach 2), each sentence held to the calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .draft import Section, Source
from .language import rules
from .language.claims import claims_of
from .language.findings import ACUTE_FINDINGS, SCORED
from .language.labeller import Mention
from .language.text import to_words
from .language.vocabulary import (
    IMPRESSION,
    OPENING,
    ROUTINE,
    Vocabulary,
    head_of,
    prompt_of,
    words_of,
)
from .models.gpt import Gpt
from .models.phrases import Phrases
from .models.sat import HEAD_LENGTH, ShowAttendTell
from .models.search import Bonus, best_sentence

SAT_BEAMS = 6
GPT_BEAMS = 4
WORD_BONUS = 0.3  # without it a finding gets the tersest fragment
MIN_WORDS = 36  # chosen on val; left alone, GPT turns to the Impression early
MAX_SENTENCES = 6

_NO_FINDING = "no definite finding"
_INDETERMINATE = "no definite finding, but the film may be abnormal and needs a careful review"


@dataclass(frozen=True)
class Sentence:
    text: str
    section: Section
    source: Source


def sat_head(sentence: str, opens_report: bool) -> list[str]:
    """The head under which SAT writes, or reads back, a sentence."""
    stated = [mention for mention in claims_of(sentence).affirmed if mention.finding in SCORED]
    return head_of(stated[:1]) or [OPENING if opens_report else ROUTINE]


def encode_heads(heads: Sequence[Sequence[str]], vocabulary: Vocabulary) -> Tensor:
    return torch.tensor(
        [vocabulary.encode(head) + [0] * (HEAD_LENGTH - len(head)) for head in heads]
    )


def encode_sentences(sentences: Sequence[str], vocabulary: Vocabulary) -> Tensor:
    rows = [torch.tensor(vocabulary.encode(to_words(sentence))) for sentence in sentences]
    return pad_sequence(rows, batch_first=True)


class Writer:
    def __init__(
        self, sat: ShowAttendTell, gpt: Gpt, phrases: Phrases, vocabulary: Vocabulary
    ) -> None:
        self.sat, self.gpt, self.phrases, self.vocabulary = sat, gpt, phrases, vocabulary

    def write(
        self, features: Tensor, calls: Mapping[str, Mention], probably_abnormal: bool
    ) -> list[Sentence]:
        present = [calls[name] for name in SCORED if calls[name].call == "present"]
        absent = {name for name, mention in calls.items() if mention.call == "absent"}

        summary = self._summary(features, present, absent)
        prompt = prompt_of(present, (sentence.text for sentence in summary))
        findings = self._continue(prompt, summary, absent)
        prompt += [*words_of(sentence.text for sentence in findings[len(summary) :]), IMPRESSION]

        impression = []
        for mention, stated in zip(present, summary, strict=False):
            text = self._gpt_sentence(prompt, rules.impression_rule(mention, stated.text))
            fallback = rules.short_form(mention, stated.text)
            impression.append(Sentence(text or fallback, "impression", "gpt" if text else "fixed"))
            prompt += to_words(text or fallback)
        if not present and (probably_abnormal or not absent.issuperset(ACUTE_FINDINGS)):
            impression.append(Sentence(_INDETERMINATE, "impression", "fixed"))
        elif not present:
            text = self._gpt_sentence(prompt, rules.NORMAL_IMPRESSION_RULE)
            impression.append(
                Sentence(text or _NO_FINDING, "impression", "gpt" if text else "fixed")
            )
        return (findings or [Sentence(_NO_FINDING, "findings", "fixed")]) + impression

    def attention(self, features: Tensor, sentences: Sequence[Sentence]) -> Tensor:
        """(sentences, words, places). For SAT's own sentences, just what it used to write them."""
        texts = [sentence.text for sentence in sentences]
        heads = [sat_head(text, opens_report=index == 0) for index, text in enumerate(texts)]
        _, attention = self.sat(
            features,
            encode_heads(heads, self.vocabulary).to(features.device),
            encode_sentences(texts, self.vocabulary).to(features.device),
        )
        return attention

    def _summary(
        self, features: Tensor, present: Sequence[Mention], absent: set[str]
    ) -> list[Sentence]:
        """A sentence for each finding, or the first sentence of a report with none."""
        if not present:
            rule = rules.routine_rule(absent, [])
            text = self._sat_sentence(features, [OPENING], rule, self.phrases.bonus)
            return [Sentence(text, "findings", "sat")] if text else []
        summary = []
        for mention in present:
            rule = rules.finding_rule(mention)
            text = self._sat_sentence(features, head_of([mention]), rule, lambda _: WORD_BONUS)
            fallback = rules.fixed_sentence(mention)
            summary.append(Sentence(text or fallback, "findings", "sat" if text else "fixed"))
        return summary

    def _continue(
        self, prompt: list[str], summary: list[Sentence], absent: set[str]
    ) -> list[Sentence]:
        """The rest of Findings, until GPT turns to the Impression or has nothing true to add."""
        findings = list(summary)
        for _ in range(MAX_SENTENCES):
            texts = [sentence.text for sentence in findings]
            text = self._gpt_sentence(
                prompt + words_of(texts[len(summary) :]),
                rules.routine_rule(absent, texts),
                self.phrases.bonus,
                may_stop=len(words_of(texts)) >= MIN_WORDS,
            )
            if text is None:
                break
            findings.append(Sentence(text, "findings", "gpt"))
        return findings

    def _sat_sentence(
        self, features: Tensor, head: list[str], rule: rules.Rule, bonus: Bonus | None = None
    ) -> str | None:
        start = self.sat.start(features, encode_heads([head], self.vocabulary).to(features.device))
        return best_sentence(*start, self.vocabulary, rule, SAT_BEAMS, bonus)

    def _gpt_sentence(
        self,
        prompt: list[str],
        rule: rules.Rule,
        bonus: Bonus | None = None,
        may_stop: bool = False,
    ) -> str | None:
        scores, advance = self.gpt.start(self.vocabulary.encode(prompt))
        if may_stop and self.vocabulary.tokens[int(scores.argmax())] == IMPRESSION:
            return None
        return best_sentence(scores, advance, self.vocabulary, rule, GPT_BEAMS, bonus)
