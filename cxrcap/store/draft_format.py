"""The stored form of a draft, and the one conversion between it and the engine's types.

A new field with a default needs no migration. Any other change to the form needs one.
"""

import base64
import math
from dataclasses import dataclass, field
from io import BytesIO
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from ..draft import Draft, FilmWarning, HeatMap, Reading, Section, Source
from ..imaging.crop import Frame
from ..imaging.measurements import Anatomy
from ..language.concepts import ConceptKey, Detail, parse_concept
from ..language.findings import SCORED, Call
from ..language.labeller import Mention
from ..language.open_items import NOT_ASSESSED
from .serialisation import adapter


def _parsed(name: ConceptKey) -> ConceptKey:
    return parse_concept(name) if isinstance(name, str) else name


ConceptName = Annotated[
    ConceptKey,
    PlainValidator(_parsed, json_schema_input_type=str),
    PlainSerializer(str, return_type=str),
]
# A code in Python and in the database, and its sentence in a JSON reply.
WordedWarning = Annotated[
    FilmWarning, PlainSerializer(lambda one: one.wording, return_type=str, when_used="json")
]
OmittedIfNone = Annotated[str | None, Field(exclude_if=lambda value: value is None)]


@dataclass(frozen=True)
class ConceptCall:
    name: ConceptName
    probability: float
    call: Call
    severity: OmittedIfNone = None
    side: OmittedIfNone = None
    zone: OmittedIfNone = None


@dataclass(frozen=True)
class StoredConcept(ConceptCall):
    map: OmittedIfNone = None  # packed; a detail shares its finding's


@dataclass(frozen=True)
class StoredWord:
    text: str
    punctuation: str
    section: Section
    source: Source
    attention: str  # packed


@dataclass(frozen=True, kw_only=True, repr=False)
class DraftContent:
    warnings: list[WordedWarning]
    findings: str
    impression: str
    abnormal: float
    unchecked: list[str]
    not_assessed: list[str] = field(default_factory=lambda: list(NOT_ASSESSED))
    concepts: list[StoredConcept]
    model: str  # the version that made the calls
    words: list[StoredWord]
    quarter_turns: int
    frame: Frame
    embedding: list[float]
    anatomy: Anatomy | None = None

    @property
    def sections(self) -> dict[str, str]:
        return {"findings": self.findings, "impression": self.impression}

    @property
    def mentions(self) -> dict[str, Mention]:
        """The call on each scored finding."""
        return {
            one.name: Mention(one.name, one.call, one.severity, one.side, one.zone)
            for one in self.concepts
            if isinstance(one.name, str) and one.name in SCORED
        }


def content_of(draft: Draft) -> DraftContent:
    return DraftContent(
        warnings=list(draft.reading.warnings),
        findings=draft.findings,
        impression=draft.impression,
        abnormal=draft.abnormal,
        unchecked=draft.unchecked,
        concepts=[
            StoredConcept(
                one.key,
                one.probability,
                one.call,
                **one.details,
                map=None if isinstance(one.key, Detail) else _packed(one.heat_map),
            )
            for one in draft.concepts
        ],
        model=draft.model_version,
        words=[
            StoredWord(one.text, one.punctuation, one.section, one.source, _packed(one.attention))
            for one in draft.words
        ],
        quarter_turns=draft.reading.quarter_turns,
        frame=draft.reading.frame,
        embedding=draft.embedding.tolist(),
        anatomy=draft.reading.anatomy,
    )


def features_of(reading: Reading) -> bytes:
    np.save(stream := BytesIO(), reading.features)
    return stream.getvalue()


def reading_of(content: DraftContent, features: bytes) -> Reading:
    """The reverse of `content_of` and `features_of`."""
    return Reading(
        features=np.load(BytesIO(features)),
        quarter_turns=content.quarter_turns,
        warnings=list(content.warnings),
        frame=content.frame,
        anatomy=content.anatomy,
    )


def as_column(content: DraftContent) -> dict[str, Any]:
    return dict(adapter(DraftContent).dump_python(content))


def _packed(heat_map: HeatMap) -> str:
    """A square grid of bytes, row by row, in base64."""
    return base64.b64encode(np.rint(heat_map * 255).astype(np.uint8).tobytes()).decode()


def unpacked(packed: str) -> HeatMap:
    cells = np.frombuffer(base64.b64decode(packed), np.uint8)
    return np.divide(cells.reshape(math.isqrt(len(cells)), -1), 255, dtype=np.float32)
