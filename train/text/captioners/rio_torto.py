"""The captioners of Rio-Torto et al. (2023), section 2.2."""

from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.models.captioners.cross_attention import CrossAttention
from cxrcap.models.captioners.retrieval import Retrieval

from .selivanov import gpt
from .training import CaptionTraining, word_loss

EPOCHS = 2
_RATE = 4e-4


def retrieval(training: CaptionTraining) -> Retrieval:
    captioner = Retrieval(training.config(Retrieval, archive_size=len(training.rows)))
    captioner.films = training.features.pooled()[training.rows]
    for stored, row in zip(captioner.texts, training.rows, strict=True):
        stored[: len(training.texts[row])] = training.texts[row]
    return captioner


def cross_attention(training: CaptionTraining, concept_loss: bool = False) -> CrossAttention:
    """With `concept_loss`, a layer on the last token's state must also give the concepts."""
    model = gpt(training)
    captioner = CrossAttention(training.config(CrossAttention, model), model)
    classifier = nn.Linear(model.config.n_embd, training.labels.shape[1])
    classifier.bias.data = training.labels.mean(dim=0).logit(eps=1e-3)

    def loss(maps: Tensor, texts: Tensor, rows: list[int]) -> Tensor:
        states = captioner.states(maps, texts)
        logits = classifier(states[range(len(rows)), texts.count_nonzero(dim=1) - 2])
        concepts = F.binary_cross_entropy_with_logits(logits, training.labels[rows].to(logits))
        return word_loss(model.lm_head(states), texts) + concept_loss * concepts

    name = f"cross-attention{'-concepts' if concept_loss else ''}-{training.encoder}"
    both = nn.ModuleList([captioner, classifier])
    training.fit(name, both, loss, epochs=EPOCHS, rate=_RATE, judged=captioner)
    return captioner
