"""Changes to a report that one key makes. What the reader typed is never deleted."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

from .claims import WHOLE_CHEST, claims_in, reading_order
from .conclusions import separated
from .labeller import Mention, label_report
from .open_items import NORMAL_SENTENCES, PARTS, closed_items, closing_sentences
from .rules import NO_DEFINITE_ACUTE_FINDING, NO_DEFINITE_FINDING
from .text import display_words
from .typed import TypedSentence, as_section, insert, remove, typed_sentences

Sections = Mapping[str, str]

DRAFTED: Final = ("findings", "impression")
_SIDE_WORD = re.compile(r"\b(?:left|right)\b", re.IGNORECASE)


def body_of(sections: Sections) -> str:
    return "\n\n".join(sections[name] for name in DRAFTED)


def close_items(
    sections: Sections, items: Collection[str], spared: Collection[str], macros: Sections
) -> dict[str, str]:
    """Adds the reader's normal sentences for these open items."""
    findings = sections["findings"]
    sentences = typed_sentences(findings)
    for text in closing_sentences(items, body_of(sections), spared, macros):
        insert(sentences, _in_reading_order(sentences, text), text, like=findings)
    if len(sentences) > 1:
        for one in [one for one in sentences if _says(one, NO_DEFINITE_FINDING)]:
            remove(sentences, one)
    return {**sections, "findings": as_section(sentences, findings)}


def conclude_normal(sections: Sections, macros: Sections) -> dict[str, str]:
    """Once the reader has closed everything acute, the Impression need no longer hedge."""
    normal, impression = macros["normal-impression"].strip(), sections["impression"]
    if claims_in(normal).denied & claims_in(body_of(sections)).findings:
        return dict(sections)
    sentences = [
        replace(one, text=normal) if _says(one, NO_DEFINITE_ACUTE_FINDING) else one
        for one in typed_sentences(impression)
    ]
    return {**sections, "impression": as_section(sentences, impression)}


def normal_template(sections: Sections, draft: Sections, macros: Sections) -> dict[str, str]:
    """The template takes the place of the draft's sentences and of the reader's normal ones."""
    result, stock = dict(sections), _normal_sentences(macros)
    for name, macro in zip(DRAFTED, ("normal", "normal-impression"), strict=True):
        sentences, unwanted = typed_sentences(sections[name]), stock | _texts(draft[name])
        for one in [one for one in sentences if one.text in unwanted]:
            remove(sentences, one)
        if any(one.marker for one in sentences):
            insert(sentences, 0, macros[macro].strip(), like=sections[name])
            result[name] = as_section(sentences, "")
        else:
            result[name] = f"{macros[macro].strip()} {as_section(sentences, '')}".strip()
    return result


def edited_words(
    draft: Sections, signed: Sections, macros: Sections
) -> tuple[list[str], list[str]]:
    """The words of both, less the sentences that closing the open items adds or takes away."""
    closing = _normal_sentences(macros)

    def words(sections: Sections, left_out: Collection[str]) -> list[str]:
        return [
            word
            for one in typed_sentences(body_of(sections))
            if one.text not in left_out
            and not (_says(one, NO_DEFINITE_FINDING) or _says(one, NO_DEFINITE_ACUTE_FINDING))
            for word in one.text.split()
        ]

    return words(draft, ()), words(signed, closing - _texts(body_of(draft)))


def follow_draft(
    sections: Sections, old: Sections, new: Sections, changed: Collection[str], macros: Sections
) -> dict[str, str]:
    """Carries a change of draft into the report, after the reader changed these findings."""
    stated = {m.finding: m for m in label_report(new["findings"]).values() if m.call != "absent"}
    wanted = {name: stated.get(name) for name in changed}
    stock, result, withdrawn = _normal_sentences(macros), dict(sections), list[str]()
    for name in DRAFTED:
        sentences = typed_sentences(sections[name])
        for one in [s for s in sentences if s.text in stock and s.text not in _texts(old[name])]:
            if _is_outdated(one, wanted, macros):
                remove(sentences, one)
                withdrawn += [one.text] if name == "findings" else []
        _follow(sentences, sections[name], old[name], new[name], wanted, name == "findings")
        untouched = sections[name].strip() == old[name]
        result[name] = new[name] if untouched else as_section(sentences, sections[name])
    # What a withdrawn sentence said of other things still stands.
    reopened = closed_items("\n".join(withdrawn), macros) - closed_items(result["findings"], macros)
    return close_items(result, reopened, (), macros) if withdrawn else result


def _follow(
    sentences: list[TypedSentence],
    section: str,
    old: str,
    new: str,
    wanted: Mapping[str, Mention | None],
    in_reading_order: bool,
) -> None:
    before, after, typed = _texts(old), _texts(new), claims_in(section)
    # What the reader took out of the old draft does not come back in other words.
    struck_denials = claims_in(old).denied - typed.denied
    struck_findings = claims_in(old).findings - typed.findings - wanted.keys()
    for one in [one for one in sentences if one.text in before - after]:
        remove(sentences, one)
    sentences[:] = [_with_side(one, wanted) for one in sentences]

    position = 0
    told = claims_in("\n".join(one.text for one in sentences)).findings | struck_findings
    for fresh in _parted(typed_sentences(new), told, {one.text for one in sentences}):
        texts = [one.text for one in sentences]
        if fresh.text in texts:
            position = texts.index(fresh.text) + 1
            continue
        claims, now = fresh.claims, claims_in("\n".join(texts))
        if claims.findings:
            is_news = not claims.findings & (now.findings | struck_findings)
        else:
            sums_up = not claims.denied or WHOLE_CHEST in claims.topics
            is_news = fresh.text not in before and not (
                claims.denied & (struck_denials | now.findings)
                or (claims.denied and claims.denied <= now.denied)
                or (sums_up and (now.findings or now.denied))
            )
        if is_news:
            if in_reading_order:
                position = max(position, _in_reading_order(sentences, fresh.text))
            insert(sentences, position, fresh.text, like=section)
            position += 1


def _parted(
    drafted: Sequence[TypedSentence], told: set[str], kept: Collection[str]
) -> Iterator[TypedSentence]:
    """A sentence on two findings comes apart where the reader has their own words for one."""
    for one in drafted:
        if one.text in kept or len(one.claims.findings) < 2 or not one.claims.findings & told:
            yield one
            continue
        for part in separated(one.text.lower().rstrip(".")):
            yield TypedSentence(" ".join(word + mark for _, word, mark in display_words(part)))


def _is_outdated(
    normal: TypedSentence, wanted: Mapping[str, Mention | None], macros: Sections
) -> bool:
    """Whether one of the reader's normal sentences no longer fits the changed findings."""
    added = {name for name, mention in wanted.items() if mention}
    dropped = wanted.keys() - added
    for name, part in PARTS.items():
        if part.otherwise and normal.text == macros[f"normal-{name}-otherwise"].strip():
            return bool(dropped & set(part.items))
    return bool(normal.claims.denied & added or normal.claims.findings & dropped)


def _with_side(sentence: TypedSentence, wanted: Mapping[str, Mention | None]) -> TypedSentence:
    """A sentence on one changed finding, with one word for its side, takes the new side."""
    said = sentence.claims.affirmed
    call = wanted.get(said[0].finding) if len(sentence.claims.findings) == 1 else None
    side = call.side if call and call.side in ("left", "right") else None
    if not side or said[0].side in (None, "bilateral") or sentence.claims.denied:
        return sentence
    if len(_SIDE_WORD.findall(sentence.text)) != 1 or "middle lobe" in sentence.text.lower():
        return sentence
    text = _SIDE_WORD.sub(lambda word: side.title() if word[0].istitle() else side, sentence.text)
    return replace(sentence, text=text)


def _in_reading_order(sentences: Sequence[TypedSentence], text: str) -> int:
    def order(sentence: str) -> tuple[int, bool]:
        return reading_order(sentence), "otherwise" in sentence

    earlier = [at for at, one in enumerate(sentences) if order(one.text) <= order(text)]
    return max(earlier, default=-1) + 1


def _normal_sentences(macros: Sections) -> set[str]:
    return {text for name in NORMAL_SENTENCES for text in _texts(macros[name])}


def _texts(section: str) -> set[str]:
    return {one.text for one in typed_sentences(section)}


def _says(sentence: TypedSentence, words: str) -> bool:
    return sentence.text.lower().rstrip(".") == words
