"""A report as a captioner learns it, and how much each of its tokens counts."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention, affirmed_findings
from cxrcap.language.text import split_sentences, to_words
from cxrcap.language.vocabulary import CONTINUE, END, IMPRESSION, OPENING, REPORT, head_of
from cxrcap.models.captioners.beams import MAX_TOKENS

from ...data.studies import Study

# Few of a report's tokens depend on the film. Unweighted, the normal sentences take the gradient.
_HEAD_WEIGHT, _FINDING_WEIGHT = 5.0, 2.0


class Batch(NamedTuple):
    rows: list[int]  # of the studies
    maps: Tensor
    texts: Tensor  # (films, length)
    weights: Tensor  # (films, length); 0 for padding

    def as_far_as(self, token: int) -> "Batch":
        """With nothing after that token in any text."""
        is_kept = (self.texts == token).flip(1).cumsum(dim=1).flip(1) > 0
        length = int(is_kept.sum(dim=1).max())
        texts, weights = ((part * is_kept)[:, :length] for part in (self.texts, self.weights))
        return Batch(self.rows, self.maps, texts, weights)


def stated_findings(text: str) -> list[str]:
    """The scored ones, in the order of a head."""
    affirmed = affirmed_findings(text)
    return [name for name in SCORED if name in affirmed]


def _sentences(sentences: Sequence[str]) -> list[tuple[str, float]]:
    weights = (_FINDING_WEIGHT if stated_findings(s) else 1.0 for s in sentences)
    return [(word, w) for s, w in zip(sentences, weights, strict=True) for word in to_words(s)]


def weighted_tokens(study: Study, labels_first: bool) -> list[tuple[str, float]]:
    """The report as it was written. GPT takes over from SAT halfway through Findings."""
    stated = stated_findings(f"{study.findings}\n{study.impression}") if labels_first else ()
    head = [OPENING, *head_of(map(Mention, stated)), REPORT]
    findings = split_sentences(study.findings)
    half = (len(findings) + 1) // 2
    return [
        *((token, _HEAD_WEIGHT) for token in head),
        *(*_sentences(findings[:half]), (CONTINUE, 1.0), *_sentences(findings[half:])),
        *((IMPRESSION, 1.0), *_sentences(split_sentences(study.impression)), (END, 1.0)),
    ][:MAX_TOKENS]


def word_loss(scores: Tensor, batch: Batch) -> Tensor:
    targets, weights = batch.texts[:, 1:].flatten(), batch.weights[:, 1:].flatten()
    losses = F.cross_entropy(scores.flatten(0, 1), targets, reduction="none")
    return (losses * weights).sum() / weights.sum()
