"""What to put before a reader who is about to sign."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from .claims import COMPARISON, claims_of, denied_findings
from .findings import CRITICAL_FINDINGS, label_of
from .labeller import Mention, details_in
from .text import split_sentences

SECTIONS = ("indication", "technique", "comparison", "findings", "impression")
REQUIRED_SECTIONS = ("findings", "impression")

_NO_COMPARISON = re.compile(r"\W*(?:(?:none|no|not|nil|n/a)\b.*)?", re.IGNORECASE | re.DOTALL)
_NOT_A_COMPARISON = re.compile(r"\b(?:no|without) (?:\w+ )?(?:prior|previous|compar)\w*.*")


@dataclass(frozen=True)
class Check:
    # A block stops the signature. A warning needs its own confirmation. Signing confirms a note.
    level: Literal["block", "warning", "note"]
    message: str


def check_report(
    sections: Mapping[str, str],
    called_present: Collection[Mention],
    unchecked: Collection[str],
    has_prior: bool,
) -> list[Check]:
    empty = [name for name in SECTIONS if not sections[name].strip()]
    checks = [
        Check("block", f"{name.title()} is empty.") for name in empty if name in REQUIRED_SECTIONS
    ]
    body = f"{sections['findings']}\n{sections['impression']}"
    warnings = [
        *_contradictions(body),
        *_disagreements(_affirmed(sections["findings"]), _affirmed(sections["impression"])),
        *_departures(_affirmed(body), called_present),
    ]
    if not has_prior and _compares(sections["comparison"], body):
        warnings.append("The report makes a comparison, but this patient has no prior study here.")
    checks += [Check("warning", message) for message in warnings]
    if denials := sorted(denied_findings(body) & set(unchecked)):
        names = ", ".join(label_of(name) for name in denials)
        checks.append(Check("note", f"Denied, but not checked by the model: {names}."))
    if optional := [name.title() for name in empty if name not in REQUIRED_SECTIONS]:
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


def _contradictions(body: str) -> Iterator[str]:
    affirmed, seen = _affirmed(body), set[str]()
    for sentence in split_sentences(body):
        if "other" in sentence.split():
            continue
        side = _sides(details_in(sentence).get("side"))
        for name in sorted(claims_of(sentence).denied & affirmed.keys() - seen):
            # "Left effusion. No right effusion." is no contradiction.
            if not (side and affirmed[name] and not side & affirmed[name]):
                seen.add(name)
                yield f'The report states {label_of(name)}, but also says "{sentence}".'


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


def _departures(affirmed: dict[str, set[str]], called: Collection[Mention]) -> Iterator[str]:
    for mention in called:
        label, sides = label_of(mention.finding).capitalize(), affirmed.get(mention.finding)
        if sides is None:
            yield f"{label} is called present, but the report omits it."
        elif sides and mention.side and not sides & _sides(mention.side):
            yield f"Left or right? {label} is called {mention.side}, but reported {min(sides)}."


def _compares(comparison: str, body: str) -> bool:
    sentences = (_NOT_A_COMPARISON.sub("", sentence) for sentence in split_sentences(body))
    return not _NO_COMPARISON.fullmatch(comparison) or any(map(COMPARISON.search, sentences))
