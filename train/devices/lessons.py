"""A batch and a loss for each network that is trained, made from films and their drafts."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.draft import Draft
from cxrcap.drafting.writer import encode_heads, encode_sentences, sat_head
from cxrcap.engine import Engine
from cxrcap.imaging.radiograph import Pixels
from cxrcap.language.findings import SCORED
from cxrcap.language.prompts import report_prompt, typed_report
from cxrcap.language.text import split_sentences
from cxrcap.language.vocabulary import Vocabulary
from cxrcap.models.checkpoint import load_torch_encoder


class Lesson(NamedTuple):
    network: nn.Module
    batch: Sequence[Tensor]
    loss: Callable[..., Tensor]  # of the network and each part of the batch


def encoder_lesson(engine: Engine, folder: Path, squares: Sequence[Pixels]) -> Lesson:
    """The labels are drawn at random, so that there is much to learn from them."""
    encoder = load_torch_encoder(folder, engine.model.settings)
    network = nn.ModuleList([encoder, deepcopy(engine.model.ensemble.heads)])
    shape = (len(squares), len(engine.model.settings.concepts))
    labels = torch.randint(2, shape, generator=torch.Generator().manual_seed(0)).float()

    def loss(network: nn.ModuleList, films: Tensor, labels: Tensor) -> Tensor:
        features = network[0](films)[0]
        with torch.autocast(films.device.type, enabled=False):  # as in training
            return F.binary_cross_entropy_with_logits(network[1](features.float()), labels)

    return Lesson(network, (torch.from_numpy(np.stack(squares))[:, None], labels), loss)


def sat_lesson(engine: Engine, drafts: Sequence[Draft]) -> Lesson:
    model, vocabulary = engine.model, Vocabulary(engine.model.settings.tokens)
    said = [(draft, one) for draft in drafts for one in split_sentences(draft.findings)]
    maps = torch.from_numpy(np.stack([draft.reading.features for draft, _ in said])).float()
    scored = [model.settings.concepts.index(name) for name in SCORED]
    sentences = [sentence for _, sentence in said]
    batch = (
        maps,
        model.ensemble.heads.evidence(maps)[:, scored],
        encode_heads(list(map(sat_head, sentences)), vocabulary),
        encode_sentences(sentences, vocabulary),
    )

    def loss(sat: Any, maps: Tensor, evidence: Tensor, heads: Tensor, words: Tensor) -> Tensor:
        return _word_loss(sat(sat.attention_inputs(maps, evidence), heads, words)[0], words)

    return Lesson(deepcopy(model.sat), batch, loss)


def gpt_lesson(engine: Engine, drafts: Sequence[Draft]) -> Lesson:
    gpt = engine.model.gpt
    reports = ([*report_prompt(None), *typed_report(draft.findings)] for draft in drafts)
    tokens = pad_sequence([torch.tensor(gpt.tokenizer.encode(one)) for one in reports], True)

    def loss(network: nn.Module, tokens: Tensor) -> Tensor:
        return _word_loss(network(tokens[:, :-1], use_cache=False).logits, tokens[:, 1:])

    return Lesson(gpt.network(), (tokens,), loss)


def _word_loss(scores: Tensor, words: Tensor) -> Tensor:
    return F.cross_entropy(scores.flatten(0, 1), words.flatten(), ignore_index=0)
