"""The network that sees the chest: a pretrained backbone, given one grey channel."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..errors import MissingExtraError, ModelError


@dataclass(frozen=True)
class EncoderConfig:
    kind: str  # a key of `_KINDS`
    backbone: str  # the pretrained weights, by their name in timm or their own library
    side: int  # of the input
    grid: int  # cells a side of the feature map
    channels: int
    summary_size: int
    crop: int = 256  # the side of the square that it is given, and resizes
    rate_share: float = 0.5  # of the heads' learning rate, for the top of a plain backbone
    # For a `HubEncoder`: transformers' config, and what its preprocessing makes of black and white.
    architecture: dict[str, Any] | None = None
    black: Sequence[float] = ()
    white: Sequence[float] = ()


DEFAULT_ENCODER = "efficientnet_b0"
ENCODERS = {
    DEFAULT_ENCODER: EncoderConfig("fine", "efficientnet_b0.ra_in1k", 256, 16, 256, 1688),
    "efficientnet_b0_384": EncoderConfig(
        "fine", "efficientnet_b0.ra_in1k", 384, 24, 256, 1688, 384
    ),
    "densenet121": EncoderConfig("plain", "densenet121.ra_in1k", 224, 7, 1024, 1024),
    "vgg16": EncoderConfig("plain", "vgg16.tv_in1k", 224, 7, 512, 512),
    "inception_v3": EncoderConfig("plain", "inception_v3.tv_in1k", 299, 8, 2048, 2048),
    "resnet101": EncoderConfig("plain", "resnet101.a1_in1k", 224, 7, 2048, 2048),
    "xrv_mimic": EncoderConfig("xrv", "densenet121-res224-mimic_ch", 224, 7, 1024, 1024),
    "dinov2_small": EncoderConfig("dinov2", "facebook/dinov2-small", 224, 16, 384, 384, 256, 0.06),
    "dinov2_base": EncoderConfig("dinov2", "facebook/dinov2-base", 378, 27, 768, 768, 384, 0.05),
    "convnext_tiny": EncoderConfig(
        "plain", "convnext_tiny.fb_in22k_ft_in1k", 384, 12, 768, 768, 384, 0.25
    ),
    "efficientnetv2_s": EncoderConfig(
        "plain", "tf_efficientnetv2_s.in21k_ft_in1k", 384, 12, 1280, 1280, 384, 0.8
    ),
}


def standardise(films: Tensor) -> Tensor:
    """Removes the brightness and contrast of each film's source."""
    centred = films - films.mean(dim=(2, 3), keepdim=True)
    return centred / centred.square().mean(dim=(2, 3), keepdim=True).sqrt().clamp_min(1e-5)


def _backbone(config: EncoderConfig, pretrained: bool, **options: Any) -> nn.Module:
    import timm  # takes seconds, and drafting on a CPU does without

    return timm.create_model(config.backbone, pretrained, in_chans=1, num_classes=0, **options)


def as_map(hidden: Tensor) -> Tensor:
    """A backbone's last output as (batch, channels, grid, grid)."""
    if hidden.ndim == 3:  # patch tokens, after any class and register tokens
        grid = math.isqrt(hidden.shape[1])
        return hidden[:, -grid * grid :].mT.unflatten(2, (grid, grid))
    return hidden if hidden.shape[2] == hidden.shape[3] else hidden.permute(0, 3, 1, 2)


def _pointwise(inputs: int, outputs: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel_size=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class FineEncoder(nn.Module):
    """EfficientNet with three depths merged into one map, twice as fine as its last."""

    def __init__(self, config: EncoderConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        backbone = _backbone(config, pretrained, drop_path_rate=0.15)
        stages = list(backbone.get_submodule("blocks").children())
        stem, stem_norm, top, top_norm = map(
            backbone.get_submodule, ("conv_stem", "bn1", "conv_head", "bn2")
        )
        self.early = nn.Sequential(stem, stem_norm, *stages[:2])
        self.eighth = stages[2]
        self.sixteenth = nn.Sequential(*stages[3:5])
        self.deep = nn.Sequential(*stages[5:], top, top_norm)
        self.small_things = nn.Sequential(_pointwise(40, 96), nn.MaxPool2d(2))
        self.context = _pointwise(1280, config.channels)
        self.merge = _pointwise(96 + 112 + config.channels, config.channels)

    def forward(self, films: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, 1, side, side) in 0..1 -> the map (batch, channels, grid, grid) and a summary."""
        eighth = self.eighth(self.early(standardise(films)))
        sixteenth = self.sixteenth(eighth)
        deep = self.deep(sixteenth)
        context = F.interpolate(self.context(deep), scale_factor=2, mode="bilinear")
        features = self.merge(torch.cat([self.small_things(eighth), sixteenth, context], dim=1))
        depths = (eighth, sixteenth, deep, features)
        return features, torch.cat([depth.mean(dim=(2, 3)) for depth in depths], dim=1)


class PlainEncoder(nn.Module):
    """A backbone's last feature map, as it is."""

    def __init__(self, config: EncoderConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.layers = self._build(pretrained)

    def _build(self, pretrained: bool) -> nn.Module:
        if self.config.backbone.startswith(("convnext", "tf_efficientnet")):
            return _backbone(self.config, pretrained, global_pool="", drop_path_rate=0.2)
        network = _backbone(self.config, pretrained, global_pool="")
        return getattr(network, "features", network)

    def _map(self, films: Tensor) -> Tensor:
        return self.layers(standardise(films))

    def forward(self, films: Tensor) -> tuple[Tensor, Tensor]:
        if films.shape[-1] != self.config.side:
            films = F.interpolate(films, self.config.side, mode="bilinear", antialias=True)
        features = self._map(films)
        return features, features.mean(dim=(2, 3))


class XrayVisionEncoder(PlainEncoder):
    def _build(self, pretrained: bool) -> nn.Module:
        try:
            from torchxrayvision.models import DenseNet
        except ImportError as error:
            raise MissingExtraError("TorchXRayVision") from error
        return DenseNet(weights=self.config.backbone if pretrained else None).features

    def _map(self, films: Tensor) -> Tensor:
        return self.layers(2048 * films - 1024).relu()  # the range that it learned from


class Dinov2Encoder(PlainEncoder):
    def _build(self, pretrained: bool) -> nn.Module:
        from transformers import Dinov2Config, Dinov2Model

        if pretrained:
            network = Dinov2Model.from_pretrained(self.config.backbone, drop_path_rate=0.15)
            # They are resized at every step, which is slow to differentiate.
            network.embeddings.position_embeddings.requires_grad_(False)
            return network
        width = self.config.channels
        return Dinov2Model(
            Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
        )

    def _map(self, films: Tensor) -> Tensor:
        return as_map(self.layers(standardise(films).expand(-1, 3, -1, -1)).last_hidden_state)


class HubEncoder(PlainEncoder):
    """Any vision model that transformers can load, which includes timm's."""

    def _build(self, pretrained: bool) -> nn.Module:
        from transformers import AutoConfig, AutoModel

        architecture = AutoConfig.for_model(**self.config.architecture or {})
        if not pretrained:
            return AutoModel.from_config(architecture, dtype=torch.float32)
        network, loading = AutoModel.from_pretrained(
            self.config.backbone, config=architecture, dtype=torch.float32, output_loading_info=True
        )
        # transformers fills these with noise, and goes on. The pooler is not used.
        if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
            raise ModelError(f"{self.config.backbone} lacks weights, such as {missing[0]}.")
        return network

    def _map(self, films: Tensor) -> Tensor:
        black, white = (
            films.new_tensor(shade)[:, None, None]
            for shade in (self.config.black, self.config.white)
        )
        options, architecture = {}, self.config.architecture or {}
        if "noise" in inspect.signature(self.layers.forward).parameters:
            # A masked autoencoder sorts its patches by this, and would otherwise shuffle them.
            count = (self.config.side // architecture["patch_size"]) ** 2
            options["noise"] = torch.arange(count).to(films).expand(len(films), -1)
        return as_map(self.layers(black + films * (white - black), **options).last_hidden_state)


Encoder = FineEncoder | PlainEncoder
_KINDS: dict[str, type[Encoder]] = {
    "fine": FineEncoder,
    "plain": PlainEncoder,
    "xrv": XrayVisionEncoder,
    "dinov2": Dinov2Encoder,
    "hub": HubEncoder,
}


def build_encoder(config: EncoderConfig, pretrained: bool = False) -> Encoder:
    return _KINDS[config.kind](config, pretrained)
