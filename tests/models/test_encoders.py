import pytest
import torch

from cxrcap.models.encoder import ENCODERS, build_encoder


@pytest.mark.parametrize("name", ENCODERS)
@torch.no_grad()
def test_every_encoder_gives_the_map_that_its_config_promises(name):
    config = ENCODERS[name]
    features, summary = build_encoder(config).eval()(torch.rand(1, 1, config.crop, config.crop))
    assert features.shape == (1, config.channels, config.grid, config.grid)
    assert summary.shape == (1, config.summary_size)
    assert features.isfinite().all()
