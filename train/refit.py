"""`train refit`: new calibration, levels and decoders for a model whose encoder stays as it is."""

from dataclasses import dataclass, replace
from pathlib import Path

from cxrcap import Engine
from cxrcap.models.checkpoint import (
    ANATOMY_FILES,
    ENCODER_FILES,
    Model,
    copy_files,
    load_anatomy,
    load_model,
    save_model,
)

from .cluster import accelerator
from .concepts.calibration import evenly_mixed, fit_calls, method_of
from .concepts.sides import fit_sides
from .data.corpus import read_corpus
from .data.features import FilmEncoder
from .data.films import label_matrix
from .data.image_cache import CACHE_NAME, ImageCache
from .data.studies import DataError
from .data.work import claim
from .loop.schedule import USUAL, Choices
from .text.decoders import TextTraining, train_decoders, training_reports
from .text.pretrained_gpt import check_gpt
from .text.sizes import gpt_name
from .vision.pipeline import refit_gate


def require_another_folder(model: Path, out: Path) -> None:
    if out.resolve() == model.resolve():
        raise DataError("--out is the model's own folder. Choose another, so that it is kept.")


def save_with_encoder_of(
    folder: Path, model: Model, out: Path, anatomy: Path | None = None
) -> None:
    if accelerator().is_main_process:
        copy_files(ENCODER_FILES, folder, out)
        copy_files(ANATOMY_FILES, anatomy or folder, out)
        save_model(model, out)


@dataclass(frozen=True)
class Refit:
    limit: int | None = None
    choices: Choices = USUAL
    gpt: str | None = None
    keep_calls: bool = False
    anatomy: Path | None = None  # a folder with that network, whose crops the model is to take


def refit(data: Path, folder: Path, out: Path, more_films: Path, recipe: Refit) -> None:
    require_another_folder(folder, out)
    check_gpt(gpt_name(recipe.gpt, recipe.choices))
    limit, choices, anatomy = recipe.limit, recipe.choices, recipe.anatomy
    model, work, encoder = load_model(folder), out / "work", FilmEncoder.of(Engine.load(folder))
    corpus = read_corpus(data, more_films, limit, concepts := model.settings.concepts)
    studies, reported, val = corpus.studies, corpus.reported, corpus.validation
    reports, truth = training_reports(data, limit), label_matrix(reported, concepts)
    if anatomy:
        encoder = replace(encoder, segment=load_anatomy(anatomy))
    with accelerator().main_process_first():
        labels = [(film.path.name, film.labels) for film in reported + val.films]
        networks = [model.version, anatomy and (anatomy / ANATOMY_FILES[0]).read_bytes()]
        claim(work, [*networks, choices, *labels, *((s.findings, s.impression) for s in reports)])
        paths = [film.path for film in reported + val.films]
        with ImageCache(paths, [*corpus.caches, work / CACHE_NAME]) as pictures:
            features = encoder.features(pictures, reported, work / "train.h5")
            val_features = encoder.features(pictures, val.films, work / "val.h5")
        if anatomy:
            model.gate = refit_gate(model, encoder, corpus, work)
            model.ensemble.set_archive(features.pooled(), truth)
            fit_sides(model.ensemble, features, studies, concepts)

    settings = model.settings
    if not recipe.keep_calls:
        rates = evenly_mixed(truth, concepts)
        method = method_of(model.ensemble)
        settings = fit_calls(model.ensemble, method, val_features, val, concepts, rates)
        settings = settings.with_encoder_of(model.settings)
    texts = TextTraining(reports, studies, features, work, choices, recipe.gpt)
    fitted = train_decoders(settings, model.gate, model.ensemble, texts)
    save_with_encoder_of(folder, replace(fitted, captioner=model.captioner), out, anatomy)
