"""The captioners of Selivanov et al. (2023)."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cxrcap.language.vocabulary import CONTINUE, REPORT
from cxrcap.models.captioners.captioner import Captioner
from cxrcap.models.captioners.gpt_steps import gpt_scores
from cxrcap.models.captioners.joint import Joint
from cxrcap.models.captioners.sat_alone import SatAlone
from cxrcap.models.captioners.stacked import Stacked

from ...loop.schedule import Schedule
from ..sizes import PAPER_SAT_SCHEDULE, gpt_name, paper_sat
from .language_model import language_model
from .targets import word_loss
from .training import CaptionTraining

_SAT_SCHEDULE = Schedule(8, 5e-3, 16)
# The paper gives no schedule for these two, so both sizes have the same.
_FUSION_SCHEDULE = Schedule(1, 2e-3, 16)
_TOGETHER_SCHEDULE = replace(_FUSION_SCHEDULE, learning_rate=1e-4)


def _sizes(training: CaptionTraining) -> dict[str, Any]:
    return {"sat": paper_sat(training.features.channels)} if training.is_paper_size else {}


def _teach(
    training: CaptionTraining,
    name: str,
    captioner: Captioner,
    schedule: Schedule,
    scores: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> None:
    """By teacher forcing. The paper keeps the checkpoint with the best BLEU."""
    training.fit(
        training.on_films(name),
        captioner,
        lambda batch: word_loss((scores or captioner)(batch.maps, batch.texts), batch),
        schedule,
        by_bleu=captioner if training.is_paper_size else None,
    )


def _trained_sat(training: CaptionTraining) -> SatAlone:
    captioner = training.build(SatAlone, **_sizes(training))
    schedule = PAPER_SAT_SCHEDULE if training.is_paper_size else _SAT_SCHEDULE
    _teach(training, "sat", captioner, schedule)
    return captioner


def sat(training: CaptionTraining) -> SatAlone:
    return training.with_threshold(_trained_sat(training))


def joint(training: CaptionTraining, together: bool = False) -> Joint:
    gpt = gpt_name(training.gpt, training.choices)
    model = language_model(training, gpt).requires_grad_(together)
    captioner = training.build(Joint, model, **_sizes(training))
    captioner.sat = _trained_sat(training).requires_grad_(together)
    name = f"joint{'-together' * together}-{Path(gpt).name}"
    _teach(training, name, captioner, _TOGETHER_SCHEDULE if together else _FUSION_SCHEDULE)
    return training.with_threshold(captioner)


def stacked(training: CaptionTraining, together: bool = False, beam_rank: int = 0) -> Stacked:
    """At the paper's size it takes GPT's second-best beam, as the paper does."""
    gpt = gpt_name(training.gpt, training.choices)
    model, rank = language_model(training, gpt), 1 if training.is_paper_size else beam_rank
    captioner = training.build(Stacked, model, beam_rank=rank, **_sizes(training))
    captioner.sat = _trained_sat(training)
    head_end, handover = training.vocabulary.encode([REPORT, CONTINUE])

    def scores(maps: Tensor, texts: Tensor) -> Tensor:
        """GPT reads the words that SAT predicts, after true labels, which it must trust."""
        by_sat, passed = captioner.sat(maps, texts), (texts == handover).cumsum(dim=1) > 0
        in_head = (texts == head_end).flip(1).cumsum(dim=1).flip(1) > 0
        predicted = torch.cat([texts[:, :1], by_sat.argmax(dim=2)], dim=1)
        by_gpt = gpt_scores(model, texts.where(in_head | passed, predicted)[:, :-1])
        return by_gpt.where(passed[:, :-1, None], by_sat)

    if together:
        name = f"stacked-together-{Path(gpt).name}"
        _teach(training, name, captioner, _TOGETHER_SCHEDULE, scores)
    return training.with_threshold(captioner)
