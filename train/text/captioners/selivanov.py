"""The captioners of Selivanov et al. (2023)."""

import torch
from torch import Tensor

from cxrcap.language.vocabulary import CONTINUE
from cxrcap.models.captioners.joint import Joint
from cxrcap.models.captioners.sat_alone import SatAlone
from cxrcap.models.captioners.stacked import Stacked
from cxrcap.models.gpt import Gpt

from ..pretrained_gpt import cut_pretrained_gpt
from .training import CaptionTraining, word_loss

SAT_EPOCHS = 6
GPT_EPOCHS = 3
_TOGETHER_RATE = 3e-4


def sat(training: CaptionTraining) -> SatAlone:
    captioner = SatAlone(training.config(SatAlone))
    training.teach("sat", captioner, epochs=SAT_EPOCHS, rate=5e-3)
    return captioner


def gpt(training: CaptionTraining) -> Gpt:
    """Fine-tuned alone, as a language model of the reports."""
    model = cut_pretrained_gpt(training.vocabulary)

    def loss(_maps: Tensor, texts: Tensor, _rows: list[int]) -> Tensor:
        return word_loss(model(texts[:, :-1]), texts)

    training.fit("language-model", model, loss, epochs=GPT_EPOCHS, rate=2e-3)
    return model


def joint(training: CaptionTraining, together: bool = False) -> Joint:
    captioner = Joint(training.config(Joint))
    captioner.sat = sat(training).requires_grad_(together)
    captioner.gpt = gpt(training).requires_grad_(together)
    name, rate = ("joint-together", _TOGETHER_RATE) if together else ("joint", 2e-3)
    training.teach(name, captioner, epochs=1, rate=rate)
    return captioner


def stacked(training: CaptionTraining, together: bool = False, beam_rank: int = 0) -> Stacked:
    captioner = Stacked(training.config(Stacked, beam_rank=beam_rank))
    captioner.sat, captioner.gpt = sat(training), gpt(training)
    (handover,) = training.vocabulary.encode([CONTINUE])

    def loss(maps: Tensor, texts: Tensor, _rows: list[int]) -> Tensor:
        """Both go on learning, and GPT reads the words that SAT predicts, not the true ones."""
        by_sat, passed = captioner.sat(maps, texts), (texts == handover).cumsum(dim=1) > 0
        read = texts.where(passed, torch.cat([texts[:, :1], by_sat.argmax(dim=2)], dim=1))
        return word_loss(captioner.gpt(read[:, :-1]).where(passed[:, :-1, None], by_sat), texts)

    if together:
        name = f"stacked-together-{training.encoder}"
        training.fit(name, captioner, loss, epochs=1, rate=_TOGETHER_RATE, judged=captioner)
    return captioner
