"""SAT, then GPT (Selivanov et al., approach 2), each sentence held to the calls."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..language import rules
from ..language.claims import claims_of, reading_order
from ..language.findings import SCORED
from ..language.labeller import Mention
from ..language.text import to_words
from ..language.vocabulary import (
    IMPRESSION,
    OPENING,
    ROUTINE,
    Section,
    Source,
    Vocabulary,
    head_of,
    prompt_of,
    words_of,
)
from ..models.gpt import Gpt, SpeculativeDecoder
from ..models.migration import impression_cue
from ..models.phrases import Phrases
from ..models.sat import HEAD_LENGTH, AttentionInputs, ShowAttendTell
from ..models.search import Choices, Tokens, best_sentence
from .lookahead import Lookahead

MAX_SENTENCES = 6

# The usual reports: what is stated, and what else is not ruled out.
_WARM_UP_CALLS = (
    *((names, ()) for names in ((), ("cardiomegaly",), ("opacity",), ("effusion",))),
    *(((), ("granuloma", name)) for name in ("spine", "pneumothorax", "effusion", "opacity")),
)


@dataclass(frozen=True)
class Sentence:
    text: str
    section: Section
    source: Source


@dataclass(frozen=True)
class DecodingCache:
    """What SAT has made of one film so far. A rewrite works out only what it changes."""

    inputs: AttentionInputs
    sentences: dict[Mention, Sentence] = field(default_factory=dict)
    attention: dict[Sentence, Tensor] = field(default_factory=dict)


def sat_head(sentence: str, opens_report: bool) -> list[str]:
    """The head under which SAT writes, or reads back, a sentence."""
    claims = claims_of(sentence)
    if stated := [mention for mention in claims.affirmed if mention.finding in SCORED]:
        return head_of(stated[:1])[:HEAD_LENGTH]
    denied = [f"<{name}>" for name in SCORED if name in claims.denied]
    return [OPENING] if opens_report else [ROUTINE, *denied][:HEAD_LENGTH]


def encode_heads(heads: Sequence[Sequence[str]], vocabulary: Vocabulary) -> Tensor:
    return torch.tensor(
        [(vocabulary.encode(head) + [0] * HEAD_LENGTH)[:HEAD_LENGTH] for head in heads]
    )


def encode_sentences(sentences: Sequence[str], vocabulary: Vocabulary) -> Tensor:
    rows = [torch.tensor(vocabulary.encode(to_words(sentence))) for sentence in sentences]
    return pad_sequence(rows, batch_first=True)


def _or_fixed(text: str | None, section: Section, source: Source, fallback: str) -> Sentence:
    return Sentence(text, section, source) if text else Sentence(fallback, section, "fixed")


def _first_allowed(
    proposed: Sequence[Sentence], section: Section, rule: rules.Rule
) -> Sentence | None:
    return next((one for one in proposed if one.section == section and rule.allows(one.text)), None)


def _proposed_routine(
    proposed: Sequence[Sentence], ruled_out: Collection[str], summary: Sequence[Sentence]
) -> list[Sentence]:
    kept = list(summary)
    while one := _first_allowed(
        proposed, "findings", rules.routine_rule(ruled_out, [s.text for s in kept])
    ):
        kept.append(one)
    return kept[len(summary) :]


class Writer:
    def __init__(
        self, sat: ShowAttendTell, gpt: Gpt, phrases: Phrases, vocabulary: Vocabulary
    ) -> None:
        self.sat, self.gpt, self.phrases, self.vocabulary = sat, gpt, phrases, vocabulary
        self.lookahead = Lookahead()
        self._cue = impression_cue(vocabulary.tokens)

    def warm_up(self, inputs: AttentionInputs) -> None:
        """Writes the usual reports, to learn GPT's usual sentences."""
        for names, not_ruled_out in _WARM_UP_CALLS:
            stated = list(map(Mention, names))
            summary = {m: Sentence(rules.fixed_sentence(m), "findings", "fixed") for m in stated}
            report = self.write(
                DecodingCache(inputs, summary), stated, SCORED.keys() - {*names, *not_ruled_out}
            )
            by_gpt = [one for one in report if one.source == "gpt"]
            self.lookahead.learn([one.text for one in by_gpt if one.section == "findings"])
            if not names and not not_ruled_out:
                self.lookahead.normal_impression = [report[-1].text]

    def write(
        self,
        cache: DecodingCache,
        stated: Sequence[Mention],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence] = (),
    ) -> list[Sentence]:
        """`proposed` sentences, as of another captioner, come first where the rules allow them."""
        withheld = SCORED.keys() - ruled_out - {mention.finding for mention in stated}
        gpt = SpeculativeDecoder(
            self.gpt, lambda tokens: self.phrases.guess(tokens, self.vocabulary.stop)
        )

        summary = self._summary(cache, stated, ruled_out, proposed)
        said = [sentence.text for sentence in summary]
        prompt = prompt_of(stated, withheld, said)
        ending = self._likely_impression(stated, said, ruled_out)
        rest = _proposed_routine(proposed, ruled_out, summary)
        rest = rest or self._rest(gpt, prompt, said, ruled_out, ending)
        missing = rules.fixed_denials(ruled_out, [*said, *(sentence.text for sentence in rest)])
        rest += [Sentence(text, "findings", "fixed") for text in missing]
        prompt += [*words_of(sentence.text for sentence in rest), IMPRESSION]

        findings = sorted(summary + rest, key=lambda sentence: reading_order(sentence.text))
        findings = findings or [Sentence(rules.NO_DEFINITE_FINDING, "findings", "fixed")]
        self._read_ahead(gpt, prompt, ending)
        return findings + self._impression(gpt, prompt, stated, ruled_out, summary, proposed)

    def attention(self, cache: DecodingCache, sentences: Sequence[Sentence]) -> list[Tensor]:
        """(words, places) for each, up to 1. For SAT's own, just what it used to write them."""
        if new := [one for one in sentences if one not in cache.attention]:
            heads = [sat_head(one.text, opens_report=one.source == "sat") for one in new]
            # The last token is the full stop, which is shown no map.
            words = encode_sentences([one.text for one in new], self.vocabulary)[:, :-1]
            maps = self.sat(cache.inputs, encode_heads(heads, self.vocabulary), words)[1]
            cache.attention.update(zip(new, maps / maps.amax(dim=2, keepdim=True), strict=True))
        return [cache.attention[one] for one in sentences]

    def _summary(
        self,
        cache: DecodingCache,
        stated: Sequence[Mention],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence],
    ) -> list[Sentence]:
        """A sentence for each finding, or the first sentence of a report with none."""

        def start_sat(head: list[str]) -> Callable[[Tokens], Choices]:
            return self.sat.start(cache.inputs, encode_heads([head], self.vocabulary))

        if not stated:
            if not rules.fixed_denials(ruled_out, []):
                return []
            rule = rules.routine_rule(ruled_out, [])
            if opening := _first_allowed(proposed, "findings", rule):
                return [opening]
            text = best_sentence(start_sat([OPENING]), self.vocabulary, rule, self.phrases.is_usual)
            return [Sentence(text, "findings", "sat")] if text else []
        for mention in set(stated) - cache.sentences.keys():
            rule = rules.finding_rule(mention)
            if not (sentence := _first_allowed(proposed, "findings", rule)):
                text = best_sentence(start_sat(head_of([mention])), self.vocabulary, rule)
                sentence = _or_fixed(text, "findings", "sat", rules.fixed_sentence(mention))
            cache.sentences[mention] = sentence
        return [cache.sentences[mention] for mention in stated]

    def _rest(
        self,
        gpt: SpeculativeDecoder,
        prompt: list[str],
        said: list[str],
        ruled_out: Collection[str],
        ending: list[str],
    ) -> list[Sentence]:
        """The rest of Findings, until GPT turns to the Impression or has nothing true to add."""
        rest: list[str] = []
        while len(rest) < MAX_SENTENCES:
            so_far, likely = prompt + words_of(rest), self.lookahead.rest(ruled_out, said, rest)
            self._read_ahead(gpt, so_far, [*words_of(likely), IMPRESSION, *ending])
            choices_after = self._choices_after(gpt, so_far)
            if any(self.vocabulary.tokens[best] == IMPRESSION for _, best in choices_after(())[:1]):
                break
            rule = rules.routine_rule(ruled_out, said + rest)
            text = best_sentence(choices_after, self.vocabulary, rule, self.phrases.is_usual)
            if not text:
                break
            rest.append(text)
        return [Sentence(text, "findings", "gpt") for text in rest]

    def _impression(
        self,
        gpt: SpeculativeDecoder,
        prompt: list[str],
        stated: Sequence[Mention],
        ruled_out: Collection[str],
        summary: list[Sentence],
        proposed: Sequence[Sentence],
    ) -> list[Sentence]:
        def conclude(prompt: list[str], rule: rules.Rule, fallback: str) -> Sentence:
            if sentence := _first_allowed(proposed, "impression", rule):
                return sentence
            text = best_sentence(self._choices_after(gpt, prompt), self.vocabulary, rule)
            return _or_fixed(text, "impression", "gpt", fallback)

        if not stated:
            return [conclude(prompt, *rules.no_finding_impression(ruled_out))]
        impression = []
        for mention, said in zip(stated, summary, strict=True):
            prompt = prompt + self._cue(mention)
            rule = rules.impression_rule(mention, said.text)
            impression.append(conclude(prompt, rule, rules.short_form(mention, said.text)))
            prompt += to_words(impression[-1].text)
        return impression

    def _likely_impression(
        self, stated: Sequence[Mention], said: Sequence[str], ruled_out: Collection[str]
    ) -> list[str]:
        plain = zip(stated, map(rules.short_form, stated, said), strict=True)
        words = [word for mention, text in plain for word in self._cue(mention) + to_words(text)]
        rule, fixed = rules.no_finding_impression(ruled_out)
        return words or to_words(next(filter(rule.allows, self.lookahead.normal_impression), fixed))

    def _read_ahead(self, gpt: SpeculativeDecoder, prompt: list[str], likely: list[str]) -> None:
        gpt.read(tuple(self.vocabulary.encode(prompt)), self.vocabulary.encode(likely))

    def _choices_after(
        self, gpt: SpeculativeDecoder, prompt: list[str]
    ) -> Callable[[Tokens], Choices]:
        before = tuple(self.vocabulary.encode(prompt))
        return lambda tokens: gpt.choices_after(before + tokens)
