"""Grad-CAM for many concepts from one encoder pass."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from .heads import AutoregressiveHeads


def grad_cams(
    heads: AutoregressiveHeads, features: Tensor, concepts: Sequence[int]
) -> NDArray[np.float32]:
    """(concepts, rows, columns) in 0..1. Only the heads lie after the feature map."""
    feature_map = nn.Identity()
    copies = features.detach().repeat(len(concepts), 1, 1, 1).requires_grad_()
    targets = [ClassifierOutputTarget(index) for index in concepts]
    with torch.enable_grad(), GradCAM(nn.Sequential(feature_map, heads), [feature_map]) as cam:
        return np.asarray(cam(copies, targets), dtype=np.float32)
