"""The captioners of Selivanov et al. (2023)."""

from pathlib import Path

import torch
from torch import Tensor

from cxrcap.language.vocabulary import CONTINUE
from cxrcap.models.captioners.gpt_steps import gpt_scores
from cxrcap.models.captioners.joint import Joint
from cxrcap.models.captioners.sat_alone import SatAlone
from cxrcap.models.captioners.stacked import Stacked
from cxrcap.models.gpt import Network
from cxrcap.models.tokenizer import GptTokenizer

from ..pretrained_gpt import pretrained_gpt
from .training import CaptionTraining, word_loss

SAT_EPOCHS = 6
GPT_EPOCHS = 3
_GPT_RATE = 4e-4
_TOGETHER_RATE = 1e-4


def sat(training: CaptionTraining) -> SatAlone:
    captioner = SatAlone(training.config(SatAlone))
    training.teach("sat", captioner, epochs=SAT_EPOCHS, rate=5e-3)
    return captioner


def gpt(training: CaptionTraining) -> Network:
    """Fine-tuned alone, as a language model of the reports in SAT's words."""
    model = pretrained_gpt(training.gpt, GptTokenizer.of_words(training.vocabulary.tokens))

    def loss(_maps: Tensor, texts: Tensor, _rows: list[int]) -> Tensor:
        return word_loss(gpt_scores(model, texts[:, :-1]), texts)

    name = f"language-model-{Path(training.gpt).name}"
    training.fit(name, model, loss, epochs=GPT_EPOCHS, rate=_GPT_RATE)
    return model


def joint(training: CaptionTraining, together: bool = False) -> Joint:
    model = gpt(training).requires_grad_(together)
    captioner = Joint(training.config(Joint, model), model)
    captioner.sat = sat(training).requires_grad_(together)
    name, rate = ("joint-together", _TOGETHER_RATE) if together else ("joint", 2e-3)
    training.teach(name, captioner, epochs=1, rate=rate)
    return captioner


def stacked(training: CaptionTraining, together: bool = False, beam_rank: int = 0) -> Stacked:
    model = gpt(training)
    captioner = Stacked(training.config(Stacked, model, beam_rank=beam_rank), model)
    captioner.sat = sat(training)
    (handover,) = training.vocabulary.encode([CONTINUE])

    def loss(maps: Tensor, texts: Tensor, _rows: list[int]) -> Tensor:
        """Both go on learning, and GPT reads the words that SAT predicts, not the true ones."""
        by_sat, passed = captioner.sat(maps, texts), (texts == handover).cumsum(dim=1) > 0
        read = texts.where(passed, torch.cat([texts[:, :1], by_sat.argmax(dim=2)], dim=1))
        by_gpt = gpt_scores(model, read[:, :-1])
        return word_loss(by_gpt.where(passed[:, :-1, None], by_sat), texts)

    if together:
        name = f"stacked-together-{training.encoder}"
        training.fit(name, captioner, loss, epochs=1, rate=_TOGETHER_RATE, judged=captioner)
    return captioner
