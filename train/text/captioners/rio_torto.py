"""The captioners of Rio-Torto et al. (2023), section 2.2."""

from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.models.captioners.cross_attention import CrossAttention
from cxrcap.models.captioners.retrieval import Retrieval

from ...loop.schedule import Schedule
from ..pretrained_gpt import PRETRAINED_GPT
from .language_model import in_captioners_words, language_model
from .targets import Batch, word_loss
from .training import CaptionTraining

_LABELS_SCHEDULE = Schedule(4, 1e-3, 32)
_SCHEDULE = Schedule(1, 2e-4, 16)
# The paper gives no schedule. Its GPT is not fine-tuned alone first, so it takes longer.
_PAPER_SCHEDULE = replace(_SCHEDULE, epochs=10)
_NEW_RATE_SHARE = 2.0  # for the layers that were not pretrained


def retrieval(training: CaptionTraining) -> Retrieval:
    captioner = training.build(Retrieval, archive_size=len(training.rows))
    captioner.films = training.features.pooled()[training.rows]
    for stored, row in zip(captioner.texts, training.rows, strict=True):
        stored[: len(training.texts[row])] = training.texts[row]
    return captioner


def _teach_labels(training: CaptionTraining, captioner: CrossAttention, gpt: str) -> None:
    """The new layers need many steps, and a step on labels alone costs a fraction of a report's."""
    training.fit(
        training.on_films(f"cross-attention-labels-{Path(gpt).name}"),
        captioner,
        lambda batch: word_loss(captioner(batch.maps, batch.texts), batch),
        _LABELS_SCHEDULE,
        labels_alone=True,
    )


def cross_attention(training: CaptionTraining, concept_loss: bool = False) -> CrossAttention:
    """With `concept_loss`, a layer on the last token's state must also give the concepts."""
    gpt, sizes = training.gpt or PRETRAINED_GPT, {}
    if training.is_paper_size:
        model, schedule = in_captioners_words(training, gpt), _PAPER_SCHEDULE
        sizes = {"attention_size": model.config.n_embd, "attention_heads": model.config.n_head}
    else:
        model, schedule = language_model(training, gpt), _SCHEDULE
    pretrained = set(model.requires_grad_(False).parameters())
    captioner = training.build(CrossAttention, model, **sizes)
    for block in model.transformer.h:  # so that GPT starts as it was
        nn.init.zeros_(block.crossattention.output.weight)
        nn.init.zeros_(block.crossattention.output.bias)
    if training.labels_first and not training.is_paper_size:
        _teach_labels(training, captioner, gpt)
    captioner.requires_grad_(True)
    classifier = nn.Linear(model.config.n_embd, training.labels.shape[1])
    nn.init.zeros_(classifier.weight)
    classifier.bias.data = training.labels.mean(dim=0).logit(eps=1e-3)

    def loss(batch: Batch) -> Tensor:
        states = captioner.states(batch.maps, batch.texts)
        logits = classifier(states[range(len(states)), batch.texts.count_nonzero(dim=1) - 2])
        truth = training.labels[batch.rows].to(logits)
        concepts = F.binary_cross_entropy_with_logits(logits, truth)
        return word_loss(model.lm_head(states), batch) + concept_loss * concepts

    name = training.on_films(f"cross-attention{'-concepts' * concept_loss}-{Path(gpt).name}")
    both = nn.ModuleList([captioner, classifier])
    shares = {one: _NEW_RATE_SHARE for one in both.parameters() if one not in pretrained}
    training.fit(name, both, loss, schedule, rate_shares=shares)
    return training.with_threshold(captioner)
