"""Outlines the lungs and heart: most of a ResNet-18 under a feature pyramid (Lin et al. 2017)."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import ModelError
from ..imaging.chest import Organ, Segment, Segmentation
from ..imaging.radiograph import Pixels
from .encoder import standardise
from .runtime import Encode

_BACKBONE = "resnet18.a1_in1k"
_DEPTHS = (256, 128, 64)  # channels at a 16th, 8th and quarter of the side
_WIDTH = 48
_GLARE_FROM = -2.0  # a logit; it is asked only of photographs, where glare is far from rare
_LABELS_SHAPE = (256, 256)  # finer than the input, as the logits place an edge within a pixel


class AnatomyNetwork(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        import timm  # takes seconds, and drafting does without

        super().__init__()
        self.backbone = timm.create_model(
            _BACKBONE, pretrained, in_chans=1, features_only=True, out_indices=(1, 2, 3)
        )
        self.context = nn.Conv2d(_DEPTHS[0], _WIDTH, kernel_size=1)
        self.lateral = nn.ModuleList(nn.Conv2d(depth, _WIDTH, kernel_size=1) for depth in _DEPTHS)
        self.merge = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(_WIDTH, _WIDTH, kernel_size=3, padding=1, bias=False),
                nn.BatchNorm2d(_WIDTH),
                nn.ReLU(),
            )
            for _ in _DEPTHS
        )
        self.head = nn.Conv2d(_WIDTH, len(Organ) + 2, kernel_size=1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, 1, side, side) -> at a quarter of the side, organs' logits; tilt and glare."""
        depths = self.backbone(standardise(pictures))[::-1]
        merged = self.context(depths[0].mean(dim=(2, 3), keepdim=True))
        for depth, lateral, merge in zip(depths, self.lateral, self.merge, strict=True):
            if merged.shape[-1] > 1:
                merged = F.interpolate(merged, scale_factor=2, mode="bilinear")
            merged = merge(lateral(depth) + merged)
        maps = self.head(merged)
        return maps[:, : len(Organ)], maps[:, len(Organ) :]


def segmenter(network: Encode) -> Segment:
    def segment(square: Pixels) -> Segmentation:
        logits, others = (
            np.asarray(cv2.resize(maps[0].permute(1, 2, 0).numpy(), _LABELS_SHAPE), np.float32)
            for maps in network(torch.from_numpy(square)[None, None])
        )
        if not np.isfinite(logits).all() or not np.isfinite(others).all():
            raise ModelError("The model gave values that are not numbers, so there is no draft.")
        glare = others[..., 1] > _GLARE_FROM
        return Segmentation(logits.argmax(axis=2).astype(np.uint8), others[..., 0], glare)

    return segment
