"""Each finding's heat map: in closed form where that is exact, and else by pytorch-grad-cam."""

from collections.abc import Sequence

from torch import Tensor

from ..draft import CamMethod
from ..models.ensemble import ConceptEnsemble
from ..models.gradcam import backpropagated_cams, grad_cams

_LIBRARY_CLASSES = {
    CamMethod.GRAD_CAM: "GradCAM",
    CamMethod.GRAD_CAM_PLUS_PLUS: "GradCAMPlusPlus",
    CamMethod.HIRES_CAM: "HiResCAM",
}


def heat_maps(
    ensemble: ConceptEnsemble,
    features: Tensor,
    evidence: Tensor,
    concepts: Sequence[int],
    method: CamMethod,
) -> Tensor:
    """(concepts, rows, columns) in 0..1, from a batch of one film's features and evidence."""
    if method is CamMethod.GRAD_CAM and ensemble.is_linear:
        return grad_cams(evidence[0, list(concepts)])
    return backpropagated_cams(ensemble, features, concepts, _LIBRARY_CLASSES[method])
