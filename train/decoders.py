"""Train SAT and fine-tune GPT on prepared reports."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, GPT2Model

from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention
from cxrcap.language.rules import fixed_sentence
from cxrcap.language.vocabulary import (
    CONTINUE,
    IMPRESSION,
    MARKERS,
    Vocabulary,
    prompt_of,
    words_of,
)
from cxrcap.models.gpt import CONTEXT_LENGTH, Gpt
from cxrcap.models.heads import AutoregressiveHeads
from cxrcap.models.phrases import LENGTHS, Phrases
from cxrcap.models.sat import SatConfig, ShowAttendTell
from cxrcap.writer import encode_heads, encode_sentences, sat_head

from .loop import fit
from .reports import PreparedReport, prepare_report
from .studies import Study

PRETRAINED_GPT = "distilbert/distilgpt2"
SAT_EPOCHS = 12
GPT_EPOCHS = 5
MIN_WORD_COUNT = 3
_ATTENTION_WEIGHT = 0.5
# Drafts give few details, so each report is also learned with fewer than it has.
_DETAIL_CHOICES = ((), ("side",), ("severity", "side", "zone"), (), ("side", "zone"), ("severity",))

Versions = list[PreparedReport]
Example = TypeVar("Example")


def prepare_versions(study: Study) -> Versions:
    return [prepare_report(study.findings, study.impression, kinds) for kinds in _DETAIL_CHOICES]


def build_vocabulary(reports: Sequence[Versions]) -> Vocabulary:
    counts = Counter(
        word
        for versions in reports
        for word in {w for r in versions for w in words_of(r.summary + r.rest + r.impression)}
    )
    words = {word for word, count in counts.items() if count >= MIN_WORD_COUNT}
    words.update(words_of(fixed_sentence(Mention(name)) for name in SCORED))
    return Vocabulary([*MARKERS, *sorted(words)])


def count_phrases(reports: Sequence[Versions], vocabulary: Vocabulary) -> Phrases:
    """The share of reports that hold each run of words, for runs that several do."""
    counts: Counter[tuple[int, ...]] = Counter()
    for report, *_ in reports:
        routine = report.rest if report.head else report.summary + report.rest
        sentences = [tuple(vocabulary.encode([".", *words_of([text])])) for text in routine]
        counts.update(
            {s[i : i + n] for s in sentences for n in LENGTHS for i in range(len(s) - n + 1)}
        )
    usual = sorted(run for run, count in counts.items() if count >= MIN_WORD_COUNT)
    phrases = Phrases(len(usual))
    for row, run in enumerate(usual):
        phrases.runs[row, : len(run)] = torch.tensor(run)
        phrases.shares[row] = counts[run] / len(reports)
    return phrases


def _batches(examples: list[tuple[int, Example]], size: int, seed: int) -> list[list[Example]]:
    """Examples, given with their lengths, in batches of like length to spare padding."""
    shuffler = random.Random(seed)
    examples.sort(key=lambda example: example[0] + 3 * shuffler.random())
    batches = [[e for _, e in examples[i : i + size]] for i in range(0, len(examples), size)]
    shuffler.shuffle(batches)
    return batches


def _version(reports: Sequence[Versions], index: int, epoch: int) -> PreparedReport:
    return reports[index][(index + epoch) % len(_DETAIL_CHOICES)]


def train_sat(
    reports: Sequence[Versions],
    features: Tensor,
    heads: AutoregressiveHeads,
    concepts: Sequence[str],
    vocabulary: Vocabulary,
    work: Path,
    device: torch.device,
    epochs: int | None = None,
) -> ShowAttendTell:
    """SAT also learns a share of GPT's sentences, so that it can give their attention."""
    batches = []
    for epoch in range(epochs or SAT_EPOCHS):
        examples, chooser = [], random.Random(epoch)
        for film in range(len(reports)):
            report = _version(reports, film, epoch)
            later = [text for text in report.rest + report.impression if chooser.random() < 0.3]
            for position, text in enumerate(report.summary + later):
                head = sat_head(text, opens_report=position == 0 and bool(report.summary))
                examples.append((len(text.split()), (film, head, text)))
        batches += _batches(examples, 48, epoch)

    torch.manual_seed(0)
    sat = ShowAttendTell(SatConfig(len(vocabulary))).to(device)
    evidence_of = {f"<{name}>": concepts.index(name) for name in SCORED}

    def loss_of(batch: list[tuple[int, list[str], str]]) -> Tensor:
        films, sentence_heads, texts = zip(*batch, strict=True)
        seen = features[list(films)].to(device).float()
        words = encode_sentences(texts, vocabulary).to(device)
        scores, attention = sat(seen, encode_heads(sentence_heads, vocabulary).to(device), words)
        loss = F.cross_entropy(scores.flatten(0, 1), words.flatten(), ignore_index=0)

        # The head gives the words away, so attention needs its own reason to find the finding.
        rows = [row for row, head in enumerate(sentence_heads) if head[0] in evidence_of]
        if rows:
            columns = [evidence_of[sentence_heads[row][0]] for row in rows]
            with torch.no_grad():
                evidence = heads.evidence(seen[rows])[range(len(rows)), columns].flatten(1)
            misses = -(evidence.softmax(dim=1)[:, None] * (attention[rows] + 1e-8).log()).sum(dim=2)
            loss = loss + _ATTENTION_WEIGHT * misses[words[rows] != 0].mean()
        return loss

    fit(sat, batches, loss_of, learning_rate=3e-3, state_file=work / "sat.state")
    return sat


@torch.no_grad()
def _cut_pretrained_gpt(vocabulary: Vocabulary) -> Gpt:
    """DistilGPT2's first layers, with each word starting as the mean of its byte-pair pieces."""
    tokenizer = AutoTokenizer.from_pretrained(PRETRAINED_GPT)
    source = GPT2Model.from_pretrained(PRETRAINED_GPT).state_dict()
    pieces = [
        tokenizer.encode(token if token in ".,;:" else " " + token.strip("<>").replace("_", " "))
        for token in vocabulary.tokens
    ]
    source["wte.weight"] = torch.stack([source["wte.weight"][ids].mean(dim=0) for ids in pieces])
    source["wte.weight"][: len(MARKERS)] += 0.05 * torch.randn_like(
        source["wte.weight"][: len(MARKERS)]
    )
    source["wpe.weight"] = source["wpe.weight"][:CONTEXT_LENGTH]
    # The last norm was tuned to the sixth layer's output, and swamps the second's.
    source["ln_f.weight"].fill_(0.5)
    source["ln_f.bias"].zero_()
    gpt = Gpt(len(vocabulary))
    gpt.transformer.load_state_dict({name: source[name] for name in gpt.transformer.state_dict()})
    return gpt


def train_gpt(
    reports: Sequence[Versions],
    vocabulary: Vocabulary,
    work: Path,
    device: torch.device,
    epochs: int | None = None,
) -> Gpt:
    batches = []
    for epoch in range(epochs or GPT_EPOCHS):
        examples = []
        for index in range(len(reports)):
            report = _version(reports, index, epoch)
            if report.rest:
                text = [*words_of(report.rest), IMPRESSION, *words_of(report.impression)]
                tokens = vocabulary.encode(prompt_of(report.head, report.summary) + text)
                examples.append((len(tokens), torch.tensor(tokens[:CONTEXT_LENGTH])))
        batches += _batches(examples, 12, epoch)

    torch.manual_seed(0)
    gpt = _cut_pretrained_gpt(vocabulary).to(device)
    (handover,) = vocabulary.encode([CONTINUE])

    def loss_of(batch: list[Tensor]) -> Tensor:
        tokens = pad_sequence(batch, batch_first=True).to(device)
        continuation = (tokens[:, :-1] == handover).cumsum(dim=1) > 0
        targets = tokens[:, 1:] * continuation
        return F.cross_entropy(gpt(tokens[:, :-1]).flatten(0, 1), targets.flatten(), ignore_index=0)

    fit(gpt, batches, loss_of, learning_rate=6e-4, state_file=work / "gpt.state")
    return gpt
