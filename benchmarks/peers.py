"""What drafting is timed against. Random weights cost the same as trained ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from transformers import (
    CvtConfig,
    CvtModel,
    DeiTConfig,
    GPT2Config,
    GPT2LMHeadModel,
    VisionEncoderDecoderConfig,
    VisionEncoderDecoderModel,
)

from cxrcap import Engine
from cxrcap.draft import Draft
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import load_anatomy, load_model, load_torch_encoder, shipped_model
from cxrcap.models.runtime import torch_encoder

Captioner = Callable[[Sequence[str]], object]

TOKENS = 50
_LENGTH = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "pad_token_id": 50256}


def _pixels(files: Sequence[str], side: int, device: torch.device) -> torch.Tensor:
    images = [np.asarray(Image.open(file).convert("RGB").resize((side, side))) for file in files]
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def deit_distilgpt2(device: torch.device) -> Captioner:
    """The fastest design in the two papers: float32, greedy, no heat maps."""
    deit = DeiTConfig(hidden_size=384, num_attention_heads=6, intermediate_size=1536)
    config = VisionEncoderDecoderConfig.from_encoder_decoder_configs(deit, GPT2Config(n_layer=6))
    model = VisionEncoderDecoderModel(config).to(device).eval()
    return lambda files: model.generate(
        _pixels(files, 224, device), decoder_start_token_id=50256, **_LENGTH
    ).tolist()


def cvt2distilgpt2(device: torch.device) -> Captioner:
    """CvT-21 at 384 px, a projection, and DistilGPT2 with four beams."""
    encoder = CvtModel(CvtConfig(depth=[1, 4, 16])).to(device).eval()
    project = torch.nn.Linear(384, 768, device=device)
    decoder = GPT2LMHeadModel(GPT2Config(n_layer=6, add_cross_attention=True)).to(device).eval()

    @torch.no_grad()
    def caption(files: Sequence[str]) -> object:
        seen = project(encoder(_pixels(files, 384, device)).last_hidden_state.flatten(2).mT)
        start = torch.full((len(files), 1), 50256, device=device)
        return decoder.generate(start, encoder_hidden_states=seen, num_beams=4, **_LENGTH).tolist()

    return caption


class _Centre(torch.nn.Module):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features - features.mean(dim=(2, 3), keepdim=True).detach()


def library_grad_cams(engine: Engine, draft: Draft) -> np.ndarray:
    """The scored findings' maps from pytorch-grad-cam, with a backward pass for each."""
    concepts, layer = engine.model.settings.concepts, _Centre()
    targets = [ClassifierOutputTarget(concepts.index(name)) for name in SCORED]
    copies = torch.tensor(draft.reading.features).float().repeat(len(SCORED), 1, 1, 1)
    with GradCAM(torch.nn.Sequential(layer, engine.model.ensemble.heads), [layer]) as cam:
        return cam(copies.requires_grad_(), targets)


def plain_engine(device: torch.device) -> Engine:
    """The shipped model in torch and transformers, with no guesses and nothing remembered."""
    folder = shipped_model()
    model = load_model(folder)
    model.gpt, model.phrases.guess = replace(model.gpt, graph=None), lambda _: ()
    encoder = torch_encoder(load_torch_encoder(folder, model.settings), device)
    segment = load_anatomy(folder) if model.settings.anatomy else None
    engine = Engine(model, encoder, device, segment=segment)
    continuer = engine._writer.continuer
    continuer._remembered = continuer._write
    return engine


def plain_cxrcap(device: torch.device) -> Captioner:
    engine = plain_engine(device)
    return lambda files: [library_grad_cams(engine, engine.draft(file)) for file in files]


PEERS = {
    "DeiT-small + DistilGPT2": deit_distilgpt2,
    "CvT2DistilGPT2": cvt2distilgpt2,
    "cxrcap, run the plain way": plain_cxrcap,
}
