"""What to put before a reader who is about to sign."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .claims import COMPARISON, claims_in, claims_of
from .editing import DRAFTED, body_of
from .findings import ACUTE_FINDINGS, CRITICAL_FINDINGS, label_of
from .labeller import Mention, details_in
from .open_items import EXPECTED, NORMAL_SENTENCES, NOT_ASSESSED, closed_items, item_label
from .text import split_sentences
from .typed import typed_sentences

SECTIONS = ("indication", "technique", "comparison", "findings", "impression")
MAX_SECTION_LENGTH = 20_000

_NO_COMPARISON = re.compile(r"\W*(?:(?:none|no|not|nil|n/a)\b.*)?", re.IGNORECASE | re.DOTALL)
_NOT_A_COMPARISON = re.compile(r"\b(?:no|without) (?:\w+ )?(?:prior|previous|compar)\w*.*")


@dataclass(frozen=True)
class Check:
    # A block stops the signature. A warning needs its own confirmation, as does what is still
    # open. Signing confirms a note.
    level: Literal["block", "warning", "open", "note"]
    message: str
    sentences: tuple[str, ...] = ()  # those of the report that it is about, as they were typed


@dataclass(frozen=True)
class DraftCalls:
    """What a report is held to: the draft that stands beside it."""

    present: Sequence[Mention] = ()  # by the model
    changes: Sequence[Mention] = ()  # by the reader
    suggested: Sequence[str] = ()
    unchecked: Sequence[str] = ()
    text: str = ""  # empty where there is no draft

    def still_open(
        self, sections: Mapping[str, str], macros: Mapping[str, str] = NORMAL_SENTENCES
    ) -> tuple[list[str], list[str]]:
        """The suggestions, and the open items, on which the report is silent."""
        closed = closed_items(body_of(sections), macros)
        items = [*self.unchecked, *NOT_ASSESSED] if self.text else []
        return [x for x in self.suggested if x not in closed], [x for x in items if x not in closed]


def check_report(
    sections: Mapping[str, str],
    calls: DraftCalls,
    has_prior: bool,
    macros: Mapping[str, str] = NORMAL_SENTENCES,
) -> list[Check]:
    empty = [name for name in SECTIONS if not sections[name].strip()]
    checks = [Check("block", f"{name.title()} is empty.") for name in empty if name in DRAFTED]
    body = body_of(sections)
    checks += [*_contradictions(body), *_deviations_from_calls(body, calls)]
    warnings = [
        *_disagreements(_affirmed(sections["findings"]), _affirmed(sections["impression"])),
    ]
    if not has_prior and _compares(sections["comparison"], body):
        warnings.append("The report makes a comparison, but this patient has no prior study here.")
    if has_prior and sections["comparison"].strip() and _names_no_prior(sections["comparison"]):
        warnings.append("Comparison says that there is none, but this patient has a prior study.")
    checks += [Check("warning", message) for message in warnings]
    checks += [Check("open", text) for text in _omissions(*calls.still_open(sections, macros))]
    # Only a draft of an earlier release denies what it did not rule out.
    if denials := claims_in(body).denied & claims_in(calls.text).denied & set(calls.unchecked):
        names = ", ".join(map(label_of, sorted(denials)))
        checks.append(Check("note", f"Denied, but not checked by the model: {names}."))
    if optional := [name.title() for name in empty if name not in DRAFTED]:
        checks.append(Check("note", f"Left empty: {', '.join(optional)}."))
    return checks


def critical_findings(text: str) -> list[str]:
    affirmed = _affirmed(text)
    return [label_of(name) for name in CRITICAL_FINDINGS if name in affirmed]


def _affirmed(text: str) -> dict[str, set[str]]:
    """Each finding that is stated or hedged, with all the sides given for it."""
    sides: dict[str, set[str]] = {}
    for sentence in split_sentences(text):
        for mention in claims_of(sentence).affirmed:
            sides.setdefault(mention.finding, set()).update(_sides(mention.side))
    return sides


def _sides(side: str | None) -> set[str]:
    return {"left", "right"} if side == "bilateral" else {side} if side else set()


def _side_name(sides: set[str]) -> str:
    return "bilateral" if len(sides) == 2 else min(sides)


def _contradictions(body: str) -> Iterator[Check]:
    affirmed, seen = _affirmed(body), set[str]()
    for sentence in split_sentences(body):
        if "other" in sentence.split():
            continue
        side = _sides(details_in(sentence).get("side"))
        for name in sorted(claims_of(sentence).denied & affirmed.keys() - seen):
            # "Left effusion. No right effusion." is no contradiction.
            if not (side and affirmed[name] and not side & affirmed[name]):
                seen.add(name)
                message = f'The report states {label_of(name)}, but also says "{sentence}".'
                typed = (one.text for one in typed_sentences(body) if name in one.claims.denied)
                yield Check("warning", message, tuple(typed))


def _disagreements(findings: dict[str, set[str]], impression: dict[str, set[str]]) -> Iterator[str]:
    # An Impression may read a described opacity as one of these.
    readings = (
        {"atelectasis", "scarring", "edema", "nodule_or_mass"} if "opacity" in findings else ()
    )
    for name, sides in impression.items():
        if name not in findings and name not in readings:
            yield f"The Impression states {label_of(name)}, but Findings does not."
        elif sides and findings.get(name) and not sides <= findings[name]:
            yield (
                f"Left or right? {label_of(name).capitalize()} is {_side_name(findings[name])} "
                f"in Findings and {_side_name(sides)} in the Impression."
            )
    for name in CRITICAL_FINDINGS:
        if name in findings and name not in impression:
            yield f"Findings states {label_of(name)}, but the Impression does not."


def _deviations_from_calls(body: str, calls: DraftCalls) -> Iterator[Check]:
    """Where the report does not follow the calls. The reader's own must be followed exactly."""
    affirmed, sentences = _affirmed(body), typed_sentences(body)
    for call in (*calls.present, *calls.changes):
        label, sides = label_of(call.finding).capitalize(), affirmed.get(call.finding)
        stating = tuple(one.text for one in sentences if call.finding in one.claims.findings)
        denying = tuple(one.text for one in sentences if call.finding in one.claims.denied)
        called = _sides(call.side)
        if call.call == "absent":
            if sides is not None:
                yield Check("warning", f"{label} is rejected, but the report states it.", stating)
        elif sides is None:
            fault = "denies" if denying else "omits"
            message = f"{label} is called {call.call}, but the report {fault} it."
            yield Check("warning", message, denying)
        elif called and (
            sides != called if call in calls.changes else sides and not sides & called
        ):
            reported = f"reported {_side_name(sides)}" if sides else "the report gives no side"
            message = f"Left or right? {label} is called {call.side}, but {reported}."
            yield Check("warning", message, stating)


def _omissions(suggestions: Sequence[str], items: Sequence[str]) -> Iterator[str]:
    for name in suggestions:
        if name in ACUTE_FINDINGS:
            yield f"The model suggests {label_of(name)}, and the report says nothing of it."
    others = [name for name in suggestions if name not in ACUTE_FINDINGS]
    if missing := [item_label(name) for name in (*others, *items) if name in EXPECTED]:
        yield f"The report says nothing of: {', '.join(missing)}."


def _names_no_prior(comparison: str) -> bool:
    return bool(_NO_COMPARISON.fullmatch(comparison))


def _compares(comparison: str, body: str) -> bool:
    sentences = (_NOT_A_COMPARISON.sub("", sentence) for sentence in split_sentences(body))
    return not _names_no_prior(comparison) or any(map(COMPARISON.search, sentences))
