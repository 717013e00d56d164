"""`train evaluate-writing`: the writing aids, the variety of drafts, and where words look."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cxrcap import Engine
from cxrcap.draft import Draft, peak_of
from cxrcap.imaging.measurements import Anatomy, Point
from cxrcap.language.abnormal import Weight, weight_of
from cxrcap.language.findings import ABNORMAL, ACUTE_FINDINGS, SCORED
from cxrcap.language.labeller import Mention, affirmed_findings
from cxrcap.language.open_items import NORMAL_SENTENCES
from cxrcap.language.summary import statements
from cxrcap.language.text import split_sentences
from cxrcap.support.progress import progress

from ..data.corpus import spread
from ..data.films import nih_films_in
from ..data.studies import DataError, Study, read_studies
from ..metrics.overlap import overlap_table
from ..metrics.scores import as_labels, clinical_scores, share
from .drafting import draft_each, draft_texts
from .keys import keys_to_type, share_saved

PARTS = ("keys", "impression", "drafts")
_PLEURAL_BAND, _SPINE_BAND = 0.06, 0.08  # either way, in widths of the chest
_DRAFTED_FILMS, _ATTENTION_FILMS = 500, 100
_WORDS = {
    "heart": r"heart|cardiac",
    "lung": r"lungs",
    "pleura": r"pleural|effusions?|pneumothorax",
    "spine": r"spine|scoliosis",
}


def _keys(engine: Engine, studies: Sequence[Study], drafts: Sequence[Draft | None]) -> Any:
    times = []

    def offers(draft: Draft | None) -> Callable[[str], str]:
        def complete(text: str) -> str:
            start = time.perf_counter()
            offer = engine.complete(text, draft)
            times.append(1000 * (time.perf_counter() - start))
            return offer

        return complete

    texts = [study.findings for study in studies]
    pairs = progress(zip(texts, drafts, strict=True), "Typing", len(texts), "reports")
    keys = [keys_to_type(text, offers(draft)) for text, draft in pairs]
    return {
        "reports": len(texts),
        "share saved": share_saved(list(map(len, texts)), keys, texts),
        "median ms an offer": float(np.median(times)),
        "95th percentile": float(np.percentile(times, 95)),
    }


def _typing(engine: Engine, studies: Sequence[Study], with_drafts: bool) -> dict[str, Any]:
    abnormal = [study for study in studies if ABNORMAL in (study.concepts or ())]
    if with_drafts:
        abnormal = [study for study in abnormal if study.frontal]
    if not abnormal:
        return {}
    films = [study.frontal for study in abnormal if study.frontal]
    drafts = draft_texts(engine, films) if with_drafts else [None] * len(abnormal)
    name = f"abnormal Findings, {'beside their drafts' if with_drafts else 'without a draft'}"
    return {"keys": {name: _keys(engine, abnormal, drafts)}}


def _impressions(engine: Engine, studies: Sequence[Study]) -> dict[str, Any]:
    studies = [study for study in studies if study.impression]
    findings, real = [s.findings for s in studies], [s.impression for s in studies]
    constant = NORMAL_SENTENCES["normal-impression"]

    def copied(text: str) -> str:
        sentences = (sentence for group in statements(text) for sentence in group)
        return " ".join(s for s in sentences if weight_of(s) > Weight.NORMAL) or constant

    writers = {
        "cxrcap": list(map(engine.impression, progress(findings, "Concluding", unit="reports"))),
        "the abnormal sentences, copied": list(map(copied, findings)),
        "a constant": [constant] * len(studies),
    }
    overlap, truth = overlap_table(real, writers), as_labels(list(map(affirmed_findings, real)))
    stated = {name: as_labels(list(map(affirmed_findings, some))) for name, some in writers.items()}
    acute = np.isin(list(SCORED), ACUTE_FINDINGS)
    given = as_labels(list(map(affirmed_findings, findings))) & acute
    return {
        "Impression from Findings": {
            name: {
                "ROUGE-L": overlap[name]["ROUGE-L"],
                "micro F1": clinical_scores(truth, stated[name])["micro F1"],
                "acute findings added": int((stated[name] & acute & ~given).sum()),
                "acute findings dropped": int((given & ~stated[name]).sum()),
            }
            for name in writers
        }
    }


def _organs_at(point: Sequence[float], anatomy: Anatomy) -> dict[str, bool]:
    def depth(outline: Any) -> float:
        return cv2.pointPolygonTest(np.array(outline, np.float32), (point[0], point[1]), True)

    def apex(outline: Sequence[Point]) -> float:
        return min(outline, key=lambda at: at[1])[0]

    lungs = (anatomy.right_lung, anatomy.left_lung)
    hull = cv2.convexHull(np.vstack(lungs).astype(np.float32))
    width, midline = float(np.ptp(hull[..., 0])), sum(map(apex, lungs)) / 2
    return {
        "heart": bool(anatomy.heart) and depth(anatomy.heart) >= 0,
        "lung": max(map(depth, lungs)) >= 0,
        "pleura": abs(depth(hull)) < _PLEURAL_BAND * width
        and max(map(depth, lungs)) > -_PLEURAL_BAND * width,
        "spine": abs(point[0] - midline) < _SPINE_BAND * width,
    }


def _attention(engine: Engine, drafts: Sequence[Draft]) -> dict[str, Any]:
    """Each film is written up as normal but for its spine. The outlines are the model's own."""
    calls = [Mention(name, "present" if name == "spine" else "absent") for name in SCORED]
    hits: dict[str, list[dict[str, bool]]] = {name: [] for name in _WORDS}
    for reading in (draft.reading for draft in spread(drafts, _ATTENTION_FILMS)):
        for word in engine.write(reading, calls).words if reading.anatomy else ():
            for name, pattern in _WORDS.items():
                if reading.anatomy and re.fullmatch(pattern, word.text.lower()):
                    hits[name].append(_organs_at(peak_of(word.attention), reading.anatomy))
    table = {
        f"{name} words": {f"on {organ}": share([at[organ] for at in some]) for organ in _WORDS}
        for name, some in hits.items()
    }
    return {"attention peaks": table} if any(hits.values()) else {}


def _mixed_films(studies: Sequence[Study], nih: Path | None, split: str) -> list[Path]:
    """With ChestX-ray14's table, half are from there: its patients are sicker."""
    own = [study.frontal for study in studies if study.frontal]
    sharp = (
        [film.path for film in nih_films_in(nih, split) if not film.low_resolution] if nih else []
    )
    others = spread(sharp, min(len(own), _DRAFTED_FILMS // 2))
    return spread(own, _DRAFTED_FILMS - len(others)) + others


def _drafts(engine: Engine, films: Sequence[Path]) -> dict[str, Any]:
    drafts = list(filter(None, draft_each(engine, films)))
    sentences = {text for d in drafts for text in split_sentences(f"{d.findings} {d.impression}")}
    sources = [word.source for draft in drafts for word in draft.words]
    return {
        "drafts": len(drafts),
        "distinct sentences": len(sentences),
        "words by": {name: sources.count(name) / len(sources) for name in sorted(set(sources))},
        **_attention(engine, drafts),
    }


def evaluate_writing(
    data: Path,
    engine: Engine,
    split: str,
    limit: int | None,
    parts: Sequence[str] = PARTS,
    with_drafts: bool = False,
    nih: Path | None = None,
) -> dict[str, Any]:
    studies = spread([s for s in read_studies(data) if s.split == split and s.findings], limit)
    if not studies:
        raise DataError(f"{data} has no {split} study with Findings.")
    scores: dict[str, Any] = {"model": engine.version, "split": split, "studies": len(studies)}
    if "keys" in parts:
        scores |= _typing(engine, studies, with_drafts)
    if "impression" in parts:
        scores |= _impressions(engine, studies)
    if "drafts" in parts:
        scores |= _drafts(engine, _mixed_films(studies, nih, split))
    return scores
