"""Grad-CAM for every concept at once."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .ensemble import ConceptEnsemble


def grad_cams(evidence: Tensor) -> Tensor:
    """Evidence maps (concepts, rows, columns) -> Grad-CAMs of the same shape, in 0..1.

    The layer explained is the feature map less its mean, so that a finding which is nowhere
    likely still has a likeliest place. A head's gradient, averaged over places, is that head's
    own weights. So weighting the channels by it gives the evidence map, with no backward pass.
    """
    maps = (evidence - evidence.mean(dim=(1, 2), keepdim=True)).relu()
    return maps / maps.amax(dim=(1, 2), keepdim=True).clamp_min(1e-7)


def backpropagated_cams(
    ensemble: ConceptEnsemble, features: Tensor, concepts: Sequence[int], library_class: str
) -> Tensor:
    """One film's maps of the same layer for any head, by a class of pytorch-grad-cam."""
    import pytorch_grad_cam  # takes seconds, and the closed form does without
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    targets = list(map(ClassifierOutputTarget, concepts))
    with torch.inference_mode(False), torch.enable_grad():
        scorer = _Scorer(ensemble)
        copies = features.repeat(len(concepts), 1, 1, 1).requires_grad_()
        with getattr(pytorch_grad_cam, library_class)(scorer, [scorer.centred]) as cam:
            return torch.from_numpy(cam(copies, targets))


class _Scorer(nn.Module):
    """One is made for each film: the library hooks `centred`, and threads share the ensemble."""

    def __init__(self, ensemble: ConceptEnsemble) -> None:
        super().__init__()
        self.ensemble, self.centred = ensemble, nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        mean = features.mean(dim=(2, 3), keepdim=True).detach()
        scores = self.ensemble.differentiable_scores(self.centred(features - mean) + mean)
        # Pooling divides gradients by the places, which takes them under Grad-CAM++'s epsilon.
        return scores * features.shape[2:].numel()
