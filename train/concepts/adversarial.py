"""The top-K concepts, with a discriminator that knows which go together (section 2.1.1)."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from cxrcap.models.ensemble import ConceptEnsemble

from .training import Training

TOP_K = 100
_HIDDEN = 128
_WEIGHT = 0.01


def fit_heads(ensemble: ConceptEnsemble, training: Training) -> None:
    """The rarer concepts stay at their base rates."""
    heads, count = training.new_heads(), min(TOP_K, training.labels.shape[1])
    heads.conditioning.requires_grad_(False)
    torch.manual_seed(training.choices.seed)
    layers = [nn.Linear(count, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()]
    discriminator = nn.Sequential(*layers, nn.Linear(_HIDDEN, 1))

    def loss_of(rows: list[int]) -> Tensor:
        logits, real = heads(training.features.maps(rows))[:, :count], training.labels[rows, :count]
        # Drawn as 0 or 1, or the discriminator would only need to spot a fraction.
        chances = logits.sigmoid()
        drawn = chances.detach().bernoulli() + chances - chances.detach()
        telling = F.softplus(-discriminator(real)) + F.softplus(discriminator(drawn.detach()))
        # Each side learns with the other held still, so one optimiser serves both.
        held = {name: weights.detach() for name, weights in discriminator.named_parameters()}
        passing = F.softplus(-functional_call(discriminator, held, drawn))
        return (
            F.binary_cross_entropy_with_logits(logits, real) + _WEIGHT * (telling + passing).mean()
        )

    training.fit("adversarial", nn.ModuleList([heads, discriminator]), loss_of)
    ensemble.heads.load_state_dict(heads.state_dict())
