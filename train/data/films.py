"""Labelled films from every source, in one form. A label that a source lacks is unknown."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cxrcap.imaging.dicom import ADULT_AGE
from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ABNORMAL

from .places import Box, coded_places
from .rows import DataError, number_in, once, read_table
from .studies import Splits, Study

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
_NIH_NORMAL: dict[ConceptKey, float] = dict.fromkeys([ABNORMAL, *_NIH_FINDINGS.values()], 0.0)
_NIH_KINDS = ("consolidation", "emphysema", "hernia", "mass", "nodule", "pleural_thickening")
_NIH_NONE = ("no_finding", "normal")
_NIH_LABELS = tuple(sorted({*_NIH_FINDINGS, *_NIH_KINDS, *_NIH_NONE}))
OLDEST = 110  # greater ages are slips
_IN_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1}

# Learned beside the concepts, to shape the features. Age goes with most chronic findings.
SIDE_TASKS = ("age", "child", "female", "portable", "mirrored", *(f"nih/{k}" for k in _NIH_KINDS))
_GROUP_TASKS = {"sex": ("female", "F"), "view": ("portable", "AP")}
_GROUPS = {
    "sex": {"f": "F", "female": "F", "m": "M", "male": "M"},
    "view": {"ap": "AP", "pa": "PA"},
}


@dataclass(frozen=True)
class LabelledFilm:
    path: Path
    source: str
    labels: dict[ConceptKey, float]
    boxes: list[Box] = field(default_factory=list)
    low_resolution: bool = False
    groups: dict[str, str] = field(default_factory=dict)  # sex, age and view, where known
    panels: dict[str, str] = field(
        default_factory=dict
    )  # who read it, for each label that was read


def reported_films(studies: Sequence[Study], concepts: Sequence[ConceptKey]) -> list[LabelledFilm]:
    return [
        LabelledFilm(
            study.frontal,
            REPORTED,
            {name: name in study.concepts for name in concepts},
            coded_places(study.concepts),
        )
        for study in studies
        if study.frontal and study.concepts is not None
    ]


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes: dict[str, list[Box]] = defaultdict(list)
    if (table := folder / "boxes.csv").is_file():
        for line, row in read_table(table, ("image", "finding", *"xywh")):
            where = f"{table} line {line}"
            if not (finding := _NIH_FINDINGS.get(row["finding"].lower())):
                raise DataError(f"{where}: finding is not one of {', '.join(_NIH_FINDINGS)}.")
            shares = [number_in(row, column, where) for column in "xywh"]
            if not all(0 <= share <= 1 for share in shares):
                raise DataError(f"{where}: give x, y, w and h as fractions of the film, 0 to 1.")
            boxes[row["image"]].append(Box(finding, *shares))
    return boxes


def nih_names(cell: str, where: str) -> list[str]:
    """A label that can't be read would make its film normal."""
    names = ["_".join(name.split()) for name in cell.lower().split("|")]
    if not set(names) <= set(_NIH_LABELS):
        raise DataError(
            f"{where}: {cell!r} is not ChestX-ray14's labels with | between them. "
            f"They are {', '.join(_NIH_LABELS)}."
        )
    return names


def age_in(row: dict[str, str], column: str, where: str) -> float:
    """In years, from a number or from DICOM's form: `058Y`, or `013M` for 13 months."""
    if given := re.fullmatch(r"(\d+) ?([DWMY])", row[column].upper()):
        return int(given[1]) / _IN_A_YEAR[given[2]]
    if (age := number_in(row, column, where)) < 0:
        raise DataError(f"{where}: {column} is {row[column]!r}. Leave an unknown age empty.")
    return age


def sex_and_view(row: Mapping[str, str]) -> dict[str, str]:
    """Those of the two that the row gives, by their usual letters."""
    given = {kind: known.get(row.get(kind, "").lower()) for kind, known in _GROUPS.items()}
    return {kind: value for kind, value in given.items() if value}


def age_group(age: float) -> str:
    return "under 40" if age < 40 else "40 to 59" if age < 60 else "60 and over"


def _nih_labels(names: Sequence[str]) -> dict[ConceptKey, float]:
    found = [_NIH_FINDINGS[name] for name in names if name in _NIH_FINDINGS]
    return dict.fromkeys([ABNORMAL, *found], 1.0) if found else {}


def nih_labels(names: Sequence[str]) -> dict[ConceptKey, float]:
    """`abnormal` and the seven scored findings that ChestX-ray14 labels."""
    return _NIH_NORMAL | _nih_labels(names)


def _nih_film(folder: Path, row: dict[str, str], boxes: list[Box], where: str) -> LabelledFilm:
    names = nih_names(row["labels"], where)
    labels = nih_labels(names + [box.finding for box in boxes])
    labels |= {f"nih/{kind}": kind in names for kind in (*_NIH_KINDS, "pneumonia")}
    groups = sex_and_view(row)
    labels |= {task: groups[k] == value for k, (task, value) in _GROUP_TASKS.items() if k in groups}
    if row.get("age") and (age := age_in(row, "age", where)) < OLDEST:
        labels |= {"age": float(np.interp(age, (15, 85), (0, 1))), "child": age < ADULT_AGE}
        groups["age"] = age_group(age)
    if not (pixels := number_in(row, "pixels", where)).is_integer() or pixels < 2:
        raise DataError(f"{where}: pixels is {row['pixels']!r}, not a side such as 1024.")
    # Size goes with the labels, so each is a source of its own.
    source = f"nih{pixels:.0f}"
    return LabelledFilm(folder / row["image"], source, labels, boxes, pixels < SQUARE_SIDE, groups)


def nih_films_in(table: Path, split: str = "train") -> list[LabelledFilm]:
    """One split of a table of ChestX-ray14 films, with the boxes that lie beside it."""
    rows = list(read_table(table, ("image", "split", "pixels", "labels")))
    folder, splits, seen, films = table.parent, Splits(), dict[str, str](), []
    boxes = _boxes(folder)
    for line, row in rows:
        where = f"{table} line {line}"
        splits.add(where, row["split"].lower(), row.get("patient", ""), folder / row["image"])
        once(seen, row["image"], "image", where)
        if row["split"].lower() == split:
            films.append(_nih_film(folder, row, boxes[row["image"]], where))
    return films


def nih_films(folder: Path, split: str = "train") -> list[LabelledFilm]:
    return nih_films_in(folder / "images.csv", split)


def single_label_films(folder: Path) -> list[LabelledFilm]:
    """Films labelled normal, or with one finding and nothing known of the rest."""
    table, boxes, seen, films = folder / "images.csv", _boxes(folder), dict[str, str](), []
    for line, row in read_table(table, ("image", "source", "label")):
        where, image = f"{table} line {line}", row["image"]
        once(seen, image, "image", where)
        names = nih_names(row["label"], where)
        # A hernia alone is none of the scored findings, and says nothing of them.
        labels = _NIH_NORMAL if set(names) <= set(_NIH_NONE) else _nih_labels(names)
        if labels:
            films.append(
                LabelledFilm(folder / image, f"extra-{row['source']}", labels, boxes[image])
            )
    return films


def childrens_films(folder: Path) -> list[LabelledFilm]:
    """Small children's chests, of which nothing else need be known."""
    labels: dict[ConceptKey, float] = {"child": 1.0, "age": 0.0}
    return [LabelledFilm(path, "children", labels) for path in sorted(folder.glob("*.jpg"))]


def label_matrix(films: Sequence[LabelledFilm], concepts: Sequence[ConceptKey]) -> Tensor:
    """(films, concepts) of 1, 0, or NaN for unknown."""
    return torch.tensor(
        [[float(film.labels.get(name, torch.nan)) for name in concepts] for film in films]
    )
