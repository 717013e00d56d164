"""What the engine returns. Nothing here needs torch."""

import math
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .imaging.crop import WHOLE_IMAGE, Frame, resample
from .imaging.measurements import Anatomy, CardiothoracicRatio
from .imaging.radiograph import Pixels
from .language.concepts import ConceptKey, Detail
from .language.findings import Call, label_of
from .language.open_items import NOT_ASSESSED
from .language.vocabulary import Section, Source

HeatMap = NDArray[np.float32]  # a coarse grid in 0..1 that spans the whole original image

_MOST_CELLS = 48  # a side of a heat map
NOTICE = "Research software, not a medical device. A radiologist must check every draft."


class CamMethod(str, Enum):
    """How the findings' heat maps are computed."""

    GRAD_CAM = "grad-cam"
    GRAD_CAM_PLUS_PLUS = "grad-cam++"
    HIRES_CAM = "hirescam"


class FilmWarning(str, Enum):
    """Something that the reader should know about how a film was read."""

    INVERTED = "inverted"
    ROTATED = "rotated"
    MIRRORED = "mirrored"
    CHILD = "child"

    @property
    def wording(self) -> str:
        return _WORDING[self]


_WORDING = {
    FilmWarning.INVERTED: "The film looks inverted (bones dark). "
    "The model read it with black and white swapped.",
    FilmWarning.ROTATED: "The film looks rotated. "
    "The model read it turned upright; check left and right.",
    FilmWarning.MIRRORED: "The film looks mirrored, or the patient's organs are reversed. "
    "The model read it as it is and gives no sides; check the side marker.",
    FilmWarning.CHILD: "This looks like a child's film. "
    "The model learned almost wholly from adults.",
}


def enlarge(heat_map: HeatMap, width: int = 112, height: int = 112) -> HeatMap:
    """Peaks, figures and overlays all interpolate here, so they agree on where a map is hottest."""
    smooth = cv2.resize(heat_map, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(smooth, dtype=np.float32)


def overlaid(
    film: Pixels, heat_map: HeatMap | None, width: int, height: int
) -> NDArray[np.float32]:
    """The film in RGB, 0 to 1, with the map over it."""
    from matplotlib import colormaps  # slow to load, and few callers draw

    grey = cv2.resize(film, (width, height), interpolation=cv2.INTER_AREA)[..., None].clip(0, 1)
    flat = np.zeros((height, width), np.float32)
    heat = flat if heat_map is None else enlarge(heat_map, width, height).clip(0, 1)
    opacity = 0.6 * heat[..., None]
    return np.asarray(
        grey * (1 - opacity) + colormaps["viridis"](heat)[..., :3] * opacity, np.float32
    )


def peak_of(heat_map: HeatMap) -> list[float]:
    """The hottest point, as fractions (x, y) of the image; the centre if the map is flat."""
    if np.ptp(heat_map) == 0:
        return [0.5, 0.5]
    smooth = enlarge(heat_map)
    row, column = np.unravel_index(smooth.argmax(), smooth.shape)
    return [round(float(index + 0.5) / len(smooth), 3) for index in (column, row)]


@dataclass(frozen=True, eq=False)
class Concept:
    key: ConceptKey
    probability: float
    call: Call
    heat_map: HeatMap = field(repr=False)
    details: dict[str, str] = field(default_factory=dict)  # by kind: severity, side, zone

    @property
    def name(self) -> str:
        return str(self.key)


@dataclass(frozen=True, eq=False)
class Word:
    text: str
    punctuation: str  # what follows the word, before the space
    section: Section
    source: Source  # attention is SAT's; for the other sources it is computed afterwards
    attention: HeatMap = field(repr=False)


@dataclass(frozen=True, eq=False)
class Reading:
    """What the encoder made of a film: all that a rewrite needs."""

    features: NDArray[np.float16] = field(repr=False)
    quarter_turns: int  # anticlockwise, from upright to the film as it was given
    warnings: list[FilmWarning]
    frame: Frame = WHOLE_IMAGE  # the upright square that the encoder saw, on the image as given
    anatomy: Anatomy | None = None  # None where the lungs were not found

    def as_given(self, upright: HeatMap) -> HeatMap:
        """A map of what the encoder saw, laid over the whole image as it was given."""
        if self.frame == WHOLE_IMAGE:
            return upright.copy()
        # Finer when the chest is a small part of the image, so that a peak keeps its place.
        extent = min(math.hypot(*self.frame[2:4]), math.hypot(*self.frame[4:]), 1)
        cells = min(round(len(upright) / extent), _MOST_CELLS)
        placed = resample(upright, self.frame.inverse(), cells)
        return np.asarray(placed / max(placed.max(), 1e-7), np.float32)


@dataclass(frozen=True, eq=False)
class Draft:
    words: list[Word]
    concepts: list[Concept]
    abnormal: float
    unchecked: list[str]  # unlikely, but not ruled out, so the text says nothing of them
    model_version: str
    reading: Reading
    embedding: NDArray[np.float32] = field(repr=False)  # near for films that look alike

    @property
    def findings(self) -> str:
        return self._text("findings")

    @property
    def impression(self) -> str:
        return self._text("impression")

    @property
    def warnings(self) -> list[str]:
        return [warning.wording for warning in self.reading.warnings]

    @property
    def ctr(self) -> CardiothoracicRatio | None:
        return self.reading.anatomy.ctr if self.reading.anatomy else None

    @property
    def finding_concepts(self) -> list[Concept]:
        """The concepts without the details, which share their finding's map."""
        return [concept for concept in self.concepts if not isinstance(concept.key, Detail)]

    def _text(self, section: Section) -> str:
        return " ".join(w.text + w.punctuation for w in self.words if w.section == section)

    def as_lines(self) -> list[str]:
        """The draft for a person to read, with what they should know about it."""
        uncertain = [c.name for c in self.finding_concepts if c.call == "uncertain"]
        lists = {"Suggested": uncertain, "Not ruled out": self.unchecked}
        return [
            *(f"Warning: {warning}" for warning in self.warnings),
            f"Findings: {self.findings}",
            f"Impression: {self.impression}",
            *([self.ctr.wording] if self.ctr else []),
            *(
                f"{title}: {', '.join(map(label_of, names))}"
                for title, names in lists.items()
                if names
            ),
            f"Not assessed: {', '.join(NOT_ASSESSED.values())}",
        ]

    def to_json(self, explain: bool = False) -> dict[str, Any]:
        concepts: list[dict[str, Any]] = [
            {"name": concept.name, "probability": concept.probability, "call": concept.call}
            | concept.details
            | ({"peak": peak_of(concept.heat_map)} if explain else {})
            for concept in self.concepts
        ]
        record = {
            "warnings": self.warnings,
            "ctr": self.ctr.value if self.ctr else None,
            "ctr_magnified": bool(self.ctr and self.ctr.magnified),
            "findings": self.findings,
            "impression": self.impression,
            "abnormal": self.abnormal,
            "unchecked": self.unchecked,
            "not_assessed": list(NOT_ASSESSED),
            "concepts": concepts,
            "model": self.model_version,
        }
        if explain:
            record["words"] = [
                {"text": word.text, "source": word.source, "peak": peak_of(word.attention)}
                for word in self.words
            ]
        return record
