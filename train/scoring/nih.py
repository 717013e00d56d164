"""`train evaluate` on ChestX-ray14: calls, and maps against radiologists' boxes."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cxrcap import Engine
from cxrcap.draft import Draft, peak_of
from cxrcap.language.findings import ABNORMAL, LUNG_FINDINGS, SCORED, SIDED_FINDINGS
from cxrcap.language.labeller import Mention

from ..data.films import LabelledFilm, label_matrix, nih_films_in
from ..data.places import SIDE_COLUMNS, Box
from ..data.studies import DataError
from ..metrics.scores import any_of, aurocs, mean_auroc, share
from .drafting import Results, draft_each
from .places import places_written

FINDINGS = (
    *("atelectasis", "cardiomegaly", "edema", "effusion"),
    *("nodule_or_mass", "opacity", "pneumothorax"),
)
_CENTRES = (np.arange(64) + 0.5) / 64


def _usual_place(finding: str, training: Sequence[LabelledFilm]) -> list[float]:
    """The point that most of the training boxes hold."""
    cover = np.zeros((len(_CENTRES),) * 2)
    for box in (box for film in training for box in film.boxes if box.finding == finding):
        cover += box.holds(_CENTRES, _CENTRES[:, None])
    row, column = np.unravel_index(cover.argmax(), cover.shape)
    return [_CENTRES[column], _CENTRES[row]]


def _word_peak(engine: Engine, draft: Draft, stated: Mention, pattern: str) -> list[float]:
    """Where a word looks when the finding is stated, whether or not the model called it."""
    others = [Mention(name, "absent") for name in SCORED]
    words = engine.write(draft.reading, [*others, stated]).words
    text = " ".join(word.text.lower() + word.punctuation for word in words)
    match = re.search(pattern, text)
    assert match, "every stated finding is written"
    return peak_of(words[text.count(" ", 0, match.end())].attention)


def _pointing(
    engine: Engine, boxed: Sequence[tuple[Box, Draft | None]], training: Sequence[LabelledFilm]
) -> dict[str, dict[str, str]]:
    usual = {finding: _usual_place(finding, training) for finding in FINDINGS}

    def peaks(finding: str, draft: Draft | None) -> Iterator[list[float]]:
        if draft:
            yield peak_of(next(c.heat_map for c in draft.concepts if c.name == finding))
            yield _word_peak(engine, draft, Mention(finding), SCORED[finding].pattern)
        else:
            yield from [[-1.0, -1.0]] * 2
        yield usual[finding]

    hits = np.array([[box.holds(*at) for at in peaks(box.finding, d)] for box, d in boxed])
    names = np.array([box.finding for box, _ in boxed])
    groups = {"all": hits} | {name: hits[names == name] for name in sorted(set(names))}
    columns = ("Grad-CAM", "the finding's word", "its usual place")
    return {
        name: dict(zip(columns, map(share, rows.T), strict=True)) for name, rows in groups.items()
    }


def _side_words(engine: Engine, boxed: Sequence[tuple[Box, Draft | None]]) -> str:
    """Each finding is stated on the left, then the right, wherever it really is."""
    return share(
        [
            low <= _word_peak(engine, draft, Mention(box.finding, side=side), side)[0] <= high
            for box, draft in boxed[::4]
            for side, (low, high) in SIDE_COLUMNS.items()
            if draft and box.finding in SIDED_FINDINGS
        ]
    )


def _sides_written(boxed: Sequence[tuple[Box, Draft | None]]) -> str:
    """Where a draft names one side, whether the radiologist's box is on it."""
    return share(
        [
            low <= box.x + box.width / 2 <= high
            for box, draft in boxed
            for concept in (draft.concepts if draft else ())
            for side, (low, high) in SIDE_COLUMNS.items()
            if concept.name == box.finding and concept.details.get("side") == side
        ]
    )


def evaluate_nih(data: Path, engine: Engine, split: str, limit: int | None) -> dict[str, Any]:
    films = [film for film in nih_films_in(data, split) if not film.low_resolution][:limit]
    if not films:
        raise DataError(f"{data} has no {split} film of 256 pixels.")
    if lost := [film.path for film in films if not film.path.is_file()]:
        raise DataError(f"{data}: there is no file {lost[0]}.")
    drafts = draft_each(engine, [film.path for film in films], lambda row: bool(films[row].boxes))
    if not any(drafts):
        raise DataError(f"None of the {split} films in {data} could be drafted.")
    found = Results.of(drafts)
    truth = label_matrix(films, FINDINGS).bool().numpy()
    probabilities = found.probabilities[:, [list(SCORED).index(name) for name in FINDINGS]]

    def summary(rows: Any) -> dict[str, Any]:
        mean = mean_auroc(truth[rows], probabilities[rows])
        return {"films": len(rows), "mean AUROC": float(mean), "95% interval": mean.interval}

    groups = {"all": np.arange(len(films))} | {
        f"{kind} {value}": np.flatnonzero([film.groups.get(kind) == value for film in films])
        for kind, value in sorted({group for film in films for group in film.groups.items()})
    }
    lung = any_of(found.stated[:, [name in LUNG_FINDINGS for name in SCORED]])
    pneumonia = np.array([bool(film.labels["nih/pneumonia"]) for film in films])
    boxed = [(box, draft) for film, draft in zip(films, drafts, strict=True) for box in film.boxes]
    return {
        "model": engine.version,
        "split": split,
        "not drafted": drafts.count(None),
        "AUROC": dict(zip(FINDINGS, aurocs(truth, probabilities).tolist(), strict=True)),
        **found.screening(label_matrix(films, [ABNORMAL])[:, 0].bool().numpy()),
        "pneumonias with a lung finding stated": share(lung[pneumonia]),
        '"left" and "right" look at that side': _side_words(engine, boxed),
        "a side written is the box's side": _sides_written(boxed),
        "opacities, nodules and atelectases": places_written(films, drafts),
        "films with a cardiothoracic ratio": {
            name: share([bool((draft := drafts[row]) and draft.ctr) for row in rows])
            for name, rows in groups.items()
            if name.startswith("view")
        },
        "films": {name: summary(rows) for name, rows in groups.items()},
    } | ({"peak in the box": _pointing(engine, boxed, nih_films_in(data))} if boxed else {})
