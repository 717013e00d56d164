"""Fine-tune GPT."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.language.vocabulary import UNKNOWN
from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.models.gpt import Gpt, GptConfig, Network
from cxrcap.models.phrases import LENGTHS, Phrases
from cxrcap.models.tokenizer import GptTokenizer

from ..cluster import accelerator
from ..loop import batches_by_length, fit
from ..loop.schedule import Schedule
from .pretrained_gpt import PRETRAINED_GPT, pretrained_gpt, report_tokenizer
from .texts import MIN_COUNT, Example, Texts, report_text

GPT_SCHEDULE = Schedule(4, 4e-4, 16)
LENGTH_STEP = 8  # a CPU compiles its products anew for each shape of batch
_EMBEDDING_RATE_SHARE = 3.0  # markers and whole words are new


def _encoded(example: Example, tokenizer: GptTokenizer, length: int) -> tuple[Tensor, Tensor]:
    """The tokens, and how much each counts in the loss."""
    tokens: list[int] = []
    weights: list[float] = []
    for given, written in example.parts:
        for part, weight in ((given, 0.0), (written, example.weight)):
            tokens += (encoded := tokenizer.encode(part))
            weights += [weight * (token != tokenizer.markers[UNKNOWN]) for token in encoded]
    return torch.tensor(tokens[:length]), torch.tensor(weights[:length])


def fine_tune(
    network: Network,
    tokenizer: GptTokenizer,
    texts: Texts,
    state_file: Path,
    schedule: Schedule,
) -> None:
    batches = []
    for epoch in schedule.epoch_seeds():
        rows = [_encoded(one, tokenizer, network.config.n_positions) for one in texts.epoch(epoch)]
        batches += batches_by_length(
            [(len(row[0]), row) for row in rows], schedule.batch_size, epoch
        )
    network.to(device := accelerator().device).requires_grad_(True)
    # Not each batch's own mean, under which a token of a long report would count for less.
    usual = sum(float(w.sum()) for batch in batches for _, w in batch) / sum(map(len, batches))

    def loss_of(batch: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        tokens, weights = (pad_sequence(list(p), True).to(device) for p in zip(*batch, strict=True))
        padding = (0, (1 - tokens.shape[1]) % LENGTH_STEP)
        tokens, weights = F.pad(tokens, padding), F.pad(weights, padding)
        scores = network(tokens[:, :-1], use_cache=False).logits
        losses = F.cross_entropy(scores.flatten(0, 1), tokens[:, 1:].flatten(), reduction="none")
        return (losses * weights[:, 1:].flatten()).sum() / (usual * len(batch))

    fit(
        network,
        batches,
        loss_of,
        learning_rate=schedule.learning_rate,
        seed=schedule.seed,
        rate_shares={network.transformer.wte.weight: _EMBEDDING_RATE_SHARE},
        state_file=state_file,
    )


def train_gpt(texts: Texts, work: Path, schedule: Schedule, name: str = PRETRAINED_GPT) -> Gpt:
    """`name` is a GPT-2 on the Hugging Face hub, or its folder."""
    pieces = [piece for report in texts.reports for piece in report_text(report)]
    pieces += [piece for example in texts.drafts(0) for piece in example.pieces]
    tokenizer = report_tokenizer(name, [piece for piece in pieces if not piece.startswith("<")])
    network = pretrained_gpt(name, tokenizer)
    fine_tune(network, tokenizer, texts, work / f"{Path(name).name}.state", schedule)
    return Gpt.of(network, tokenizer, _graph_for(network))


def _graph_for(network: Network) -> bytes:
    """An export takes ten seconds, and the shipped graph serves any GPT of its shape."""
    shipped = load_model(shipped_model()).gpt
    if (
        shipped.graph
        and replace(GptConfig.of(network), vocab_size=len(shipped.tokenizer)) == shipped.config
    ):
        return shipped.graph
    from cxrcap.models.gpt_export import export_gpt  # slow to import

    return export_gpt(network)


def phrases_of(texts: Texts, tokenizer: GptTokenizer) -> Phrases:
    """The share of reports that hold each run of tokens, for runs that several do."""

    def runs(pieces: Sequence[str]) -> set[tuple[int, ...]]:
        row = tuple(tokenizer.encode(pieces))
        return {row[at : at + n] for n in LENGTHS for at in range(len(row) - n + 1)}

    counts = Counter(run for report in texts.reports for run in runs(report_text(report)))
    # Drafts repeat a report's sentences, so they add only how a sentence begins after its cue.
    markers = set(tokenizer.markers.values())
    counts.update(run for one in texts.drafts(0) for run in runs(one.pieces) if run[0] in markers)
    unknown = tokenizer.markers[UNKNOWN]
    usual = sorted(run for run, n in counts.items() if n >= MIN_COUNT and run[-1] != unknown)
    phrases = Phrases(len(usual))
    phrases.runs[:] = torch.tensor([(*run, 0, 0)[: max(LENGTHS)] for run in usual]).view(
        -1, max(LENGTHS)
    )
    phrases.shares[:] = torch.tensor([counts[run] for run in usual]) / len(texts.reports)
    return phrases
