"""What every captioner learns from, and how its checkpoint is chosen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.stats import gmean
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import Mention, affirmed_findings
from cxrcap.language.text import split_sentences
from cxrcap.language.vocabulary import (
    CONTINUE,
    END,
    IMPRESSION,
    MARKERS,
    OPENING,
    REPORT,
    Vocabulary,
    head_of,
    words_of,
)
from cxrcap.models.captioners.beams import MAX_TOKENS
from cxrcap.models.captioners.captioner import Captioner, CaptionerConfig, Report
from cxrcap.models.gpt import GptConfig, Network
from cxrcap.models.search import BEAMS

from ...cluster import accelerator
from ...data.features import Features
from ...data.studies import Study
from ...loop import batches_by_length, fit
from ...loop.schedule import USUAL, Choices, Schedule
from ...metrics.overlap import word_overlap
from ..pretrained_gpt import PRETRAINED_GPT
from ..texts import MIN_COUNT

_BATCH_SIZE = 16
_CHOICE_SHARE, _CHOICE_STUDIES = 20, 128  # one study in 20 is kept back, up to 128
# Without it beam search halves long reports. Short ones get none, as it would make them repeat.
_TOKEN_BONUS, _BONUS_LENGTHS = 1.2, (20, 40)
_CHOICE = "geometric mean of BLEU-n"

Loss = Callable[[Tensor, Tensor, list[int]], Tensor]  # of maps, texts, and their studies' rows


def tokens_of(study: Study, labels_first: bool) -> list[str]:
    """The report as it was written. GPT takes over from SAT halfway through Findings."""
    stated = affirmed_findings(f"{study.findings}\n{study.impression}") if labels_first else ()
    findings = split_sentences(study.findings)
    half = (len(findings) + 1) // 2
    return [
        *(OPENING, *head_of(Mention(name) for name in SCORED if name in stated), REPORT),
        *(*words_of(findings[:half]), CONTINUE, *words_of(findings[half:])),
        *(IMPRESSION, *words_of(split_sentences(study.impression)), END),
    ][:MAX_TOKENS]


def word_loss(scores: Tensor, texts: Tensor) -> Tensor:
    return F.cross_entropy(scores.flatten(0, 1), texts[:, 1:].flatten(), ignore_index=0)


def as_text(sentences: Sequence[str]) -> str:
    return " ".join(f"{sentence}." for sentence in sentences)


@torch.no_grad()
def caption(captioner: Captioner, features: Features, beams: int = BEAMS) -> list[Report]:
    device = accelerator().device
    captioner.to(device).eval()
    return [r for maps in features.batches() for r in captioner.reports(maps.to(device), beams)]


@dataclass(frozen=True)
class CaptionTraining:
    studies: Sequence[Study]
    features: Features
    labels: Tensor
    work: Path
    encoder: str  # names the states that depend on it
    choices: Choices = USUAL
    labels_first: bool = True
    gpt: str = PRETRAINED_GPT

    @cached_property
    def vocabulary(self) -> Vocabulary:
        counts = Counter(word for s in self.studies for word in set(tokens_of(s, False)))
        words = {word for word, count in counts.items() if count >= MIN_COUNT} | {"."}
        return Vocabulary([*MARKERS, END, *sorted(words - {*MARKERS, END})])

    @cached_property
    def texts(self) -> list[Tensor]:
        tokens = (tokens_of(study, self.labels_first) for study in self.studies)
        return [torch.tensor(self.vocabulary.encode(text)) for text in tokens]

    @cached_property
    def rows(self) -> list[int]:
        """The studies with Findings, which is what is scored; or all, if none has any."""
        rows = range(len(self.studies))
        return [row for row in rows if self.studies[row].findings] or list(rows)

    def config(
        self, kind: type[Captioner], gpt: Network | None = None, **options: int
    ) -> CaptionerConfig:
        torch.manual_seed(self.choices.seed)
        shape = (self.features.channels, self.features.grid**2)
        length = np.mean([len(self.texts[row]) for row in self.rows])
        bonus = float(np.interp(length, _BONUS_LENGTHS, (0, _TOKEN_BONUS)))
        tokens = self.vocabulary.tokens
        sizes = asdict(GptConfig.of(gpt)) if gpt else {}
        return CaptionerConfig(
            kind.__name__, tokens, *shape, token_bonus=bonus, gpt=sizes, **options
        )

    def fit(
        self,
        name: str,
        model: nn.Module,
        loss: Loss,
        *,
        epochs: int,
        rate: float,
        judged: Captioner | None = None,
    ) -> None:
        """Ends at the checkpoint where `judged`, decoding greedily, scores best.

        Methods that share a part give it one `name`, and it is trained once.
        """
        choice = self.rows[::_CHOICE_SHARE][:_CHOICE_STUDIES]
        rows = [(len(self.texts[row]), row) for row in sorted(set(self.rows) - set(choice))]
        schedule = self.choices.schedule("captioner", Schedule(epochs, rate, _BATCH_SIZE))
        rounds, device = schedule.epoch_seeds(), accelerator().device

        def loss_of(batch: list[int]) -> Tensor:
            texts = pad_sequence([self.texts[row] for row in batch], batch_first=True)
            return loss(self.features.maps(batch).to(device), texts.to(device), batch)

        def check(_: nn.Module) -> dict[str, float]:
            assert judged
            reports = caption(judged, self.features.subset(choice), beams=1)
            references = [self.studies[row].findings for row in choice]
            scores = word_overlap(references, [as_text(r["findings"]) for r in reports])
            return {_CHOICE: float(gmean([scores[f"BLEU-{n}"] for n in range(1, 5)]))}

        fit(
            model.to(device),
            [
                batch
                for epoch in rounds
                for batch in batches_by_length(rows, schedule.batch_size, epoch)
            ],
            loss_of,
            learning_rate=schedule.learning_rate,
            seed=schedule.seed,
            check=check if judged else None,
            choose_by=_CHOICE,
            state_file=self.work / f"{name}{'' if self.labels_first else '-no-head'}.state",
        )

    def teach(self, name: str, captioner: Captioner, *, epochs: int, rate: float) -> None:
        """By teacher forcing."""
        self.fit(
            f"{name}-{self.encoder}",
            captioner,
            lambda maps, texts, _: word_loss(captioner(maps, texts), texts),
            epochs=epochs,
            rate=rate,
            judged=captioner,
        )
