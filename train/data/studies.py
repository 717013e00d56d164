"""The table of studies that `--data` names."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import SCORED

from .mesh import concepts_of
from .rows import DataError as DataError
from .rows import once
from .rows import read_table as read_table

SPLITS = ("train", "extra", "val", "test")
TRAINING_SPLITS = ("train", "extra")
# How pandas, R, SQL, spreadsheets and people mark a cell that holds nothing.
EMPTY_MARKS = ("", "nan", "na", "n/a", "#n/a", "null", "-", "?", "unknown")
_NOT_CODED = (*EMPTY_MARKS, "no indexing")  # Open-I's mark for a study without codes


@dataclass(frozen=True)
class Study:
    name: str
    split: str
    frontal: Path | None
    lateral: Path | None
    findings: str
    impression: str
    concepts: set[ConceptKey] | None  # None where nothing was coded
    patient: str = ""


def patient_bin(patient: str, bins: int, purpose: str = "") -> int:
    """A patient stays in the same bin as the data grows. Each purpose draws afresh."""
    return int(hashlib.sha256((purpose + patient).encode()).hexdigest(), 16) % bins


class Splits:
    """Sees to it that no patient or film is both learned from and scored."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, object], tuple[str, str]] = {}

    def add(self, where: str, split: str, patient: str, film: Path | None) -> None:
        if split not in SPLITS:
            raise DataError(f"{where}: split is {split!r}, not one of {', '.join(SPLITS)}.")
        use = "train" if split in TRAINING_SPLITS else split
        for kind, name in (("patient", patient), ("film", film and os.path.normpath(film))):
            other_use, there = self._first.setdefault((kind, name), (use, where))
            if name and other_use != use:
                raise DataError(
                    f"{where}: this {kind} is in {use} here and in {other_use} at {there}. "
                    f"Keep each {kind} in one split."
                )


def _concepts(mesh: str, where: str) -> set[ConceptKey] | None:
    """Codes that can't be read would label every finding absent."""
    if mesh.lower() in _NOT_CODED:
        return None
    if (
        "|" in mesh
        or "\n" in mesh
        or re.fullmatch(r"(?i:[cd]?\d|true|false|yes|none|no|\W)+", mesh)
    ):
        raise DataError(
            f"{where}: mesh is {mesh!r}. Give codes by name, such as Pleural Effusion/left, "
            "with ; between them, or normal."
        )
    return concepts_of(mesh)


def read_studies(path: Path) -> list[Study]:
    studies, splits, seen = [], Splits(), dict[str, str]()
    columns = ("study", "split", "frontal", "findings", "impression", "mesh")
    for line, row in read_table(path, columns):
        split, where = row["split"].lower(), f"{path} line {line}"
        once(seen, row["study"], "study", where)
        # A view may list several films, separated by semicolons; the first stands for it.
        frontal, lateral = (
            path.parent / row[view].split(";")[0].strip() if row.get(view) else None
            for view in ("frontal", "lateral")
        )
        patient, texts = row.get("patient") or row["study"], (row["findings"], row["impression"])
        splits.add(where, split, patient, frontal)
        if frontal and not frontal.is_file():
            raise DataError(f"{where}: there is no file {frontal}.")
        concepts = _concepts(row["mesh"], where)
        studies.append(Study(row["study"], split, frontal, lateral, *texts, concepts, patient))
    return studies


def never_coded(studies: Iterable[Study]) -> frozenset[str]:
    """Codes name only what is there, so a finding that none names may not have been looked for."""
    return frozenset(SCORED).difference(*(study.concepts or () for study in studies))
