"""`train refit`: new calibration, levels and decoders for a model whose encoder stays as it is."""

import shutil
from dataclasses import replace
from pathlib import Path

from cxrcap.engine import best_device
from cxrcap.models.checkpoint import Model, load_encoder, load_model, save_model

from .cluster import accelerator
from .concepts.calibration import evenly_mixed, fit_calls, method_of
from .data.features import encode_films
from .data.films import label_matrix, reported_films
from .data.image_cache import CACHE_NAME, ImageCache
from .data.studies import DataError
from .pipeline import claim, coded_studies, train_decoders, validation_of


def require_another_folder(model: Path, out: Path) -> None:
    if out.resolve() == model.resolve():
        raise DataError("--out is the model's own folder. Choose another, so that it is kept.")


def save_with_encoder_of(folder: Path, model: Model, out: Path) -> None:
    if accelerator().is_main_process:
        for file in folder.glob("encoder.*"):
            shutil.copyfile(file, out / file.name)
        save_model(model, out)


def refit(
    data: Path, folder: Path, out: Path, more_films: Path, limit: int | None, epochs: int | None
) -> None:
    require_another_folder(folder, out)
    model, work = load_model(folder), out / "work"
    encoder = load_encoder(folder, model.settings, best_device())
    training, validation, _ = coded_studies(data, limit)
    concepts = model.settings.concepts
    reported = reported_films(training, concepts)
    held_out = validation_of(validation, concepts, more_films, limit)
    with accelerator().main_process_first():
        labels = [(film.path.name, film.labels) for film in reported + held_out.films]
        claim(
            work, [model.version, epochs, *labels, *((s.findings, s.impression) for s in training)]
        )
        paths = [film.path for film in reported + held_out.films]
        with ImageCache(paths, [data.parent / CACHE_NAME, work / CACHE_NAME]) as squares:
            features = encode_films(encoder, squares, reported, work / "train.h5")
            val_features = encode_films(encoder, squares, held_out.films, work / "val.h5")

    rates = evenly_mixed(label_matrix(reported, concepts), concepts)
    method = method_of(model.ensemble)
    settings = fit_calls(model.ensemble, method, val_features, held_out, concepts, rates)
    settings.encoder = model.settings.encoder
    fitted = train_decoders(settings, model.gate, model.ensemble, training, features, work, epochs)
    save_with_encoder_of(folder, replace(fitted, captioner=model.captioner), out)
