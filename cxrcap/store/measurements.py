"""What a reader has measured on a study's films. It is saved and signed with the report's text."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..errors import CxrcapError
from ..imaging.measurements import CardiothoracicRatio, Line
from ..language.checks import Check
from ..language.typed import typed_sentences
from .draft_format import DraftContent

MAX_MEASUREMENTS = 50
# A ratio has two decimals, millimetres one and pixels none. The page rounds before it shows them.
_DECIMALS = {"": 2, "mm": 1, "px": 0}
_STATED_RATIO = re.compile(
    r"\b(?:cardio-?thoracic (?:ratio|index)|ctr)\b(?: (?:is|of|measures|about|approximately))*"
    r"[ :=]*(?P<value>[01]?\.\d+|\d\d(?:\.\d)?(?= ?%))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Measurement:
    kind: Literal["ctr", "length"]
    film: str  # its digest
    lines: list[Line]  # in fractions of the film as given: one, or the heart's and the chest's
    value: float
    unit: Literal["", "mm", "px"] = ""
    magnified: bool = False  # a ratio on an AP film
    source: Literal["model", "reader"] = "reader"  # who last placed the lines

    @property
    def wording(self) -> str:
        if self.kind == "length":
            return f"{self.value:g} {self.unit}"
        return CardiothoracicRatio(self.value, self.lines[0], self.lines[1], self.magnified).wording


def ratio_among(measurements: Sequence[Measurement]) -> Measurement | None:
    return next((one for one in measurements if one.kind == "ctr"), None)


def model_ratio(draft: DraftContent, film: str) -> Measurement | None:
    if not (ctr := draft.anatomy and draft.anatomy.ctr):
        return None
    lines = [ctr.heart, ctr.chest]
    return Measurement("ctr", film, lines, round(ctr.value, 2), "", ctr.magnified, "model")


def verified(
    measurements: Sequence[Measurement],
    displays: dict[str, dict[str, Any]],
    by_model: Measurement | None,
) -> list[Measurement]:
    """With the values that their lines give. `displays` describes the study's films, by digest."""
    if len(measurements) > MAX_MEASUREMENTS or sum(x.kind == "ctr" for x in measurements) > 1:
        raise CxrcapError(f"A study holds up to {MAX_MEASUREMENTS} measurements, with one ratio.")
    if any(one.film not in displays for one in measurements):
        raise CxrcapError("A measurement is on a film that is not of this study.")
    return [
        one if one == by_model else _from_lines(one, displays[one.film]) for one in measurements
    ]


def _from_lines(one: Measurement, display: dict[str, Any]) -> Measurement:
    spacing = display.get("spacing_mm")
    down, across = spacing or (display.get("pixel_aspect", 1.0), 1.0)
    width, height = display["columns"] * across, display["rows"] * down
    lengths = [math.hypot((b[0] - a[0]) * width, (b[1] - a[1]) * height) for a, b in one.lines]
    is_ratio = one.kind == "ctr"
    if len(lengths) != 1 + is_ratio or not all(0 < length < 1e6 for length in lengths):
        raise CxrcapError("A length needs one line and a ratio two, each with two different ends.")
    unit: Literal["", "mm", "px"] = "" if is_ratio else "mm" if spacing else "px"
    exact = lengths[0] / lengths[1] if is_ratio else lengths[0]
    value = round(exact, _DECIMALS[unit])
    # On a tie, the page may have rounded the other way, and what it showed must be what is kept.
    shown = round(one.value, _DECIMALS[unit])
    if abs(shown - exact) < 0.51 * 10 ** -_DECIMALS[unit]:
        value = shown
    is_ap = display.get("view") == "AP" or one.magnified  # the model may see what no tag says
    return replace(one, value=value, unit=unit, magnified=is_ratio and is_ap, source="reader")


def ratio_checks(text: str, measurements: Sequence[Measurement]) -> Iterator[Check]:
    """The exports give both the text and the measurement, so they must not differ unnoticed."""
    if not (ratio := ratio_among(measurements)):
        return
    for sentence in typed_sentences(text):
        if match := _STATED_RATIO.search(sentence.text):
            stated = float(match["value"])
            if abs((stated / 100 if stated > 2 else stated) - ratio.value) > 0.0051:
                message = "The report's cardiothoracic ratio is not the measured one, {:.2f}."
                yield Check("warning", message.format(ratio.value), (sentence.text,))
