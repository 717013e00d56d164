"""`train tune`: go on training a model with a site's own reports.

The encoder stays as it is. A site has too few films to improve it, and the gate depends on it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from cxrcap import Engine
from cxrcap.models.checkpoint import Model, load_model, shipped_model
from cxrcap.models.gpt import Gpt
from cxrcap.models.packing import SCALE
from cxrcap.models.phrases import Phrases

from ..cluster import accelerator
from ..concepts.calibration import fit_calls, method_of
from ..concepts.training import Training
from ..data.corpus import MIN_STUDIES, Validation
from ..data.features import Features, FilmEncoder
from ..data.films import label_matrix, reported_films
from ..data.image_cache import CACHE_NAME, ImageCache
from ..data.studies import DataError, Study, patient_bin
from ..data.work import claim
from ..loop.schedule import Choices
from ..refit import save_with_encoder_of
from ..text.gpt import GPT_SCHEDULE, fine_tune, phrases_of
from ..text.sat import SAT_SCHEDULE, train_sat
from ..text.texts import Texts
from .redaction import keep_words, known_words
from .unnamed import named_concepts, restore_unnamed

_CALIBRATION_SHARE = 4  # one patient in four
_DECODER_EPOCHS = 2
_SAT_SCHEDULE = replace(
    SAT_SCHEDULE, epochs=_DECODER_EPOCHS, learning_rate=SAT_SCHEDULE.learning_rate / 5
)
_GPT_RATE = GPT_SCHEDULE.learning_rate / 2
_GPT_EXAMPLES, _MOST_GPT_EPOCHS = 600, 8


def _tune_heads(model: Model, material: Training, named: Tensor) -> None:
    heads = model.ensemble.heads.requires_grad_(True)

    def loss_of(rows: list[int]) -> Tensor:
        logits = heads(material.features.maps(rows))
        return F.binary_cross_entropy_with_logits(logits[:, named], material.labels[rows][:, named])

    material.fit("heads", heads, loss_of)
    heads.requires_grad_(False)


def _recalibrate(model: Model, features: Features, studies: Sequence[Study], rates: Tensor) -> None:
    settings, ensemble = model.settings, model.ensemble
    validation = Validation(studies, reported_films(studies, settings.concepts))
    fitted = fit_calls(
        ensemble, method_of(ensemble), features, validation, settings.concepts, rates
    )
    model.settings = replace(
        fitted.with_encoder_of(settings), tokens=settings.tokens, words=settings.words
    )


def _with_phrases_of(old: Phrases, new: Phrases) -> Phrases:
    """The site's phrases lead, and those that the model knew stay allowed."""
    both = Phrases(0)
    both.runs, both.shares = (
        torch.cat([old.runs, new.runs]),
        torch.cat([old.shares, 1 + new.shares]),
    )
    return both


def _tuned_gpt(gpt: Gpt, reports: Texts, state_file: Path, choices: Choices) -> Gpt:
    """A site with few reports goes through them more often."""
    network, enough = gpt.network(), math.ceil(_GPT_EXAMPLES / len(reports.epoch(0)))
    epochs = min(max(enough, _DECODER_EPOCHS), _MOST_GPT_EPOCHS)
    usual = replace(GPT_SCHEDULE, epochs=epochs, learning_rate=_GPT_RATE)
    fine_tune(network, gpt.tokenizer, reports, state_file, choices.schedule("gpt", usual))
    # Most weights have moved by less than one 8-bit step. Plain rounding would put them all back,
    # and rounding at random keeps their moves on average.
    chance = torch.Generator().manual_seed(0)
    for name, weights in network.cpu().transformer.state_dict().items():
        if (step := gpt.weights.get(name + SCALE)) is not None:
            weights += step * (torch.rand(weights.shape, generator=chance) - 0.5)
    return Gpt.of(network, gpt.tokenizer, gpt.graph)


def with_gpt_of(source: Model, model: Model) -> Model:
    settings = replace(model.settings, words=source.settings.words)
    return replace(model, settings=settings, gpt=source.gpt, phrases=source.phrases)


def tune(
    studies: Sequence[Study], folder: Path, engine: Engine, out: Path, choices: Choices
) -> None:
    """Writes to `out` the model in `folder`, which `engine` runs, tuned on `studies`."""
    model, work, cluster = load_model(folder), out / "work", accelerator()
    concepts = model.settings.concepts
    bins = [patient_bin(study.patient, _CALIBRATION_SHARE, "calibration") for study in studies]
    learn, check = ([row for row, b in enumerate(bins) if bool(b) == k] for k in (True, False))
    if len(learn) < MIN_STUDIES or not check:
        raise DataError(f"{len(studies)} train studies are too few to tune on.")
    films = reported_films(studies, concepts)
    paths, texts = [film.path for film in films], [(s.findings, s.impression) for s in studies]
    with cluster.main_process_first():
        claim(work, (model.version, choices, paths, texts))
        with ImageCache(paths, [work / CACHE_NAME]) as pictures:
            features = FilmEncoder.of(engine).features(pictures, films, work / "all.h5")

    labels = label_matrix(films, concepts)[learn]
    named = named_concepts(model, labels)
    _tune_heads(model, Training(features.subset(learn), labels, None, work, choices), named)
    _recalibrate(model, features.subset(check), [studies[row] for row in check], labels.mean(dim=0))
    restore_unnamed(model, engine.model, named)

    if not model.gpt.tokenizer.spells_any_text:  # its writing aids came from the shipped GPT
        model = with_gpt_of(load_model(shipped_model()), model)
    # GPT learns no word that it did not know, so it can offer no patient's name.
    known = known_words(model.settings)
    reports = Texts(
        [
            replace(
                s,
                findings=keep_words(s.findings, known),
                impression=keep_words(s.impression, known),
            )
            for s in studies
        ]
    )
    model.gpt = _tuned_gpt(model.gpt, reports, work / "gpt.state", choices)
    model.phrases = _with_phrases_of(model.phrases, phrases_of(reports, model.gpt.tokenizer))
    train_sat(model, reports, features, work / "sat.state", choices.schedule("sat", _SAT_SCHEDULE))
    save_with_encoder_of(folder, model, out)
