"""All that a model learns from: the table of studies, and the folders of other films."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from cxrcap.language.concepts import ConceptKey

from .films import LabelledFilm, childrens_films, reported_films, single_label_films
from .image_cache import CACHE_NAME
from .mesh import choose_concepts
from .readings import training_films, validation_films
from .studies import TRAINING_SPLITS, DataError, Study, read_studies

MIN_STUDIES = 8

Item = TypeVar("Item")


def spread(items: Sequence[Item], limit: int | None) -> list[Item]:
    """At most `limit` items, from all through the list."""
    return list(items[:: max(len(items) // limit, 1)][:limit] if limit else items)


def _without_every_fourth(items: Sequence[Item], limit: int | None) -> list[Item]:
    """The first, fifth and so on are kept back, to measure the gate on."""
    return spread([item for index, item in enumerate(items) if index % 4], limit)


def coded_studies(
    data: Path, limit: int | None
) -> tuple[list[Study], list[Study], list[ConceptKey]]:
    """Those to train on, those of val, and the concepts to learn."""
    coded = [study for study in read_studies(data) if study.frontal and study.concepts is not None]
    training = spread([study for study in coded if study.split in TRAINING_SPLITS], limit)
    validation = spread([study for study in coded if study.split == "val"], limit)
    if len(training) < MIN_STUDIES or not validation:
        raise DataError(
            f"Training needs {MIN_STUDIES} train studies and one val study, each with a frontal "
            f"film and MeSH codes. Found {len(training)} and {len(validation)} in {data}."
        )
    return training, validation, choose_concepts(study.concepts or set() for study in training)


@dataclass(frozen=True)
class Validation:
    """The films that calls are fitted on."""

    studies: Sequence[Study]
    reported: list[LabelledFilm]  # the studies' own films
    read: list[LabelledFilm] = field(default_factory=list)  # by radiologists, without reports
    mined: list[LabelledFilm] = field(default_factory=list)  # too noisy to calibrate by

    @property
    def films(self) -> list[LabelledFilm]:
        return self.reported + self.read + self.mined


@dataclass(frozen=True)
class Corpus:
    studies: list[Study]
    concepts: list[ConceptKey]
    reported: list[LabelledFilm]  # the studies' own films
    unreported: list[LabelledFilm]
    not_chests: list[Path]
    validation: Validation
    caches: list[Path]  # that `train prepare` may have filled

    @property
    def films(self) -> list[LabelledFilm]:
        return self.reported + self.unreported

    @property
    def laterals(self) -> list[Path]:
        return [study.lateral for study in self.studies if study.lateral]


def read_corpus(
    data: Path, more_films: Path, limit: int | None, concepts: list[ConceptKey] | None = None
) -> Corpus:
    """With `concepts`, the studies are labelled for those in place of their own most frequent."""
    training, held_out, frequent = coded_studies(data, limit)
    concepts = concepts or frequent
    unreported = _without_every_fourth(childrens_films(more_films / "children"), limit)
    for name, read in (("nih", training_films), ("extra", single_label_films)):
        if (more_films / name / "images.csv").is_file():
            unreported += spread(read(more_films / name), limit)
    others = (spread(films, limit) for films in validation_films(more_films / "nih"))
    return Corpus(
        training,
        concepts,
        reported_films(training, concepts),
        unreported,
        _without_every_fourth(sorted((more_films / "not_chest").glob("*.*")), limit),
        Validation(held_out, reported_films(held_out, concepts), *others),
        [folder / CACHE_NAME for folder in (data.parent, more_films / "nih")],
    )
