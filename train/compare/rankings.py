"""The rankings that the papers report, each tested by the paired difference of two rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..metrics.scores import Estimate, difference

Table = dict[str, dict[str, Any]]


class Ranking(NamedTuple):
    better: str
    worse: str
    scores: Sequence[str]


def _rankings(scores: Sequence[str], *pairs: tuple[str, str]) -> list[Ranking]:
    return [Ranking(*pair, scores) for pair in pairs]


# Rio-Torto et al., table 1.
CONCEPT_RANKINGS = _rankings(
    ("F1", "secondary F1"),
    ("autoregressive", "multilabel"),
    ("multilabel", "adversarial"),
    ("image-retrieval-autoregressive", "image-retrieval"),
    ("image-retrieval-autoregressive", "image-retrieval-concepts"),
    ("image-retrieval-autoregressive", "concept-retrieval"),
    ("autoregressive", "image-retrieval-autoregressive"),
    ("ensemble-multilabel", "multilabel"),
    ("ensemble-adversarial", "adversarial"),
    ("ensemble-autoregressive", "autoregressive"),
    ("ensemble-autoregressive", "ensemble-multilabel"),
    ("ensemble-autoregressive", "ensemble-adversarial"),
)
CAPTION_RANKINGS = [
    # Selivanov et al., tables 1 and 2, and their discussion of the labels.
    *_rankings(
        ("micro F1", "BLEU-4", "ROUGE-L", "CIDEr"),
        ("stacked", "joint"),
        ("stacked", "sat"),
        ("joint", "sat"),
        ("stacked-together", "joint-together"),
        ("stacked-second-beam", "stacked"),
        ("sat", "sat-no-head"),
        ("stacked", "stacked-no-head"),
    ),
    # Rio-Torto et al., table 2, which has no clinical score.
    *_rankings(
        ("micro F1", "ROUGE-L", "BERTScore"),
        ("cross-attention", "retrieval"),
        ("cross-attention-concepts", "cross-attention"),
        ("cross-attention:dinov2_small", "cross-attention:densenet121"),
        ("cross-attention-concepts:densenet121", "cross-attention:densenet121"),
    ),
]


def _verdict(gap: Estimate) -> str:
    low, high = gap.interval
    return "holds" if low > 0 else "reversed" if high < 0 else "not shown"


def _tested(
    rows: Mapping[str, Mapping[str, Any]], rankings: Sequence[Ranking]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for better, worse, scores in rankings:
        for score in scores:
            first, second = (rows.get(name, {}).get(score) for name in (better, worse))
            if isinstance(first, Estimate) and isinstance(second, Estimate):
                gap = difference(first, second)
                row = {"difference": gap, "verdict": _verdict(gap)}
                yield f"{better} over {worse}, {score}", row


def ranking_table(rows: Table, rankings: Sequence[Ranking]) -> Table:
    """For each ranking whose methods were both scored."""
    return dict(_tested(rows, rankings))
