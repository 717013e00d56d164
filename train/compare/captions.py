"""Each captioner's own text, held to no calls, as its paper scores it."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from cxrcap.errors import MissingExtraError
from cxrcap.support.files import write_whole

from ..cluster import accelerator
from ..data.work import file_name
from ..loop.schedule import Choices
from ..scoring.drafting import draft_texts, sections_of
from ..scoring.evaluate import CONSTANT_REPORT, score_reports
from ..text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from ..text.captioners.training import CaptionTraining, as_text, caption
from ..vision.pretrained import NoWeightsError
from .folds import OWN_ENCODER, Folds
from .rankings import Ranking

# The pairs of captioner and encoder that the papers compare, beside those on the common encoder.
_PAIRS = (
    *(("sat", name) for name in ("densenet121", "vgg16", "inception_v3", "resnet101", "xrv_mimic")),
    ("cross-attention", "dinov2_small"),
    ("cross-attention", "densenet121"),
    ("cross-attention-concepts", "densenet121"),
)
# Each leaves out one of the things that make a captioner name findings.
_WITHOUT = {
    "no-threshold": {"thresholded": False},
    "unweighted": {"weighted": False},
    "no-overview": {"overview": False},
}
_ABLATIONS = (
    *(("sat", part) for part in _WITHOUT),
    *((name, "no-threshold") for name in ("stacked", "cross-attention")),
)
ABLATION_RANKINGS = [Ranking(name, f"{name}-{part}", ["micro F1"]) for name, part in _ABLATIONS]

Reports = list[tuple[str, str]]  # each study's Findings and Impression


@dataclass(frozen=True)
class Row:
    captioner: str
    encoder: str
    changes: Mapping[str, Any] = field(default_factory=dict)  # to its `CaptionTraining`


def caption_rows(encoder: str) -> dict[str, Row]:
    return {
        **{name: Row(name, encoder) for name in CAPTIONERS},
        **{f"{name}-{part}": Row(name, encoder, _WITHOUT[part]) for name, part in _ABLATIONS},
        **{f"{name}:{its}": Row(name, its) for name, its in _PAIRS if its != encoder},
    }


def _saved(file: Path, write: Callable[[], Reports]) -> Reports:
    if file.exists():
        return [tuple(report) for report in json.loads(file.read_bytes())]
    reports = write()
    if accelerator().is_main_process:
        write_whole(file, json.dumps(reports).encode())
    return reports


def _captions(row: Row, folds: Folds, choices: Choices, gpt: str | None) -> Reports:
    reports, encoder = [], file_name(row.encoder)
    for learn, score, work in folds.each(row.encoder):
        material = CaptionTraining(
            learn.studies, learn.features, learn.labels, work, encoder, choices, gpt, **row.changes
        )
        written = caption(CAPTIONERS[row.captioner](material), score.features)
        reports += [(as_text(r["findings"]), as_text(r["impression"])) for r in written]
    return reports


def _drafts(folds: Folds) -> Reports:
    films = [study.frontal for study in folds.scored() if study.frontal]
    return sections_of(draft_texts(folds.engine, films))


def compare_captions(
    folds: Folds,
    names: Sequence[str],
    encoder: str,
    choices: Choices,
    gpt: str | None,
    slow: Sequence[str],
) -> dict[str, dict[str, Any]]:
    studies, rows = folds.scored(), caption_rows(encoder)
    writes = {DEFAULT_CAPTIONER: partial(_drafts, folds)} if encoder == OWN_ENCODER else {}
    writes |= {n: partial(_captions, rows[n], folds, choices, gpt) for n in names if n in rows}
    writers = {"constant normal report": [(CONSTANT_REPORT, "")] * len(studies)}
    unscored: dict[str, dict[str, Any]] = {}
    for name, write in writes.items():
        try:
            writers[name] = _saved(folds.work / f"{name.replace(':', '-on-')}.json", write)
        except (NoWeightsError, MissingExtraError) as error:
            print(error, file=sys.stderr)
            unscored[name] = {"macro F1": "no weights"}
    return score_reports(studies, writers, slow) | unscored
