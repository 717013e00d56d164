"""How near reports come to their references, by the libraries that papers use."""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.spice import get_stanford_models
from pycocoevalcap.spice.spice import Spice

from cxrcap.errors import MissingExtraError

from ..data.studies import DataError
from .scores import Estimate, estimate

SLOW_SCORES = ("METEOR", "BERTScore", "SPICE")
_BERT = {"model_type": "FacebookAI/roberta-base", "num_layers": 10}  # bert-score's layer for it

Texts = Sequence[str]
Score = Callable[[NDArray[np.intp]], float]  # of the reports at these indices


def tokenise(report: str) -> str:
    """As R2Gen and the papers after it do: lower case, no punctuation but the full stop."""
    sentences = re.split(r"\.+(?:\s+|$)", re.sub(r"\b[1-5]\. ", "", report.lower()))
    stripped = (re.sub(r"[^\w\s-]", "", sentence).split() for sentence in sentences)
    return " ".join(" ".join([*words, "."]) for words in stripped if words)


def check_available(scores: Sequence[str]) -> None:
    """Before hours of training, not after."""
    if {"METEOR", "SPICE"} & set(scores) and not shutil.which("java"):
        raise DataError("METEOR and SPICE need Java. Install it, or leave them out.")
    if "BERTScore" in scores and not find_spec("bert_score"):
        raise MissingExtraError("bert-score")
    models = Path(get_stanford_models.SPICEDIR, "lib", f"{get_stanford_models.JAR}-models.jar")
    if "SPICE" in scores and not models.exists():
        raise DataError(
            "SPICE needs Stanford CoreNLP's models. "
            f"`python -m {get_stanford_models.__name__}` downloads them."
        )


def _resampled(whole: float, each: Sequence[float]) -> Score:
    """METEOR's whole is not its reports' mean, so a resample moves it as far as their mean."""
    values = np.array(each)
    return lambda rows: whole + values[rows].mean() - values.mean()


def _coco(scorer: Any, references: Texts, reports: Texts) -> Score:
    truth, written = ({i: [t] for i, t in enumerate(texts)} for texts in (references, reports))
    whole, each = scorer.compute_score(truth, written)
    return _resampled(whole, [s["All"]["f"] for s in each] if isinstance(scorer, Spice) else each)


def _bleus(references: Texts, reports: Texts) -> dict[str, Score]:
    counted, known = BleuScorer(), {}
    for reference, report in zip(references, reports, strict=True):
        counted += (report, [reference])

    def bleu(length: int, rows: NDArray[np.intp]) -> float:
        if (key := rows.tobytes()) not in known:
            some = BleuScorer()
            some.ctest = [counted.ctest[row] for row in rows]
            known[key] = some.compute_score("closest")[0]
        return float(known[key][length - 1])

    return {f"BLEU-{length}": partial(bleu, length) for length in range(1, 5)}


def _quick_scores(references: Texts, reports: Texts) -> dict[str, Score]:
    scorers = {"ROUGE-L": Rouge(), "CIDEr": Cider()}
    others = {name: _coco(scorer, references, reports) for name, scorer in scorers.items()}
    return _bleus(references, reports) | others


def _slow_scores(name: str, references: Texts, writers: Sequence[Texts]) -> list[Score]:
    """For all writers at once, so that Java starts once and BERT reads each text once."""
    if name != "BERTScore":
        scorer = Meteor() if name == "METEOR" else Spice()
        return [_coco(scorer, references, reports) for reports in writers]
    import bert_score

    reports = [report or "." for some in writers for report in some]  # it fails on an empty one
    each = bert_score.score(reports, [*references] * len(writers), **_BERT)[2].double().numpy()
    return [_resampled(some.mean(), some) for some in each.reshape(len(writers), -1)]


def word_overlap(references: Texts, reports: Texts) -> dict[str, float]:
    scores = _quick_scores([*map(tokenise, references)], [*map(tokenise, reports)])
    return {name: float(score(np.arange(len(reports)))) for name, score in scores.items()}


def overlap_table(
    references: Texts, writers: Mapping[str, Texts], slow: Sequence[str] = ()
) -> dict[str, dict[str, Estimate]]:
    """Each writer's scores, over the studies that have a reference."""
    rows = [row for row, reference in enumerate(references) if tokenise(reference)]
    if not rows:
        return {name: {} for name in writers}
    truth, *written = ([tokenise(t[row]) for row in rows] for t in (references, *writers.values()))
    table = [_quick_scores(truth, reports) for reports in written]
    for name in slow:
        for scores, score in zip(table, _slow_scores(name, truth, written), strict=True):
            scores[name] = score
    return {
        writer: {name: estimate(score, len(rows)) for name, score in scores.items()}
        for writer, scores in zip(writers, table, strict=True)
    }
