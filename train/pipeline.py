"""`train all`: every stage in order. Run again, it takes up where it stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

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
from .data.studies import DataError
from .data.work import claim, file_name
from .loop.schedule import USUAL, Choices
from .refit import require_another_folder
from .text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from .text.captioners.training import CaptionTraining
from .text.decoders import TextTraining, train_decoders, training_reports
from .text.pretrained_gpt import check_gpt
from .text.sizes import gpt_name
from .vision.pipeline import train_vision
from .vision.pretrained import load_pretrained


@dataclass(frozen=True)
class Recipe:
    limit: int | None = None
    choices: Choices = USUAL
    encoder: str = DEFAULT_ENCODER
    frozen: bool = False
    teachers: Sequence[str] = ()
    anatomy: Path | None = None  # a folder with that network; by default the shipped model's
    concepts: str = DEFAULT_METHOD
    captioner: str = DEFAULT_CAPTIONER
    gpt: str | None = None


def train_all(data: Path, out: Path, more_films: Path, recipe: Recipe) -> None:
    if recipe.frozen and recipe.teachers:
        raise DataError("A --frozen encoder cannot learn from --teachers. Leave out one of them.")
    require_another_folder(Path(recipe.encoder), out)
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
    with cluster.main_process_first():
        check_gpt(gpt_name(recipe.gpt, choices))
        torch.manual_seed(choices.seed)  # for the layers that an encoder adds to its backbone
        start, *teachers = map(load_pretrained, (recipe.encoder, *recipe.teachers))
    anatomy = recipe.anatomy or shipped_model()
    segment, all_reports = load_anatomy(anatomy), training_reports(data, recipe.limit)
    with cluster.main_process_first():
        reports = [(study.findings, study.impression) for study in (*studies, *all_reports)]
        labels = [(film.path.name, film.labels) for film in corpus.films + val.films]
        networks = [
            *(one.identity for one in (start, *teachers)),
            (anatomy / ANATOMY_FILES[0]).read_bytes(),
        ]
        # Each method keeps its own state, so a second one reuses the encoder of the first.
        claim(work, [*labels, *reports, choices, recipe.frozen, *networks])

    vision = train_vision(corpus, segment, work, choices, start, teachers, recipe.frozen)
    features, heads = vision.features, vision.heads

    method, truth = METHODS[recipe.concepts], label_matrix(corpus.reported, concepts)
    ensemble = build_ensemble(method, Training(features, truth, heads, work, choices))
    fit_sides(ensemble, features, studies, concepts)
    rates = evenly_mixed(truth, concepts)
    settings = fit_calls(ensemble, method, vision.val_features, val, concepts, rates)
    settings = replace(settings, **start.settings)

    sat_name = f"sat-{recipe.concepts}"  # SAT reads the ensemble's maps, so each method has its own
    texts = TextTraining(all_reports, studies, features, work, choices, recipe.gpt)
    model = train_decoders(settings, vision.gate, ensemble, texts, sat_name)
    if recipe.captioner != DEFAULT_CAPTIONER:
        material = CaptionTraining(
            studies, features, truth, work, file_name(start.name), choices, gpt=recipe.gpt
        )
        model.captioner = CAPTIONERS[recipe.captioner](material)
    if cluster.is_main_process:
        copy_files(ANATOMY_FILES, anatomy, out)
        save_encoder(vision.encoder, out)
        save_model(model, out)
