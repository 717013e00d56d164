"""The stage of training that makes GPT and SAT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from cxrcap.models.checkpoint import Model, ModelSettings, is_model_folder
from cxrcap.models.ensemble import ConceptEnsemble
from cxrcap.models.gate import Gate
from cxrcap.models.gpt import Gpt
from cxrcap.models.phrases import Phrases
from cxrcap.models.sat import SatConfig, ShowAttendTell

from ..data.corpus import spread
from ..data.features import Features
from ..data.studies import TRAINING_SPLITS, Study, read_studies
from ..loop.schedule import PAPER, USUAL, Choices
from .gpt import GPT_SCHEDULE, phrases_of, train_gpt
from .pretrained_gpt import model_with_gpt
from .sat import SAT_SCHEDULE, train_sat
from .sizes import PAPER_GPT_SCHEDULE, PAPER_SAT_SCHEDULE, gpt_name, paper_sat
from .texts import Texts

# Every word's map comes from this SAT, and at the paper's rate it would hardly leave its start.
_WIDE_SAT_SCHEDULE = replace(PAPER_SAT_SCHEDULE, learning_rate=1e-3)


@dataclass(frozen=True)
class TextTraining:
    reports: Sequence[Study]  # for GPT, which needs neither films nor codes
    studies: Sequence[Study]  # for SAT, one for each film of `features`
    features: Features
    work: Path
    choices: Choices = USUAL
    gpt: str | None = None  # a GPT-2 to fine-tune, or a model folder whose GPT is kept


def training_reports(data: Path, limit: int | None) -> list[Study]:
    return spread([study for study in read_studies(data) if study.split in TRAINING_SPLITS], limit)


def _gpt_for(texts: Texts, training: TextTraining) -> tuple[Gpt, Phrases, list[str]]:
    """With its usual phrases, and the words that it may offer."""
    choices = training.choices
    if is_model_folder(name := gpt_name(training.gpt, choices)):
        kept = model_with_gpt(name)
        return kept.gpt, kept.phrases, kept.settings.words
    usual = PAPER_GPT_SCHEDULE if choices.size == PAPER else GPT_SCHEDULE
    gpt = train_gpt(texts, training.work, choices.schedule("gpt", usual), name)
    return gpt, phrases_of(texts, gpt.tokenizer), texts.usual_words()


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
    config, schedule = SatConfig(len(vocabulary), features.channels, features.grid**2), SAT_SCHEDULE
    if training.choices.size == PAPER:
        config, schedule = replace(config, **paper_sat(features.channels)), _WIDE_SAT_SCHEDULE
    sat = ShowAttendTell(config)
    model = Model(settings, gate, ensemble, sat, gpt, phrases)
    state_file = work / f"steered-{sat_name}.state"
    train_sat(
        model,
        Texts(training.studies),
        features,
        state_file,
        training.choices.schedule("sat", schedule),
    )
    return model
