"""SAT, then GPT (Selivanov et al., approach 2), each sentence held to the calls."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..language import rules
from ..language.claims import claims_of, reading_order
from ..language.conclusions import clauses, concluded_findings, joined, related_pairs, separated
from ..language.findings import SCORED
from ..language.kinds import USUAL_KINDS, kind_in
from ..language.labeller import Mention
from ..language.text import to_words
from ..language.vocabulary import ROUTINE, Vocabulary, head_of
from ..models.sat import HEAD_LENGTH, AttentionInputs, ShowAttendTell
from ..models.search import Speller, best_sentence
from .continuation import Continuer, first_allowed
from .continuation import Sentence as Sentence


@dataclass(frozen=True)
class DecodingCache:
    """What SAT has made of one film so far. A rewrite works out only what it changes."""

    inputs: AttentionInputs
    sentences: dict[tuple[Mention, str | None], Sentence] = field(default_factory=dict)
    attention: dict[str, Tensor] = field(default_factory=dict)


def finding_head(mention: Mention, kind: str | None) -> list[str]:
    return [*head_of([mention]), *([f"<{kind}>"] if kind else [])]


def sat_head(sentence: str) -> list[str]:
    """The head under which SAT writes, or reads back, a sentence."""
    claims = claims_of(sentence)
    if stated := [mention for mention in claims.affirmed if mention.finding in SCORED]:
        return finding_head(stated[0], kind_in(sentence, stated[0].finding))
    return [ROUTINE, *(f"<{name}>" for name in SCORED if name in claims.denied)]


def encode_heads(heads: Sequence[Sequence[str]], vocabulary: Vocabulary) -> Tensor:
    known = (vocabulary.encode(filter(vocabulary.__contains__, head)) for head in heads)
    return torch.tensor([(head + [0] * HEAD_LENGTH)[:HEAD_LENGTH] for head in known])


def encode_sentences(sentences: Sequence[str], vocabulary: Vocabulary) -> Tensor:
    rows = [torch.tensor(vocabulary.encode(to_words(sentence))) for sentence in sentences]
    return pad_sequence(rows, batch_first=True)


def _with_related_joined(
    sentences: Sequence[Sentence], stated: Sequence[Mention]
) -> list[Sentence]:
    """A pair takes the place of its more pressing finding."""
    places = {m: at for at, one in enumerate(sentences) for m in claims_of(one.text).affirmed}
    kept = dict(enumerate(sentences))
    for pair in related_pairs([mention for mention in stated if mention in places]):
        first, second = (places[mention] for mention in pair)
        if text := joined(kept[first].text, kept[second].text):
            sources = {kept[first].source, kept[second].source}
            source = "fixed" if "fixed" in sources else kept[first].source
            kept[min(first, second)] = replace(kept[first], text=text, source=source)
            del kept[max(first, second)]
    return list(kept.values())


class Writer:
    def __init__(self, sat: ShowAttendTell, vocabulary: Vocabulary, continuer: Continuer) -> None:
        self.sat, self.vocabulary, self.continuer = sat, vocabulary, continuer
        self._speller = Speller(vocabulary.spellings, vocabulary.tokens)
        # A SAT of an earlier format can't be told a kind.
        self._knows_kinds = f"<{USUAL_KINDS['spine']}>" in vocabulary

    def write(
        self,
        cache: DecodingCache,
        stated: Sequence[Mention],
        kinds: Mapping[str, str],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence] = (),
    ) -> list[Sentence]:
        """`proposed` sentences, as of another captioner, come first where the rules allow them."""
        proposed = [replace(one, text=text) for one in proposed for text in separated(one.text)]
        summary = [self._statement(cache, m, kinds.get(m.finding), proposed) for m in stated]
        routine = self._routine(cache, summary, ruled_out, proposed)
        said = [one.text for one in summary + routine]
        named = {m.finding: kind_in(text, m.finding) for m, text in zip(stated, said, strict=False)}
        rest = self.continuer.write(stated, said, concluded_findings(named), ruled_out, proposed)

        routine += [one for one in rest if one.section == "findings"]
        routine.sort(key=lambda sentence: reading_order(sentence.text))
        findings = _with_related_joined(summary, stated) + routine
        return [
            *(findings or [Sentence(rules.NO_DEFINITE_FINDING, "findings", "fixed")]),
            *_with_related_joined([one for one in rest if one.section == "impression"], stated),
        ]

    def attention(self, cache: DecodingCache, sentences: Sequence[Sentence]) -> list[Tensor]:
        """(words, places) for each, up to 1. For SAT's own, just what it used to write them."""
        parts = [clauses(one.text) for one in sentences]
        if new := [text for texts in parts for text in texts if text not in cache.attention]:
            heads = encode_heads(list(map(sat_head, new)), self.vocabulary)
            # The last token is the full stop, which is shown no map.
            words = encode_sentences(new, self.vocabulary)[:, :-1]
            maps = self.sat(cache.inputs, heads, words)[1]
            for text, own in zip(new, maps / maps.amax(dim=2, keepdim=True), strict=True):
                cache.attention[text] = own[: len(to_words(text)) - 1]

        def whole(sentence: Sentence, first: Tensor, second: Tensor | None = None) -> Tensor:
            """The words between two findings look where the second's first word does."""
            if second is None:
                return first
            between = len(to_words(sentence.text)) - 1 - len(first) - len(second)
            return torch.cat([first, second[:1].expand(between, -1), second])

        return [
            whole(sentence, *(cache.attention[text] for text in texts))
            for sentence, texts in zip(sentences, parts, strict=True)
        ]

    def _by_sat(self, cache: DecodingCache, head: list[str], rule: rules.Rule) -> Sentence | None:
        choices_after = self.sat.start(cache.inputs, encode_heads([head], self.vocabulary))
        text = best_sentence(choices_after, self._speller, rule)
        return Sentence(text, "findings", "sat") if text else None

    def _statement(
        self, cache: DecodingCache, mention: Mention, kind: str | None, proposed: Sequence[Sentence]
    ) -> Sentence:
        kind = kind or USUAL_KINDS.get(mention.finding)
        if (mention, kind) not in cache.sentences:
            plain = rules.finding_rule(mention)
            rule = rules.kind_rule(mention, kind) if self._knows_kinds else plain
            cache.sentences[mention, kind] = (
                first_allowed(proposed, "findings", plain)
                or self._by_sat(cache, finding_head(mention, kind), rule)
                or Sentence(rules.fixed_sentence(mention, kind), "findings", "fixed")
            )
        return cache.sentences[mention, kind]

    def _routine(
        self,
        cache: DecodingCache,
        summary: Sequence[Sentence],
        ruled_out: Collection[str],
        proposed: Sequence[Sentence],
    ) -> list[Sentence]:
        """Those that were proposed and hold. A report that has nothing else, SAT opens."""
        kept = list[Sentence]()
        while one := first_allowed(
            proposed, "findings", rules.routine_rule(ruled_out, [s.text for s in kept])
        ):
            kept.append(one)
        if summary or kept or not (denials := rules.fixed_denials(ruled_out, [])):
            return kept
        rule = rules.denial_rule(denials[0], ruled_out, [])
        opening = self._by_sat(cache, sat_head(denials[0]), rule)
        return [opening] if opening else []
