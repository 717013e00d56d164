"""Each captioner's own text, held to no calls, as its paper scores it."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from cxrcap.support.files import write_whole

from ..cluster import accelerator
from ..loop.schedule import Choices
from ..scoring.drafting import draft_each, sections_of
from ..scoring.evaluate import CONSTANT_REPORT, score_reports
from ..text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from ..text.captioners.training import CaptionTraining, as_text, caption
from .folds import OWN_ENCODER, Folds, NoWeightsError

# The pairs of captioner and encoder that the papers compare, beside those on the common encoder.
_PAIRS = (
    *(("sat", name) for name in ("densenet121", "vgg16", "inception_v3", "resnet101", "xrv_mimic")),
    ("cross-attention", "dinov2_small"),
    ("cross-attention", "densenet121"),
    ("cross-attention-concepts", "densenet121"),
)


def caption_rows(encoder: str) -> dict[str, tuple[str, str]]:
    others = {f"{name}:{its}": (name, its) for name, its in _PAIRS if its != encoder}
    return {name: (name, encoder) for name in CAPTIONERS} | others


def _reports(name: str, encoder: str, folds: Folds, choices: Choices) -> list[tuple[str, str]]:
    saved, reports = folds.work / f"{name}-{encoder}.json", []
    if saved.exists():
        return [tuple(report) for report in json.loads(saved.read_bytes())]
    for learn, score, work in folds.each(encoder):
        material = CaptionTraining(
            learn.studies, learn.features, learn.labels, work, encoder, choices
        )
        written = caption(CAPTIONERS[name](material), score.features)
        reports += [(as_text(r["findings"]), as_text(r["impression"])) for r in written]
    if accelerator().is_main_process:
        write_whole(saved, json.dumps(reports).encode())
    return reports


def compare_captions(
    folds: Folds, names: Sequence[str], encoder: str, choices: Choices, slow: Sequence[str]
) -> dict[str, dict[str, Any]]:
    studies, rows = folds.scored(), caption_rows(encoder)
    writers = {"constant normal report": [(CONSTANT_REPORT, "")] * len(studies)}
    unscored: dict[str, dict[str, Any]] = {}
    if encoder == OWN_ENCODER:
        drafts = draft_each(folds.engine, [study.frontal for study in studies if study.frontal])
        writers[DEFAULT_CAPTIONER] = sections_of(drafts)
    for name in filter(rows.__contains__, names):
        try:
            writers[name] = _reports(*rows[name], folds, choices)
        except NoWeightsError as error:
            print(error, file=sys.stderr)
            unscored[name] = {"macro F1": "no weights"}
    return score_reports(studies, writers, slow) | unscored
