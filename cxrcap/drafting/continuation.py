"""GPT's part of a draft: it continues SAT's sentences with the denials, then the Impression."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..language import rules
from ..language.claims import claims_of
from ..language.findings import ACUTE_FINDINGS
from ..language.labeller import Mention
from ..language.prompts import DENIAL_CUES, NO_ACUTE, NO_DEFINITE_ACUTE
from ..language.text import to_words
from ..language.vocabulary import IMPRESSION, Section, Source, words_of
from ..models.decoding import SpeculativeDecoder
from ..models.gpt_runtime import GptRuntime
from ..models.migration import prompts_for
from ..models.phrases import Phrases
from ..models.search import Speller, best_sentence

_REMEMBERED = 4096


@dataclass(frozen=True)
class Sentence:
    text: str
    section: Section
    source: Source


def first_allowed(
    proposed: Sequence[Sentence], section: Section, rule: rules.Rule
) -> Sentence | None:
    return next((one for one in proposed if one.section == section and rule.allows(one.text)), None)


class Continuer:
    """It sees no film, so films with the same calls and first sentences share its work."""

    def __init__(self, gpt: GptRuntime, phrases: Phrases, words: Collection[str]) -> None:
        self._gpt, self._phrases = gpt, phrases
        self._speller = Speller(gpt.tokenizer.spellings, words)
        self._prompt, self._cue = prompts_for(gpt.tokenizer)
        self._remembered = lru_cache(_REMEMBERED)(self._write)

    def write(
        self,
        stated: Sequence[Mention],
        said: Sequence[str],
        concluded: Collection[str],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence],
    ) -> tuple[Sentence, ...]:
        """`said` has a sentence for each `stated` finding, then any routine ones."""
        # What no sentence is going to deny can make no difference.
        deniable = {name for text in rules.fixed_denials(ruled_out, []) for name in _denied(text)}
        if set(ACUTE_FINDINGS) <= set(ruled_out):
            deniable.update(ACUTE_FINDINGS)
        return self._remembered(
            tuple(stated), tuple(said), frozenset(concluded), frozenset(deniable), tuple(proposed)
        )

    def _write(
        self,
        stated: Sequence[Mention],
        said: Sequence[str],
        concluded: Collection[str],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence],
    ) -> tuple[Sentence, ...]:
        decoder, encode = SpeculativeDecoder(self._gpt, self._guess), self._gpt.tokenizer.encode
        prompt, written = self._prompt(stated, ruled_out, said), list[Sentence]()

        def add(section: Section, cue: list[str], rule: rules.Rule, fixed: str) -> None:
            before = tuple(encode([*prompt, *cue]))
            is_usual = self._phrases.is_usual if section == "findings" else lambda _: True
            if not (sentence := first_allowed(proposed, section, rule)):
                text = best_sentence(
                    lambda own: decoder.choices_after(before + own), self._speller, rule, is_usual
                )
                sentence = Sentence(text or fixed, section, "gpt" if text else "fixed")
            written.append(sentence)
            prompt.extend([*cue, *words_of([sentence.text])])

        while denials := rules.fixed_denials(ruled_out, earlier := [*said, *_texts(written)]):
            rule = rules.denial_rule(denials[0], ruled_out, earlier)
            add("findings", [DENIAL_CUES[denials[0]]], rule, denials[0])

        prompt.append(IMPRESSION)
        items = [
            (self._cue(one), rules.impression_rule(one, text), rules.short_form(one, text))
            for one, text in zip(stated, said, strict=False)
            if one.finding in concluded
        ]
        if not any(mention.finding in ACUTE_FINDINGS for mention in stated):
            rule, fixed = rules.no_finding_impression(ruled_out)
            cue = NO_DEFINITE_ACUTE if fixed == rules.NO_DEFINITE_ACUTE_FINDING else NO_ACUTE
            items.append(([cue], rule, fixed))
        # GPT mostly words an Impression as the fixed sentences do, so one pass checks it all.
        if not proposed:
            likely = [piece for cue, _, fixed in items for piece in (*cue, *to_words(fixed))]
            decoder.read(tuple(encode(prompt)), encode(likely[:-1]))
        for item in items:
            add("impression", *item)
        return tuple(written)

    def _guess(self, tokens: tuple[int, ...]) -> Sequence[int]:
        """Only to the end of the sentence, as a cue comes next."""
        guess, stop = self._phrases.guess(tokens), self._speller.stop
        return guess[: guess.index(stop)] if stop in guess else guess


def _denied(sentence: str) -> frozenset[str]:
    return claims_of(sentence).denied


def _texts(sentences: Sequence[Sentence]) -> list[str]:
    return [sentence.text for sentence in sentences]
