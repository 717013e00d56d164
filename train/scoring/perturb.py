"""`train perturb`: how much the calls move when the same films are saved other ways."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cxrcap import Engine
from cxrcap.imaging.radiograph import Pixels, Radiograph, to_levels
from cxrcap.imaging.read import read_film

from ..data.image_cache import from_bytes, to_bytes
from ..metrics.scores import any_of, as_labels, aurocs, f1
from ..vision.augment import blur, resize
from .drafting import Results, drafted, text_and_calls
from .evaluate import studies_to_score


def _captioned(film: Pixels) -> Pixels:
    marked = to_bytes(film)
    for text, origin in {"PORTABLE AP": (6, 18), "R": (14, 70), "Fig. 2b": (170, 246)}.items():
        cv2.putText(marked, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,), 1, cv2.LINE_AA)
    return from_bytes(marked)


def _as_jpeg(film: Pixels) -> Any:
    _, saved = cv2.imencode(".jpg", to_bytes(film), [cv2.IMWRITE_JPEG_QUALITY, 40])
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_GRAYSCALE)) / 255


CHANGES: dict[str, Callable[[Pixels], Any]] = {
    "as they are": lambda film: film,
    "dark (gamma 1.8)": lambda film: film**1.8,
    "pale (gamma 0.55)": lambda film: film**0.55,
    "histogram equalised": lambda film: cv2.equalizeHist(to_bytes(film)) / 255,
    "blurred": lambda film: blur(film, 1.0),
    "sharpened": lambda film: 2.5 * film - 1.5 * blur(film, 1.5),
    "black bars, a quarter each side": lambda film: np.pad(film, ((0, 0), (128, 128))),
    "white frame": lambda film: np.pad(film, 24, constant_values=1),
    "cropped to 4:5": lambda film: film[:, 25:-26],
    "burned-in text": _captioned,
    "160 px": lambda film: resize(film, 160),
    "JPEG quality 40": _as_jpeg,
}


def perturb(data: Path, engine: Engine, split: str, limit: int | None) -> dict[str, Any]:
    studies = studies_to_score(data, split, limit)
    paths = [study.frontal for study in studies if study.frontal]
    # Read again for each change, so that no more than a few are in memory.
    films = (
        Radiograph(to_levels(change(read_film(path).square()), 0, 1))
        for change in CHANGES.values()
        for path in paths
    )
    outcomes = map(text_and_calls, drafted(engine, films, len(CHANGES) * len(paths)))
    truth = as_labels([study.concepts or set() for study in studies])
    abnormal, rows, unchanged = any_of(truth), {}, None
    for name in CHANGES:
        drafts = list(islice(outcomes, len(paths)))
        found = Results.of(drafts)
        unchanged = unchanged or found
        rows[name] = {
            "not drafted": drafts.count(None),
            "mean AUROC": float(np.nanmean(aurocs(truth, found.probabilities))),
            "abnormal AUROC": float(aurocs(abnormal, found.abnormal)),
            "micro F1": float(f1(truth, found.stated, None)),
            "normal left normal": float(1 - found.stated[~abnormal].any(axis=1).mean()),
            "F1 against the unchanged drafts": float(f1(unchanged.stated, found.stated, None)),
        }
    return {"model": engine.version, "split": split, "films": rows}
