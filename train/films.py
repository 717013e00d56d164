"""Labelled films from every source, in one form. A label that a source lacks is unknown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from cxrcap.errors import FilmError
from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.imaging.read import read_film
from cxrcap.language.findings import ABNORMAL

from .studies import DataError, Study, read_table

REPORTED = "reported"  # the source name of films from the table of studies

_NIH_FINDINGS = {
    "atelectasis": "atelectasis",
    "cardiomegaly": "cardiomegaly",
    "consolidation": "opacity",
    "edema": "edema",
    "effusion": "effusion",
    "fibrosis": "scarring",
    "infiltrate": "opacity",
    "infiltration": "opacity",
    "mass": "nodule_or_mass",
    "nodule": "nodule_or_mass",
    "opacity": "opacity",
    "pneumonia": "opacity",
    "pneumothorax": "pneumothorax",
}
_NIH_NORMAL = dict.fromkeys([ABNORMAL, *_NIH_FINDINGS.values()], False)

Box = tuple[str, float, float, float, float]  # finding, then x, y, width, height as fractions


@dataclass(frozen=True)
class LabelledFilm:
    path: Path
    source: str
    labels: dict[str, bool]
    boxes: list[Box] = field(default_factory=list)
    low_resolution: bool = False


def reported_films(studies: Sequence[Study], concepts: Sequence[str]) -> list[LabelledFilm]:
    return [
        LabelledFilm(study.frontal, REPORTED, {name: name in study.concepts for name in concepts})
        for study in studies
        if study.frontal and study.concepts is not None
    ]


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes: dict[str, list[Box]] = defaultdict(list)
    if (table := folder / "boxes.csv").is_file():
        for _, row in read_table(table, ("image", "finding", *"xywh")):
            x, y, width, height = (float(row[key]) for key in "xywh")
            boxes[row["image"]].append((_NIH_FINDINGS[row["finding"].lower()], x, y, width, height))
    return boxes


def _nih_labels(names: Sequence[str]) -> dict[str, bool]:
    found = [_NIH_FINDINGS[name] for name in names if name in _NIH_FINDINGS]
    return dict.fromkeys([ABNORMAL, *found], True) if found else {}


def nih_films(folder: Path) -> list[LabelledFilm]:
    """The training split of ChestX-ray14."""
    boxes = _boxes(folder)
    return [
        LabelledFilm(
            folder / row["image"],
            # Size goes with the labels here, so each size counts as a source of its own.
            f"nih{row['pixels']}",
            _NIH_NORMAL
            | _nih_labels(
                row["labels"].lower().split("|") + [box[0] for box in boxes[row["image"]]]
            ),
            boxes[row["image"]],
            low_resolution=int(row["pixels"]) < SQUARE_SIDE,
        )
        for _, row in read_table(folder / "images.csv", ("image", "split", "pixels", "labels"))
        if row["split"] == "train"
    ]


def single_label_films(folder: Path) -> list[LabelledFilm]:
    """Films labelled normal, or with one finding and nothing known of the rest."""
    boxes = _boxes(folder)
    return [
        LabelledFilm(
            folder / row["image"],
            f"extra-{row['source']}",
            _nih_labels([row["label"]]) or _NIH_NORMAL,
            boxes[row["image"]],
        )
        for _, row in read_table(folder / "images.csv", ("image", "source", "label"))
    ]


def load_squares(paths: Sequence[Path]) -> Tensor:
    """(films, 1, side, side) as bytes, through the same reader and resize as the engine."""
    squares = torch.empty(len(paths), 1, SQUARE_SIDE, SQUARE_SIDE, dtype=torch.uint8)
    for index, path in enumerate(tqdm(paths, "Reading films", leave=False, disable=None)):
        try:
            squares[index, 0] = torch.from_numpy(read_film(path).square()).mul(255).round()
        except FilmError as error:
            raise DataError(f"{path}: {error}") from error
    return squares


def label_matrix(films: Sequence[LabelledFilm], concepts: Sequence[str]) -> Tensor:
    """(films, concepts) of 1, 0, or NaN for unknown."""
    return torch.tensor(
        [[float(film.labels.get(name, torch.nan)) for name in concepts] for film in films]
    )
