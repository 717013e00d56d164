"""Clinical and word-overlap scores for a set of reports."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sklearn.metrics import roc_auc_score

from cxrcap.language.findings import SCORED

Labels = NDArray[np.bool_]  # (studies, scored findings)


def as_labels(findings: Sequence[set[str]]) -> Labels:
    return np.array([[name in found for name in SCORED] for found in findings])


def f1(truth: Labels, stated: Labels, axis: int | None = 0) -> NDArray[np.float64]:
    """For each finding, or with `axis=None` over them all. 0 where there is no case or call."""
    total = truth.sum(axis) + stated.sum(axis)
    return np.asarray(2 * (truth & stated).sum(axis) / np.maximum(total, 1))


def aurocs(truth: Labels, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each finding; NaN where the studies all have it or all lack it."""
    return np.array(
        [
            roc_auc_score(cases, scores) if 0 < cases.sum() < len(cases) else np.nan
            for cases, scores in zip(truth.T, probabilities.T, strict=True)
        ]
    )


def _tokenise(report: str) -> str:
    """As R2Gen and the papers after it do: lower case, no punctuation but the full stop."""
    sentences = re.split(r"\.+(?:\s+|$)", re.sub(r"\b[1-5]\. ", "", report.lower()))
    stripped = (re.sub(r"[^\w\s-]", "", sentence).split() for sentence in sentences)
    return " ".join(" ".join([*words, "."]) for words in stripped if words)


def word_overlap(references: Sequence[str], reports: Sequence[str]) -> dict[str, float]:
    truth = {index: [_tokenise(text)] for index, text in enumerate(references)}
    written = {index: [_tokenise(text)] for index, text in enumerate(reports)}
    bleu, _ = Bleu(4).compute_score(truth, written, verbose=0)
    return {f"BLEU-{n}": float(score) for n, score in enumerate(bleu, start=1)} | {
        "ROUGE-L": float(Rouge().compute_score(truth, written)[0]),
        "CIDEr": float(Cider().compute_score(truth, written)[0]),
    }
