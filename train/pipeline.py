"""`train all`: every stage in order. Run again, it takes up where it stopped."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch

from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import Model, ModelSettings, save_encoder, save_model
from cxrcap.models.encoder import DEFAULT_ENCODER
from cxrcap.models.ensemble import ConceptEnsemble
from cxrcap.models.gate import Gate
from cxrcap.models.runtime import torch_encoder
from cxrcap.models.sat import SatConfig, ShowAttendTell

from .cluster import accelerator
from .concepts import DEFAULT_METHOD, METHODS, build_ensemble
from .concepts.calibration import Validation, evenly_mixed, fit_calls
from .concepts.sides import fit_sides
from .concepts.training import Training
from .data.features import Features, encode_films
from .data.films import (
    label_matrix,
    nih_films,
    reported_films,
    single_label_films,
)
from .data.image_cache import CACHE_NAME, ImageCache
from .data.mesh import choose_concepts
from .data.readings import validation_films
from .data.studies import TRAINING_SPLITS, DataError, Study, read_studies
from .text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from .text.captioners.training import CaptionTraining
from .text.decoders import train_gpt, train_sat
from .text.pretrained_gpt import cut_pretrained_gpt
from .text.texts import Texts
from .vision.encoder import train_encoder
from .vision.gate import train_gate

MIN_STUDIES = 8

Item = TypeVar("Item")


def _spread(items: Sequence[Item], limit: int | None) -> list[Item]:
    """At most `limit` items, from all through the list."""
    return list(items[:: max(len(items) // limit, 1)][:limit] if limit else items)


def coded_studies(
    data: Path, limit: int | None
) -> tuple[list[Study], list[Study], list[ConceptKey]]:
    """Those to train on, those of val, and the concepts to learn."""
    coded = [study for study in read_studies(data) if study.frontal and study.concepts is not None]
    training = _spread([study for study in coded if study.split in TRAINING_SPLITS], limit)
    validation = _spread([study for study in coded if study.split == "val"], limit)
    if len(training) < MIN_STUDIES or not validation:
        raise DataError(
            f"Training needs {MIN_STUDIES} train studies and one val study, each with a frontal "
            f"film and MeSH codes. Found {len(training)} and {len(validation)} in {data}."
        )
    return training, validation, choose_concepts(study.concepts or set() for study in training)


def validation_of(
    studies: Sequence[Study], concepts: Sequence[ConceptKey], more_films: Path, limit: int | None
) -> Validation:
    read, mined = (_spread(films, limit) for films in validation_films(more_films / "nih"))
    return Validation(studies, reported_films(studies, concepts), read, mined)


def train_decoders(
    settings: ModelSettings,
    gate: Gate,
    ensemble: ConceptEnsemble,
    studies: Sequence[Study],
    features: Features,
    work: Path,
    epochs: int | None,
    sat_name: str = "sat",
) -> Model:
    """The whole model, with a new GPT and SAT."""
    texts = Texts(studies)
    vocabulary = texts.vocabulary()
    settings.tokens = vocabulary.tokens
    gpt = train_gpt(cut_pretrained_gpt(vocabulary), texts, vocabulary, work, epochs)
    torch.manual_seed(0)
    sat = ShowAttendTell(SatConfig(len(vocabulary), features.channels, features.grid**2))
    model = Model(settings, gate, ensemble, sat, gpt, texts.phrases(vocabulary))
    train_sat(model, texts, features, work / f"steered-{sat_name}.state", epochs)
    return model


def claim(work: Path, recipe: Sequence[object]) -> None:
    """Saved state fits only the run that made it."""
    hasher, record = hashlib.sha256(), work / "recipe.sha256"
    for part in recipe:
        hasher.update(ascii(part).encode())
    digest = hasher.hexdigest()
    if record.exists() and record.read_text() != digest:
        raise DataError(f"{work} holds a run with other data or options. Choose another --out.")
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(digest)


@dataclass(frozen=True)
class Recipe:
    limit: int | None = None
    epochs: int | None = None
    encoder: str = DEFAULT_ENCODER
    concepts: str = DEFAULT_METHOD
    captioner: str = DEFAULT_CAPTIONER


def train_all(data: Path, out: Path, more_films: Path, recipe: Recipe) -> None:
    limit, epochs, cluster = recipe.limit, recipe.epochs, accelerator()
    training, validation, concepts = coded_studies(data, limit)
    reported = reported_films(training, concepts)
    val = validation_of(validation, concepts, more_films, limit)
    films = list(reported)
    for name, read in (("nih", nih_films), ("extra", single_label_films)):
        if (more_films / name / "images.csv").is_file():
            films += _spread(read(more_films / name), limit)
    not_chests = sorted((more_films / "not_chest").glob("*.*"))
    cluster.print(
        f"{len(training)} reports, {len(films) - len(reported)} more labelled films, "
        f"{len(concepts)} concepts ({len(SCORED)} scored)"
    )

    work = out / "work"
    reports = [(study.findings, study.impression) for study in training]
    labels = [(film.path.name, film.labels) for film in films + val.films]
    caches = [folder / CACHE_NAME for folder in (data.parent, more_films / "nih", work)]
    with cluster.main_process_first():
        # Each method keeps its own state, so a second one reuses the encoder of the first.
        claim(work, [*labels, *reports, epochs, recipe.encoder])
        squares = ImageCache([film.path for film in films + val.films], caches)
    with squares:
        classifier = train_encoder(
            films, val.reported, concepts, squares, work, epochs, recipe.encoder
        )
        encoder = torch_encoder(classifier.encoder, cluster.device)
        with cluster.main_process_first():
            features = encode_films(encoder, squares, reported, work / "train.h5")
            val_features = encode_films(encoder, squares, val.films, work / "val.h5")
            gate = train_gate(
                classifier,
                encoder,
                frontals=[film.path for film in films],
                laterals=[study.lateral for study in training if study.lateral],
                # Every fourth is kept back, to measure the gate on.
                others=_spread([path for index, path in enumerate(not_chests) if index % 4], limit),
                work=work,
            )

    method, truth = METHODS[recipe.concepts], label_matrix(reported, concepts)
    ensemble = build_ensemble(method, Training(features, truth, classifier.heads, work, epochs))
    fit_sides(ensemble, features, training, concepts)
    settings = fit_calls(
        ensemble, method, val_features, val, concepts, evenly_mixed(truth, concepts)
    )
    settings.encoder = recipe.encoder
    sat_name = f"sat-{recipe.concepts}"  # SAT reads the ensemble's maps, so each method has its own
    model = train_decoders(settings, gate, ensemble, training, features, work, epochs, sat_name)
    if recipe.captioner != DEFAULT_CAPTIONER:
        material = CaptionTraining(training, features, truth, work, recipe.encoder, epochs)
        model.captioner = CAPTIONERS[recipe.captioner](material)
    if cluster.is_main_process:
        save_encoder(classifier.encoder, out)
        save_model(model, out)
