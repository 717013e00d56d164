"""What the methods learn from and are scored on: train against val, or k folds of train."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch import Tensor

from cxrcap import Engine
from cxrcap.language.concepts import ConceptKey
from cxrcap.models.runtime import torch_encoder

from ..cluster import accelerator
from ..data.features import Features, FilmEncoder
from ..data.films import label_matrix, reported_films
from ..data.image_cache import ImageCache
from ..data.studies import DataError, Study, patient_bin
from ..data.work import file_name
from ..vision.pretrained import load_pretrained

OWN_ENCODER = "own"  # the model's, fine-tuned; any other is as it was pretrained


@dataclass(frozen=True)
class Part:
    studies: list[Study]
    features: Features
    labels: Tensor


@dataclass(frozen=True)
class Folds:
    training: list[Study]
    validation: list[Study]
    concepts: list[ConceptKey]
    count: int | None  # None to score on val
    engine: Engine
    caches: Sequence[Path]
    work: Path
    _features: dict[str, Features] = field(default_factory=dict)

    @property
    def _studies(self) -> list[Study]:
        return self.training if self.count else self.training + self.validation

    def _held_out(self) -> list[list[int]]:
        if not self.count:
            return [list(range(len(self.training), len(self._studies)))]
        bins = [patient_bin(study.patient, self.count, "fold") for study in self.training]
        if len(set(bins)) < self.count:
            raise DataError(f"There are too few patients for {self.count} folds.")
        return [[row for row, b in enumerate(bins) if b == fold] for fold in range(self.count)]

    def scored(self) -> list[Study]:
        """The held-out studies, fold after fold."""
        studies = self._studies
        return [studies[row] for rows in self._held_out() for row in rows]

    def each(self, encoder: str) -> Iterator[tuple[Part, Part, Path]]:
        """The part to learn from, the part to score, and a folder for the fold's state."""
        studies, features = self._studies, self.features(encoder)
        labels = label_matrix(reported_films(studies, self.concepts), self.concepts)
        for fold, held_out in enumerate(self._held_out()):
            learn, score = (
                Part([studies[row] for row in rows], features.subset(rows), labels[rows])
                for rows in (sorted({*range(len(studies))} - {*held_out}), held_out)
            )
            (folder := self.work / f"fold-{fold}").mkdir(exist_ok=True)
            yield learn, score, folder

    def features(self, name: str) -> Features:
        if name not in self._features:
            films, encoder = (
                reported_films(self._studies, self.concepts),
                FilmEncoder.of(self.engine),
            )
            if name != OWN_ENCODER:
                network = load_pretrained(name).encoder.requires_grad_(False)
                encode = torch_encoder(network, accelerator().device)
                encoder = replace(encoder, encode=encode, side=network.config.crop)
            cluster, file = accelerator(), self.work / f"{file_name(name)}.h5"
            with (
                cluster.main_process_first(),
                ImageCache([film.path for film in films], self.caches) as pictures,
                cluster.autocast(),
            ):
                self._features[name] = encoder.features(pictures, films, file)
        return self._features[name]
