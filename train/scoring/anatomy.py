"""`train evaluate-anatomy`: a model's outlines and cardiothoracic ratio against people's masks."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cxrcap import Engine
from cxrcap.imaging.chest import Labels, Organ
from cxrcap.imaging.measurements import Point

from ..data.outlines import outlined_films, read_labels
from ..data.studies import DataError
from ..metrics.scores import estimate, share
from .drafting import drafted


def _dice(outline: list[Point], mask: Labels) -> float:
    corners = np.reshape(outline, (1, -1, 2)) * mask.shape[::-1] - 0.5
    drawn = (
        cv2.fillPoly(np.zeros_like(mask), [np.rint(corners).astype(np.int32)], (1,))
        if outline
        else 0 * mask
    )
    return float(2 * (drawn * mask).sum() / (drawn.sum() + mask.sum()))


def _ratio(labels: Labels) -> float:
    heart, lungs = labels == Organ.HEART, np.isin(labels, (Organ.RIGHT_LUNG, Organ.LEFT_LUNG))
    heart_width, chest_width = (np.ptp(np.flatnonzero(m.any(axis=0))) + 1 for m in (heart, lungs))
    return float(heart_width / chest_width)


def evaluate_anatomy(data: Path, engine: Engine, split: str, limit: int | None) -> dict[str, Any]:
    films = [film for film in outlined_films(data) if film.split == split][:limit]
    if not films:
        raise DataError(f"{data} has no {split} film.")
    dice, errors = [], []
    drafts = drafted(engine, (one.path for one in films), len(films))
    for film, draft in zip(films, drafts, strict=True):
        if draft and (found := draft.reading.anatomy):
            labels, outlines = read_labels(film), (found.right_lung, found.left_lung, found.heart)
            masks = ((labels == organ).view(np.uint8) for organ in list(Organ)[1:])
            dice.append(list(map(_dice, outlines, masks)))
            errors += [abs(found.ctr.value - _ratio(labels))] if found.ctr else []
    if not errors:
        raise DataError(f"The model measured none of the {split} films in {data}.")
    return {
        "model": engine.version,
        "split": split,
        "films outlined": share(np.arange(len(films)) < len(dice)),
        "mean Dice": dict(
            zip(("right lung", "left lung", "heart"), np.mean(dice, axis=0).tolist(), strict=True)
        ),
        "films with a ratio": share(np.arange(len(films)) < len(errors)),
        "mean error of the ratio": estimate(
            lambda rows: np.array(errors)[rows].mean(), len(errors)
        ),
        "median error of the ratio": float(np.median(errors)),
    }
