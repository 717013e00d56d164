"""What signed reports teach: how the drafts fared, and which cases look alike."""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz.distance import Levenshtein
from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from ..language.editing import body_of, edited_words
from ..language.findings import SCORED
from ..language.labeller import affirmed_findings
from .database import Store, find_study
from .drafts import calls_of, describe_draft, original_row
from .records import WorklistRow
from .schema import Event, Outcome, Revision, StoredDraft, Study
from .worklist import describe

SIMILAR_CASES = 5
_EDIT_BINS = {"0": 0, "1-2": 1, "3-5": 3, "6-10": 6, "11-20": 11, "21-40": 21, "41+": 41}
_COUNTS = ("agreed", "missed", "false", "suggested", "taken")


@dataclass(frozen=True)
class FindingCounts:
    name: str
    agreed: int
    missed: int
    false: int
    suggested: int
    taken: int


@dataclass(frozen=True)
class ModelInsights:
    model: str
    signed: int
    unchanged: float
    corrections: int
    template_corrections: int
    suggested: int
    taken: int
    median_word_edits: float
    word_edits: list[tuple[str, int]]
    findings: list[FindingCounts]


def outcome_of(row: StoredDraft, signed: Mapping[str, str], macros: Mapping[str, str]) -> Outcome:
    draft = describe_draft(row)
    return Outcome(
        study_id=row.study_id,
        model_version=row.model_version,
        word_edits=Levenshtein.distance(*edited_words(draft.sections, signed, macros)),
        drafted=sorted(affirmed_findings(body_of(draft.sections))),
        suggested=sorted(calls_of(draft).suggested),
        signed=sorted(affirmed_findings(body_of(signed))),
        embedding=np.array(draft.embedding, "<f4").tobytes(),
    )


def agreed_findings(session: Session, study: Study) -> list[str]:
    """The scored findings that the model stated or suggested, and the signed report states."""
    outcome = session.scalar(select(Outcome).where(Outcome.study_id == study.id))
    agreed = {*outcome.drafted, *outcome.suggested} & set(outcome.signed) if outcome else set()
    return [name for name in SCORED if name in agreed]


@dataclass
class _Totals:
    """One model version's outcomes, added up."""

    last_id: int = 0
    studies: list[int] = field(default_factory=list)
    embeddings: bytearray = field(default_factory=bytearray)
    word_edits: list[int] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, outcomes: Sequence[Any]) -> None:
        ids, studies, _, word_edits, embeddings, *findings = zip(*outcomes, strict=True)
        self.last_id = ids[-1]
        self.studies += studies
        self.embeddings += b"".join(embeddings)
        self.word_edits += word_edits
        # Most reports have the same few findings, so each combination is parsed once.
        for lists, times in Counter(zip(*findings, strict=True)).items():
            drafted, suggested, signed = (set(json.loads(names)) for names in lists)
            sets = (
                drafted & signed,
                signed - drafted,
                drafted - signed,
                suggested,
                suggested & signed,
            )
            for kind, names in zip(_COUNTS, sets, strict=True):
                for name in names:
                    self.counts[name, kind] += times

    def total(self, *kinds: str) -> int:
        return sum(self.counts[name, kind] for name in SCORED for kind in kinds)


class _Cache:
    """Reading every outcome again for each request takes a second in a large store."""

    def __init__(self) -> None:
        self.lock, self.last_event = threading.Lock(), 0
        self.versions: dict[str, _Totals] = defaultdict(_Totals)

    def refresh(self, session: Session) -> None:
        erasures = select(Event.id).where(Event.id > self.last_event, Event.action == "erase")
        if self.versions and session.scalar(erasures.limit(1)):
            self.versions.clear()
        self.last_event = session.scalar(select(func.max(Event.id))) or 0
        last = max((totals.last_id for totals in self.versions.values()), default=0)
        columns = (Outcome.id, Outcome.study_id, Outcome.model_version, Outcome.word_edits)
        findings = (cast(x, Text) for x in (Outcome.drafted, Outcome.suggested, Outcome.signed))
        new = select(*columns, Outcome.embedding, *findings).where(Outcome.id > last)
        rows = session.connection().execute(new.order_by(Outcome.id))
        for model, outcomes in groupby(rows, attrgetter("model_version")):
            self.versions[model].add(list(outcomes))


_caches = WeakKeyDictionary[Store, _Cache]()


@contextmanager
def _totals(store: Store) -> Iterator[tuple[Session, Mapping[str, _Totals]]]:
    cache = _caches.setdefault(store, _Cache())
    # In this order, no caller sees the store as it was before the cache last did.
    with cache.lock, store.reading() as session:
        cache.refresh(session)
        yield session, cache.versions


def insights(store: Store) -> list[ModelInsights]:
    """One entry a model version, the most recently used first."""
    with _totals(store) as (_, versions):
        newest_first = sorted(versions, key=lambda model: -versions[model].last_id)
        return [_insights_of(model, versions[model]) for model in newest_first]


def _insights_of(model: str, totals: _Totals) -> ModelInsights:
    edits = np.array(totals.word_edits)
    counts, _ = np.histogram(edits, [*_EDIT_BINS.values(), np.inf])
    return ModelInsights(
        model=model,
        signed=len(edits),
        unchanged=float((edits == 0).mean()),
        corrections=totals.total("missed", "false"),
        template_corrections=totals.total("agreed", "missed"),
        suggested=totals.total("suggested"),
        taken=totals.total("taken"),
        median_word_edits=float(np.median(edits)),
        word_edits=list(zip(_EDIT_BINS, counts.tolist(), strict=True)),
        findings=[
            FindingCounts(name, **{kind: totals.counts[name, kind] for kind in _COUNTS})
            for name in SCORED
        ],
    )


def similar_cases(store: Store, uid: str) -> list[WorklistRow]:
    """Signed studies nearest in the encoder's space. Each model version has its own space."""
    with _totals(store) as (session, versions):
        study = find_study(session, uid)
        beside = select(Revision.draft_id).where(Revision.study_id == study.id)
        beside = beside.where(Revision.draft_id.is_not(None)).order_by(Revision.number.desc())
        draft = original_row(session, study, session.scalar(beside.limit(1)))
        if draft is None or draft.model_version not in versions:
            return []
        nearest = _nearest(versions[draft.model_version], describe_draft(draft).embedding)
        others = [other for other in nearest if other != study.id][:SIMILAR_CASES]
        return [describe(session.get_one(Study, other)) for other in others]


def _nearest(totals: _Totals, embedding: Sequence[float]) -> list[int]:
    """One more than are shown, as the study itself may be among them."""
    others = np.frombuffer(bytes(totals.embeddings), "<f4").reshape(-1, len(embedding))
    gaps = others - np.array(embedding, np.float32)
    order = np.einsum("ij,ij->i", gaps, gaps).argsort(kind="stable")
    return [totals.studies[row] for row in order[: SIMILAR_CASES + 1]]
