"""Train SAT on radiologists' sentences."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.drafting.writer import encode_heads, encode_sentences, sat_head
from cxrcap.language import rules
from cxrcap.language.findings import SCORED
from cxrcap.language.vocabulary import Vocabulary
from cxrcap.language.wording import noun_phrase, restate, with_article
from cxrcap.models.checkpoint import Model

from ..cluster import accelerator
from ..data.features import Features
from ..loop import batches_by_length, fit
from ..loop.schedule import Schedule
from .attention import lung_coordinates, wanted_attention
from .reports import PreparedReport
from .texts import Texts, random_call

SAT_SCHEDULE = Schedule(5, 6e-3, 8)  # a batch is of films, each with several sentences
_ATTENTION_WEIGHT = 0.5


class _Target(NamedTuple):
    text: str
    is_written: bool = True  # if not, SAT only learns where its words look


def _targets(report: PreparedReport, texts: Texts, chooser: random.Random) -> Iterator[_Target]:
    """The film's own sentences, and others' for calls that a reader might make on it."""
    for one in report.statements:
        is_whole = noun_phrase(one.text) != one.text
        if text := one.text if is_whole else restate(one.bare, one.mention):
            yield _Target(text)
    yield _Target(texts.denial(chooser.choice(rules.DENIALS)[0], chooser))
    own = [mention.finding for mention in report.stated]
    for names in (own or list(SCORED), list(SCORED)):
        mention, kind = random_call(chooser.choice(names), chooser)
        yield _Target(said := texts.statement(mention, kind, chooser))
    # What GPT writes, or what follows "with", is run back through SAT for its attention.
    phrase = rules.short_form(mention, said)
    by_gpt = [phrase, phrase, with_article(noun_phrase(said) or phrase)]
    by_gpt += [*report.no_acute[:1], *report.routine[:1], rules.NO_DEFINITE_ACUTE_FINDING]
    yield _Target(chooser.choice(by_gpt), is_written=False)


def train_sat(
    model: Model,
    texts: Texts,
    features: Features,
    state_file: Path,
    schedule: Schedule,
) -> None:
    """`features` has a film for each of the reports."""
    batches = []
    for epoch in schedule.epoch_seeds():
        chooser = random.Random(epoch)
        films = [
            (row, list(_targets(one, texts, chooser))) for row, one in enumerate(texts.reports)
        ]
        longest = [max(len(target.text.split()) for target in some) for _, some in films]
        batches += batches_by_length(
            list(zip(longest, films, strict=True)), schedule.batch_size, epoch
        )

    sat = model.sat.to(device := accelerator().device).requires_grad_(True)
    vocabulary = Vocabulary(model.settings.tokens)
    scored = [model.settings.concepts.index(name) for name in SCORED]

    def loss_of(batch: list[tuple[int, list[_Target]]]) -> Tensor:
        rows = [row for row, _ in batch]
        maps, lungs = (
            features.maps(rows),
            list(map(lung_coordinates, features.geometry(rows).zones)),
        )
        with torch.no_grad():
            evidence = model.ensemble.heads.evidence(maps)[:, scored].float()
        films = [film for film, (_, some) in enumerate(batch) for _ in some]
        sentences, written = zip(*(target for _, some in batch for target in some), strict=True)
        inputs = sat.attention_inputs(maps.to(device), evidence.to(device)).of(films)
        words = encode_sentences(sentences, vocabulary).to(device)
        heads = encode_heads(list(map(sat_head, sentences)), vocabulary).to(device)
        scores, attention = sat(inputs, heads, words)
        wanted = [
            wanted_attention(text, evidence[film], *lungs[film])
            for text, film in zip(sentences, films, strict=True)
        ]
        misses = F.kl_div(
            (attention + 1e-9).log(), pad_sequence(wanted, True).to(device), reduction="sum"
        )
        targets = words * torch.tensor(written, device=device)[:, None]
        word_loss = F.cross_entropy(scores.flatten(0, 1), targets.flatten(), ignore_index=0)
        return word_loss + _ATTENTION_WEIGHT * misses / words.count_nonzero()

    fit(
        sat,
        batches,
        loss_of,
        learning_rate=schedule.learning_rate,
        seed=schedule.seed,
        state_file=state_file,
    )
