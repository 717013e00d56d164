"""DenseNet-121 on one grey channel: the only network that sees pixels."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

BACKBONE = "densenet121.ra_in1k"
CHANNELS = 1024
INPUT_SIDE = 224


class Encoder(nn.Module):
    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        backbone = timm.create_model(BACKBONE, pretrained=pretrained, in_chans=1, num_classes=0)
        self.layers = backbone.get_submodule("features")

    def forward(self, films: Tensor, side: int = INPUT_SIDE) -> Tensor:
        """(batch, 1, height, width) in 0..1 -> (batch, CHANNELS, side / 32, side / 32)."""
        films = F.interpolate(films, (side, side), mode="bilinear", antialias=True)
        # Standardising each film removes the brightness and contrast of its source.
        spread, mean = torch.std_mean(films, dim=(1, 2, 3), keepdim=True)
        return self.layers((films - mean) / spread.clamp_min(1e-5))
