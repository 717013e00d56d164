"""The captioners of both papers, on cached features, chosen by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cxrcap.models.captioners.captioner import Captioner

from .rio_torto import cross_attention, retrieval
from .selivanov import joint, sat, stacked
from .training import CaptionTraining

DEFAULT_CAPTIONER = "steered"  # SAT and GPT under the calls, which every model has
CAPTIONERS: dict[str, Callable[[CaptionTraining], Captioner]] = {
    "sat": sat,
    "sat-no-head": lambda training: sat(replace(training, labels_first=False)),
    "joint": joint,
    "joint-together": partial(joint, together=True),
    "stacked": stacked,
    "stacked-second-beam": partial(stacked, beam_rank=1),
    "stacked-no-head": lambda training: stacked(replace(training, labels_first=False)),
    "stacked-together": partial(stacked, together=True),
    "retrieval": retrieval,
    "cross-attention": cross_attention,
    "cross-attention-concepts": partial(cross_attention, concept_loss=True),
}
