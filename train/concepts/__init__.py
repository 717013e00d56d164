"""The concept methods of Rio-Torto et al. (2023), on cached features, chosen by name."""

from collections.abc import Callable
from dataclasses import dataclass

from cxrcap.models.ensemble import NEIGHBOURS, ConceptEnsemble

from . import adversarial, concept_retrieval, image_retrieval, multilabel
from .training import Training

Step = Callable[[ConceptEnsemble, Training], None]


@dataclass(frozen=True)
class Method:
    steps: tuple[Step, ...]
    members: tuple[str, ...]  # in the paper, the second speaks only when the first has nothing
    neighbours: int = image_retrieval.PAPERS_NEIGHBOURS


_BY_FEATURES = image_retrieval.embed_by_features
_AUTOREGRESSIVE = (multilabel.fit_autoregressive, image_retrieval.embed_by_heads)
_BY_CONCEPTS = (concept_retrieval.fit_space, concept_retrieval.point_heads_at_concepts)

DEFAULT_METHOD = "blend"
METHODS = {
    DEFAULT_METHOD: Method((_BY_FEATURES,), ("heads", "neighbours"), NEIGHBOURS),
    "multilabel": Method((multilabel.fit_independent, _BY_FEATURES), ("heads",)),
    "adversarial": Method((adversarial.fit_heads, _BY_FEATURES), ("heads",)),
    "autoregressive": Method(_AUTOREGRESSIVE, ("heads",)),
    "concept-retrieval": Method(_BY_CONCEPTS, ("nearness",)),
    "image-retrieval": Method((_BY_FEATURES,), ("neighbours",)),
    "image-retrieval-autoregressive": Method(_AUTOREGRESSIVE, ("neighbours",)),
    "image-retrieval-concepts": Method(_BY_CONCEPTS, ("neighbours",)),
    "ensemble-multilabel": Method(
        (multilabel.fit_independent, concept_retrieval.fit_space), ("heads", "nearness")
    ),
    "ensemble-autoregressive": Method(_AUTOREGRESSIVE, ("heads", "neighbours")),
    "ensemble-adversarial": Method((adversarial.fit_heads, _BY_FEATURES), ("heads", "neighbours")),
}


def build_ensemble(method: Method, training: Training) -> ConceptEnsemble:
    """Heads that no step fits are those that were trained with the encoder."""
    features, labels = training.features, training.labels
    ensemble = ConceptEnsemble(features.channels, labels.shape[1], len(labels), method.neighbours)
    ensemble.heads.load_state_dict((training.encoders_heads or training.new_heads()).state_dict())
    ensemble.requires_grad_(False)
    pooled = features.pooled()
    ensemble.centre = pooled.mean(dim=0)
    for step in method.steps:
        step(ensemble, training)
    ensemble.set_archive(pooled, labels)
    return ensemble.eval()
