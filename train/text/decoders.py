"""The stage of training that makes GPT and SAT."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from cxrcap.models.checkpoint import Model, ModelSettings, load_model
from cxrcap.models.ensemble import ConceptEnsemble
from cxrcap.models.gate import Gate
from cxrcap.models.gpt import Gpt
from cxrcap.models.phrases import Phrases
from cxrcap.models.sat import SatConfig, ShowAttendTell

from ..data.corpus import spread
from ..data.features import Features
from ..data.studies import TRAINING_SPLITS, DataError, Study, read_studies
from ..loop.schedule import USUAL, Choices
from .gpt import GPT_SCHEDULE, phrases_of, train_gpt
from .pretrained_gpt import PRETRAINED_GPT
from .sat import SAT_SCHEDULE, train_sat
from .texts import Texts


@dataclass(frozen=True)
class TextTraining:
    reports: Sequence[Study]  # for GPT, which needs neither films nor codes
    studies: Sequence[Study]  # for SAT, one for each film of `features`
    features: Features
    work: Path
    choices: Choices = USUAL
    gpt: str = PRETRAINED_GPT  # a GPT-2 to fine-tune, or a model folder whose GPT is kept


def training_reports(data: Path, limit: int | None) -> list[Study]:
    return spread([study for study in read_studies(data) if study.split in TRAINING_SPLITS], limit)


def _gpt_for(texts: Texts, training: TextTraining) -> tuple[Gpt, Phrases, list[str]]:
    """With its usual phrases, and the words that it may offer."""
    if not (Path(training.gpt) / "settings.json").exists():
        gpt = train_gpt(
            texts, training.work, training.choices.schedule("gpt", GPT_SCHEDULE), training.gpt
        )
        return gpt, phrases_of(texts, gpt.tokenizer), texts.usual_words()
    kept = load_model(Path(training.gpt))
    if not kept.gpt.tokenizer.spells_any_text:
        raise DataError(f"The GPT in {training.gpt} is of an earlier format. Leave out --gpt.")
    return kept.gpt, kept.phrases, kept.settings.words


def train_decoders(
    settings: ModelSettings,
    gate: Gate,
    ensemble: ConceptEnsemble,
    training: TextTraining,
    sat_name: str = "sat",
) -> Model:
    """The whole model, with its GPT and a new SAT."""
    texts, features, work = Texts(training.reports), training.features, training.work
    gpt, phrases, words = _gpt_for(texts, training)
    vocabulary = texts.vocabulary()
    settings.tokens, settings.words = vocabulary.tokens, words
    torch.manual_seed(training.choices.seed)
    sat = ShowAttendTell(SatConfig(len(vocabulary), features.channels, features.grid**2))
    model = Model(settings, gate, ensemble, sat, gpt, phrases)
    state_file = work / f"steered-{sat_name}.state"
    train_sat(
        model,
        Texts(training.studies),
        features,
        state_file,
        training.choices.schedule("sat", SAT_SCHEDULE),
    )
    return model
