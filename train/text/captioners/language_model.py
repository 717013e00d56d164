"""GPT fine-tuned alone, as a language model of the reports in the captioners' words."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor

from cxrcap.models.captioners.gpt_steps import gpt_scores
from cxrcap.models.checkpoint import is_model_folder
from cxrcap.models.gpt import Network
from cxrcap.models.tokenizer import GptTokenizer

from ...loop.schedule import Schedule
from ..pretrained_gpt import pretrained_gpt
from ..sizes import PAPER_GPT_SCHEDULE
from .targets import Batch, word_loss
from .training import CaptionTraining

_SCHEDULE = Schedule(3, 4e-4, 16)
_AGAIN = replace(_SCHEDULE, epochs=1)  # for a model's GPT, which has read the reports already


def in_captioners_words(training: CaptionTraining, name: str) -> Network:
    return pretrained_gpt(name, GptTokenizer.of_words(training.vocabulary.tokens))


def language_model(training: CaptionTraining, name: str) -> Network:
    model = in_captioners_words(training, name)

    def loss(batch: Batch) -> Tensor:
        return word_loss(gpt_scores(model, batch.texts[:, :-1]), batch)

    small = _AGAIN if is_model_folder(name) else _SCHEDULE
    schedule = PAPER_GPT_SCHEDULE if training.is_paper_size else small
    training.fit(f"language-model-{Path(name).name}", model, loss, schedule)
    return model
