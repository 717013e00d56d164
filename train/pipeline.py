"""`train all`: every stage in order. Run again, it takes up where it stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import (
    ANATOMY_FILES,
    copy_files,
    load_anatomy,
    save_encoder,
    save_model,
    shipped_model,
)
from cxrcap.models.encoder import DEFAULT_ENCODER

from .cluster import accelerator
from .concepts import DEFAULT_METHOD, METHODS, build_ensemble
from .concepts.calibration import evenly_mixed, fit_calls
from .concepts.sides import fit_sides
from .concepts.training import Training
from .data.corpus import read_corpus
from .data.films import label_matrix
from .data.work import claim
from .loop.schedule import USUAL, Choices
from .text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from .text.captioners.training import CaptionTraining
from .text.decoders import TextTraining, train_decoders, training_reports
from .text.pretrained_gpt import PRETRAINED_GPT
from .vision.pipeline import train_vision


@dataclass(frozen=True)
class Recipe:
    limit: int | None = None
    choices: Choices = USUAL
    encoder: str = DEFAULT_ENCODER
    teachers: Sequence[str] = ()
    anatomy: Path | None = None  # a folder with that network; by default the shipped model's
    concepts: str = DEFAULT_METHOD
    captioner: str = DEFAULT_CAPTIONER
    gpt: str = PRETRAINED_GPT


def train_all(data: Path, out: Path, more_films: Path, recipe: Recipe) -> None:
    corpus, choices, cluster = (
        read_corpus(data, more_films, recipe.limit),
        recipe.choices,
        accelerator(),
    )
    studies, concepts, val, work = corpus.studies, corpus.concepts, corpus.validation, out / "work"
    cluster.print(
        f"{len(studies)} reports, {len(corpus.unreported)} more labelled films, "
        f"{len(concepts)} concepts ({len(SCORED)} scored)"
    )
    anatomy = recipe.anatomy or shipped_model()
    segment, all_reports = load_anatomy(anatomy), training_reports(data, recipe.limit)
    with cluster.main_process_first():
        reports = [(study.findings, study.impression) for study in (*studies, *all_reports)]
        labels = [(film.path.name, film.labels) for film in corpus.films + val.films]
        networks = [recipe.encoder, *recipe.teachers, (anatomy / ANATOMY_FILES[0]).read_bytes()]
        # Each method keeps its own state, so a second one reuses the encoder of the first.
        claim(work, [*labels, *reports, choices, *networks])

    vision = train_vision(corpus, segment, work, choices, recipe.encoder, recipe.teachers)
    features, heads = vision.features, vision.classifier.heads

    method, truth = METHODS[recipe.concepts], label_matrix(corpus.reported, concepts)
    ensemble = build_ensemble(method, Training(features, truth, heads, work, choices))
    fit_sides(ensemble, features, studies, concepts)
    rates = evenly_mixed(truth, concepts)
    settings = fit_calls(ensemble, method, vision.val_features, val, concepts, rates)
    settings.encoder = recipe.encoder

    sat_name = f"sat-{recipe.concepts}"  # SAT reads the ensemble's maps, so each method has its own
    texts = TextTraining(all_reports, studies, features, work, choices, recipe.gpt)
    model = train_decoders(settings, vision.gate, ensemble, texts, sat_name)
    if recipe.captioner != DEFAULT_CAPTIONER:
        material = CaptionTraining(
            studies, features, truth, work, recipe.encoder, choices, gpt=recipe.gpt
        )
        model.captioner = CAPTIONERS[recipe.captioner](material)
    if cluster.is_main_process:
        copy_files(ANATOMY_FILES, anatomy, out)
        save_encoder(vision.classifier.encoder, out)
        save_model(model, out)
