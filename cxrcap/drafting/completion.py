"""What a reader is likely to type next."""

import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, islice, takewhile
from operator import mul

import torch
from torch import Tensor

from ..language.checks import DraftCalls
from ..language.claims import claims_in
from ..language.offers import OfferRule
from ..language.prompts import report_prompt, typed_report
from ..language.vocabulary import END, IMPRESSION
from ..models.decoding import SpeculativeDecoder, shared_length
from ..models.gpt_runtime import GptRuntime
from ..models.lexicon import Branch, word_tree
from ..models.phrases import Phrases
from ..models.search import Tokens

_MARKS = frozenset(".,-/")
_MOST_WORDS = 14
_TRIES = 3
_RUNNER_UP = 0.05  # where the likeliest word may not be offered, another must be this near it
_LIKELY_ENOUGH = 0.3  # the chance that the rest of an offer is right, given its first word
_SURE = 0.8  # of what is attached to the first word, which is taken or left with it
_KEPT_DECODERS = 8  # about one a reader who is typing
_CONTEXT, _CONTEXT_STEP = 256, 64  # in tokens. A long text is cut in steps, to keep its cache
_SENTENCE_START = re.compile(r"(?i)[.!?]\s|\n|\b(?:findings?|impressions?|conclusions?):")
_NEGATION = re.compile(r"\b(?:no|not|without|negative|free|clear of)\b")


@dataclass(frozen=True)
class _Piece:
    """A word with the space before it, or a mark."""

    text: str
    tokens: Tokens
    chance: float


class Completer:
    def __init__(self, gpt: GptRuntime, phrases: Phrases, words: Collection[str]) -> None:
        """It offers only `words`, which are those of several reports, so never a name."""
        self._gpt, self._phrases, tokenizer = gpt, phrases, gpt.tokenizer
        self._tree, spellings = word_tree(words, tokenizer), tokenizer.spellings
        self._marks = {token: text for token, text in enumerate(spellings) if text in _MARKS}
        self._ends = tokenizer.encode([IMPRESSION, END])
        self._spaced = torch.tensor([text.startswith(" ") for text in spellings])
        self._after_word = torch.tensor([not text[:1].isalpha() for text in spellings])
        self._idle: list[SpeculativeDecoder] = []
        self._lock = threading.Lock()

    def complete(self, text: str, calls: DraftCalls | None) -> str:
        # Patterns that skip white space take the square of its length.
        text = re.sub(r"\s{3,}", lambda gap: "\n\n" if "\n" in gap[0] else "  ", text)
        begun = "".join(takewhile(str.isalpha, reversed(text)))[::-1]
        before, rule = text[: len(text) - len(begun)], OfferRule.of(text, calls)
        after_space = not before or before[-1].isspace()
        sentence = _SENTENCE_START.split(before)[-1].lower().lstrip()
        typed = (" " if after_space else "") + begun.lower()
        if not begun.isascii() or len(sentence) > _CONTEXT * 2:
            return ""

        head, body = map(
            self._gpt.tokenizer.encode, (report_prompt(rule.stated), typed_report(before))
        )
        excess = max(len(head) + len(body) - _CONTEXT, 0)
        tokens = (*head, *body[-(-excess // _CONTEXT_STEP) * _CONTEXT_STEP :])
        with self._decoder(tokens) as decoder:
            least = 0.0
            for first in islice(self._next_pieces(decoder, tokens, typed), _TRIES):
                if first.chance < (least := least or _RUNNER_UP * first.chance):
                    break
                if pieces := self._offer(decoder, tokens, first, sentence.rstrip(), rule, text):
                    return _cased(pieces, text, not sentence.strip(" -•*"))[len(typed) :]
        return ""

    @contextmanager
    def _decoder(self, tokens: Tokens) -> Iterator[SpeculativeDecoder]:
        """One that has read most of these tokens, if there is one.

        A decoder uses what it has read only as far as that equals the new text. So it saves
        time, and what it read for one caller never changes what it gives another.
        """

        def unshared(decoder: SpeculativeDecoder) -> int:
            return len(tokens) - shared_length(tokens, decoder.tokens)

        with self._lock:
            decoder = min(self._idle, key=unshared, default=None)
            if decoder and 2 * unshared(decoder) <= len(tokens) + 1:
                self._idle.remove(decoder)
            else:
                decoder = SpeculativeDecoder(self._gpt, self._phrases.guess)
        yield decoder
        with self._lock:
            self._idle = [*self._idle, decoder][-_KEPT_DECODERS:]

    def _offer(
        self,
        decoder: SpeculativeDecoder,
        tokens: Tokens,
        first: _Piece,
        sentence: str,
        rule: OfferRule,
        text: str,
    ) -> list[str]:
        """The way on from `first` that is likely to save the most keys."""
        pieces, piece, chance = list[_Piece](), first, 1.0
        offered = ""  # of this sentence
        whole = settled = 0  # the pieces up to a full stop, and those that leave no half denial
        is_begun, by_lines = bool(sentence) or text[-1:].isalpha(), "\n" in text
        while True:
            longer = offered + piece.text.lower()
            if not is_begun and not rule.may_volunteer(longer):
                return _best_length(pieces[:whole], 0.0)
            if not rule.allows(sentence, longer):
                return _best_length(pieces[:settled], 0.0)
            pieces.append(piece)
            # "No pleural" would lead to a denial, which may be one that can't be offered.
            is_negated = _NEGATION.search(sentence + longer)
            ends_a_word = piece is first and text[-1:].isalpha() and piece.text[-1].isalpha()
            denies_more = _denied(sentence + longer) > _denied(sentence + offered)
            if ends_a_word or denies_more or not is_negated:
                settled = len(pieces)
            tokens, offered = tokens + piece.tokens, longer
            if piece.text == ".":
                sentence, offered, is_begun = "", "", False
                whole = settled = len(pieces)
            if len(pieces) > _MOST_WORDS or (by_lines and piece.text == "."):
                return _best_length(pieces, 0.0)
            following = next(self._next_pieces(decoder, tokens, ""), None)
            chance *= following.chance if following else 0.0
            if not following or chance < _LIKELY_ENOUGH:
                scores = decoder.log_probabilities(tokens)
                space = 0.0 if scores is None else float(scores[self._spaced].exp().sum())
                return _best_length(pieces, space)
            piece = following

    def _next_pieces(
        self, decoder: SpeculativeDecoder, tokens: Tokens, typed: str
    ) -> Iterator[_Piece]:
        """The words or marks that begin as `typed`, the likeliest first."""
        # Best-first search. A branch's chance is at least that of any word on it.
        frontier: list[tuple[float, Tokens, Branch | str]] = [(1.0, (), self._tree)]
        while frontier:
            frontier.sort(key=lambda entry: entry[0])
            chance, own, branch = frontier.pop()
            if isinstance(branch, str):
                if not branch:  # the section ends
                    return
                yield _Piece(branch, own, chance)
            elif branch.word and not branch.branches:
                yield _Piece(branch.word, own, chance)
            elif (scores := decoder.log_probabilities(tokens + own)) is not None:
                grown = self._grown(branch, scores.exp(), typed)
                frontier += [(chance * share, own + more, to) for share, more, to in grown]

    def _grown(
        self, branch: Branch, chances: Tensor, typed: str
    ) -> Iterator[tuple[float, Tokens, Branch | str]]:
        tokens = branch.tokens_toward(typed)
        top = chances[tokens].topk(min(len(tokens), 2 * _TRIES))
        for chance, index in zip(top.values.tolist(), top.indices.tolist(), strict=True):
            yield chance, (tokens[index],), branch.branches[tokens[index]]
        if branch.word and branch.word.lower().startswith(typed):
            yield float(chances[self._after_word].sum()), (), branch.word
        if branch is self._tree and not typed:
            yield from ((float(chances[t]), (t,), mark) for t, mark in self._marks.items())
            yield float(chances[self._ends].sum()), (), ""


def _denied(sentence: str) -> frozenset[str]:
    return claims_in(sentence).denied


def _best_length(pieces: list[_Piece], space: float) -> list[str]:
    """One key takes a word, and one all of an offer. `space` is the chance that one follows."""
    texts = [piece.text for piece in pieces]
    chances = list(accumulate((piece.chance for piece in pieces[1:]), mul, initial=1.0))
    words = next((at for at in range(1, len(texts)) if texts[at][0] == " "), len(texts))
    if doubtful := [at for at in range(1, words) if chances[at] < _SURE]:
        return texts[: doubtful[0]]
    savings = [
        (chance * sum(text[0] == " " or text in ".," for text in texts[1:end]), texts[:end])
        for end, chance in zip(range(1, len(texts) + 1), chances, strict=False)
    ]
    if texts and space > _SURE:
        count = savings[-1][0] / chances[-1]
        savings.append((chances[-1] * space * (count + 1), [*texts, " "]))
    return max(savings, key=lambda pair: pair[0], default=(0, []))[1]


def _cased(pieces: list[str], text: str, opens_sentence: bool) -> str:
    offer = re.sub(r"(?<=\. )[a-z]", lambda letter: letter[0].upper(), "".join(pieces))
    if opens_sentence:
        offer = re.sub(r"^ [a-z]", lambda letter: letter[0].upper(), offer)
    return offer.upper() if text.isupper() and len(text) > 3 else offer
