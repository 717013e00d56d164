"""Train SAT and fine-tune GPT."""

import random
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.drafting.writer import encode_heads, encode_sentences, sat_head
from cxrcap.language.findings import SCORED
from cxrcap.language.vocabulary import CONTINUE, IMPRESSION, MARKERS, Vocabulary
from cxrcap.models.checkpoint import Model, ModelSettings
from cxrcap.models.ensemble import ConceptEnsemble
from cxrcap.models.gate import Gate
from cxrcap.models.gpt import CONTEXT_LENGTH, Gpt
from cxrcap.models.sat import SatConfig, ShowAttendTell

from ..cluster import accelerator
from ..data.features import Features
from ..data.studies import Study
from ..loop import batches_by_length, fit
from .attention import wanted_attention
from .pretrained_gpt import cut_pretrained_gpt
from .texts import Texts, tokens_of

SAT_EPOCHS = 10
GPT_EPOCHS = 6
_ATTENTION_WEIGHT = 0.5


def train_sat(
    model: Model,
    texts: Texts,
    features: Features,
    state_file: Path,
    epochs: int | None = None,
    rate_share: float = 1.0,
) -> None:
    """SAT also learns a share of GPT's sentences, so that it can give their attention."""
    batches = []
    for epoch in range(epochs or SAT_EPOCHS):
        examples, chooser = [], random.Random(epoch)
        for film, report in enumerate(texts.epoch(epoch)):
            later = [text for text in report.rest + report.impression if chooser.random() < 0.25]
            for position, text in enumerate(report.summary + later):
                head = sat_head(text, opens_report=position < len(report.summary))
                examples.append((len(text.split()), (film, head, text)))
        batches += batches_by_length(examples, 32, epoch)

    sat = model.sat.to(device := accelerator().device).requires_grad_(True)
    vocabulary = Vocabulary(model.settings.tokens)
    scored = [model.settings.concepts.index(name) for name in SCORED]

    def loss_of(batch: list[tuple[int, list[str], str]]) -> Tensor:
        films, heads, sentences = (list(part) for part in zip(*batch, strict=True))
        maps = features.maps(films)
        evidence = model.ensemble.heads.evidence(maps)[:, scored].float()
        view = sat.view(maps.to(device), evidence.to(device))
        words = encode_sentences(sentences, vocabulary).to(device)
        scores, attention = sat(view, encode_heads(heads, vocabulary).to(device), words)
        wanted = pad_sequence(list(map(wanted_attention, sentences, evidence)), True)
        misses = F.kl_div((attention + 1e-9).log(), wanted.to(device), reduction="sum")
        word_loss = F.cross_entropy(scores.flatten(0, 1), words.flatten(), ignore_index=0)
        return word_loss + _ATTENTION_WEIGHT * misses / words.count_nonzero()

    fit(sat, batches, loss_of, learning_rate=6e-3 * rate_share, state_file=state_file)


def train_gpt(
    gpt: Gpt,
    texts: Texts,
    vocabulary: Vocabulary,
    work: Path,
    epochs: int | None = None,
    rate_share: float = 1.0,
) -> Gpt:
    batches = []
    for epoch in range(epochs or GPT_EPOCHS):
        rows = [vocabulary.encode(tokens_of(one)) for one in texts.epoch(epoch) if one.impression]
        examples = [(len(row), torch.tensor(row[:CONTEXT_LENGTH])) for row in rows]
        batches += batches_by_length(examples, 8, epoch)

    gpt.to(device := accelerator().device).requires_grad_(True)
    handover, turn = vocabulary.encode([CONTINUE, IMPRESSION])

    def loss_of(batch: list[Tensor]) -> Tensor:
        tokens = pad_sequence(batch, batch_first=True).to(device)
        continuation = (tokens[:, :-1] == handover).cumsum(dim=1) > 0
        its_own = (tokens[:, 1:] >= len(MARKERS)) | (tokens[:, 1:] == turn)  # labels are given
        targets = tokens[:, 1:] * (continuation & its_own)
        return F.cross_entropy(gpt(tokens[:, :-1]).flatten(0, 1), targets.flatten(), ignore_index=0)

    fit(gpt, batches, loss_of, learning_rate=1e-3 * rate_share, state_file=work / "gpt.state")
    return gpt


def train_decoders(
    settings: ModelSettings,
    gate: Gate,
    ensemble: ConceptEnsemble,
    studies: Sequence[Study],
    features: Features,
    work: Path,
    epochs: int | None,
    sat_name: str = "sat",
) -> Model:
    """The whole model, with a new GPT and SAT."""
    texts = Texts(studies)
    vocabulary = texts.vocabulary()
    settings.tokens = vocabulary.tokens
    gpt = train_gpt(cut_pretrained_gpt(vocabulary), texts, vocabulary, work, epochs)
    torch.manual_seed(0)
    sat = ShowAttendTell(SatConfig(len(vocabulary), features.channels, features.grid**2))
    model = Model(settings, gate, ensemble, sat, gpt, texts.phrases(vocabulary))
    train_sat(model, texts, features, work / f"steered-{sat_name}.state", epochs)
    return model
