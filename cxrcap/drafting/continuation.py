"""GPT's part of a draft: it continues SAT's sentences with the denials, then the Impression."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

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
_TOKEN_BONUS = 1.5  # each change of beam costs a pass


@dataclass(frozen=True)
class Sentence:
    text: str
    section: Section
    source: Source


class _Item(NamedTuple):
    """A sentence that is to be written."""

    section: Section
    cue: list[str]
    rule: rules.Rule
    fixed: str  # stands in if GPT finds none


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

        def add(item: _Item, later: Sequence[_Item]) -> None:
            before = tuple(encode([*prompt, *item.cue]))
            if not (sentence := first_allowed(proposed, item.section, item.rule)):
                # One pass checks a guess at all the rest, which is often right.
                likely = [token for one in (item, *later) for token in self._likely(one)]
                decoder.read(before, likely[len(encode(item.cue)) : -1])
                text = best_sentence(
                    lambda own: decoder.choices_after(before + own),
                    self._speller,
                    item.rule,
                    self._phrases.is_usual if item.section == "findings" else lambda _: True,
                    _TOKEN_BONUS,
                )
                sentence = Sentence(text or item.fixed, item.section, "gpt" if text else "fixed")
            written.append(sentence)
            prompt.extend([*item.cue, *words_of([sentence.text])])

        impression = self._impression(stated, said, concluded, ruled_out)
        while denials := _denials(ruled_out, [*said, *(one.text for one in written)]):
            add(denials[0], denials[1:] + impression)
        for at, item in enumerate(impression):
            add(item, impression[at + 1 :])
        return tuple(written)

    def _impression(
        self,
        stated: Sequence[Mention],
        said: Sequence[str],
        concluded: Collection[str],
        ruled_out: Collection[str],
    ) -> list[_Item]:
        parts = [
            (self._cue(one), rules.impression_rule(one, text), rules.short_form(one, text))
            for one, text in zip(stated, said, strict=False)
            if one.finding in concluded
        ]
        if not any(mention.finding in ACUTE_FINDINGS for mention in stated):
            rule, fixed = rules.no_finding_impression(ruled_out)
            cue = NO_DEFINITE_ACUTE if fixed == rules.NO_DEFINITE_ACUTE_FINDING else NO_ACUTE
            parts.append(([cue], rule, fixed))
        return [
            _Item("impression", cue if at else [IMPRESSION, *cue], rule, fixed)
            for at, (cue, rule, fixed) in enumerate(parts)
        ]

    def _likely(self, item: _Item) -> Sequence[int]:
        """Its cue and a guess at its sentence. GPT mostly words a finding as the fixed one does."""
        encode = self._gpt.tokenizer.encode
        cue = tuple(encode(item.cue))
        is_routine = item.section == "findings" or item.cue[-1:] == [NO_ACUTE]
        usual = self._guess(cue) if cue and is_routine else ()
        return (
            [*cue, *usual, self._speller.stop] if usual else [*cue, *encode(to_words(item.fixed))]
        )

    def _guess(self, tokens: tuple[int, ...]) -> Sequence[int]:
        """Only to the end of the sentence, as a cue comes next."""
        guess, stop = self._phrases.guess(tokens), self._speller.stop
        return guess[: guess.index(stop)] if stop in guess else guess


def _denied(sentence: str) -> frozenset[str]:
    return claims_of(sentence).denied


def _denials(ruled_out: Collection[str], earlier: Sequence[str]) -> list[_Item]:
    return [
        _Item("findings", [DENIAL_CUES[text]], rules.denial_rule(text, ruled_out, earlier), text)
        for text in rules.fixed_denials(ruled_out, earlier)
    ]
