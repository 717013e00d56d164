"""What every captioner learns from, and what is chosen on studies held back from that."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from scipy.stats import gmean
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from cxrcap.language.vocabulary import END, MARKERS, REPORT, Vocabulary
from cxrcap.models.captioners.captioner import Captioner, CaptionerConfig, Report
from cxrcap.models.captioners.labels import LABELS
from cxrcap.models.captioners.overview import Overview
from cxrcap.models.gpt import GptConfig, Network
from cxrcap.models.search import BEAMS

from ...cluster import accelerator
from ...data.features import Features
from ...data.studies import Study
from ...loop import batches_by_length, fit
from ...loop.schedule import PAPER, USUAL, Choices, Schedule
from ...metrics.overlap import word_overlap
from ..gpt import LENGTH_STEP
from ..texts import MIN_COUNT
from .targets import Batch, stated_findings, weighted_tokens

_HELD_BACK_SHARE, _HELD_BACK_STUDIES = 20, 128  # one study in 20, up to 128
# Without it beam search halves long reports. Short ones get none, as it would make them repeat.
_TOKEN_BONUS, _BONUS_LENGTHS = 1.2, (20, 40)
_BLEU, _LIKELIHOOD = "geometric mean of BLEU-n", "minus the held-back loss"
_HALVINGS = 7  # in the search for a threshold
_MOST_MADE_UP = 2.0  # times as many labels as the reports have
_FILMS_AT_ONCE = 64
_GRID = 8  # a finer map is pooled, as in the paper: attending to it takes most of SAT's time

Kind = TypeVar("Kind", bound=Captioner)


def as_text(sentences: Sequence[str]) -> str:
    return " ".join(f"{sentence}." for sentence in sentences)


@torch.no_grad()
def caption(captioner: Captioner, features: Features, beams: int = BEAMS) -> list[Report]:
    device, batches = accelerator().device, features.batches(_FILMS_AT_ONCE)
    captioner.to(device).eval()
    with accelerator().autocast():
        return [r for maps in batches for r in captioner.reports(maps.to(device), beams)]


@dataclass(frozen=True)
class CaptionTraining:
    studies: Sequence[Study]
    features: Features
    labels: Tensor
    work: Path
    encoder: str  # names the states that depend on it
    choices: Choices = USUAL
    gpt: str | None = None  # a GPT-2 or a model folder; by default each method's own
    # What makes a captioner name findings. `train compare` leaves each out in turn.
    labels_first: bool = True
    weighted: bool = True
    overview: bool = True
    thresholded: bool = True

    @property
    def is_paper_size(self) -> bool:
        return self.choices.size == PAPER

    @cached_property
    def _tokens(self) -> list[list[tuple[str, float]]]:
        return [weighted_tokens(study, self.labels_first) for study in self.studies]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        counts = Counter(word for text in self._tokens for word in dict(text))
        words = {word for word, count in counts.items() if count >= MIN_COUNT} | {"."}
        return Vocabulary([*MARKERS, END, *sorted(words - {*MARKERS, END})])

    @cached_property
    def texts(self) -> list[Tensor]:
        encode = self.vocabulary.encode
        return [torch.tensor(encode(word for word, _ in text)) for text in self._tokens]

    @cached_property
    def rows(self) -> list[int]:
        """The studies with Findings, which is what is scored; or all, if none has any."""
        rows = range(len(self.studies))
        return [row for row in rows if self.studies[row].findings] or list(rows)

    @property
    def held_back(self) -> list[int]:
        return self.rows[::_HELD_BACK_SHARE][:_HELD_BACK_STUDIES]

    def build(self, kind: type[Kind], gpt: Network | None = None, **options: Any) -> Kind:
        """Untrained but for `gpt`. `options` are fields of its `CaptionerConfig`."""
        torch.manual_seed(self.choices.seed)
        length = np.mean([len(self.texts[row]) for row in self.rows])
        config = CaptionerConfig(
            kind.__name__,
            self.vocabulary.tokens,
            self.features.channels,
            min(self.features.grid, _GRID) ** 2,
            token_bonus=float(np.interp(length, _BONUS_LENGTHS, (0, _TOKEN_BONUS))),
            gpt=asdict(GptConfig.of(gpt)) if gpt else {},
            bonus_for_repeats=False,
            overview=self.overview,
            recalls_labels=True,
            **options,
        )
        captioner = kind(config, *([gpt] if gpt else []))
        for part in captioner.modules():
            if isinstance(part, Overview):
                part.standardise_by(self.features.batches())
        return captioner

    def _batch(self, rows: list[int]) -> Batch:
        texts = pad_sequence([self.texts[row] for row in rows], True)
        weights = pad_sequence([torch.tensor([w for _, w in self._tokens[r]]) for r in rows], True)
        padding = (0, (1 - texts.shape[1]) % LENGTH_STEP)
        texts, weights = (F.pad(part, padding) for part in (texts, weights))
        parts = (self.features.maps(rows), texts, weights if self.weighted else weights.sign())
        return Batch(rows, *(part.to(accelerator().device) for part in parts))

    def fit(
        self,
        name: str,
        model: nn.Module,
        loss: Callable[[Batch], Tensor],
        usual: Schedule,
        *,
        labels_alone: bool = False,
        by_bleu: Captioner | None = None,
        rate_shares: Mapping[nn.Parameter, float] | None = None,
    ) -> None:
        """Ends at the checkpoint with the least held-back loss, or where `by_bleu` writes best.

        Methods that share a part give it one `name`, and it is trained once.
        """
        schedule = self.choices.schedule("captioner", usual)
        rows, size = sorted(set(self.rows) - set(self.held_back)), schedule.batch_size

        def batches(some: Sequence[int], seed: int = 0) -> list[list[int]]:
            # Labels need no padding spared, and by length a batch would be all normal or all not.
            lengths = [(0 if labels_alone else len(self.texts[row]), row) for row in some]
            return batches_by_length(lengths, size, seed)

        def loss_of(some: list[int]) -> Tensor:
            batch, (head_end,) = self._batch(some), self.vocabulary.encode([REPORT])
            return loss(batch.as_far_as(head_end) if labels_alone else batch)

        @torch.no_grad()
        def check(_: nn.Module) -> dict[str, float]:
            if by_bleu:
                return {_BLEU: self._bleu(by_bleu)}
            with accelerator().autocast():
                losses = list(map(loss_of, batches(self.held_back)))
            return {_LIKELIHOOD: -float(torch.stack(losses).mean())}

        name += "-no-head" * (not self.labels_first) + "-unweighted" * (not self.weighted)
        fit(
            model.to(accelerator().device),
            [batch for seed in schedule.epoch_seeds() for batch in batches(rows, seed)],
            loss_of,
            learning_rate=schedule.learning_rate,
            seed=schedule.seed,
            rate_shares=rate_shares,
            check=check,
            choose_by=_BLEU if by_bleu else _LIKELIHOOD,
            state_file=self.work / f"{name}.state",
        )

    def on_films(self, name: str) -> str:
        """The name for the state of a part that looks at the features."""
        return f"{name}-{self.encoder}" + "-no-overview" * (not self.overview)

    def _bleu(self, captioner: Captioner) -> float:
        reports = caption(captioner, self.features.subset(self.held_back), beams=1)
        references = [self.studies[row].findings for row in self.held_back]
        scores = word_overlap(references, [as_text(r["findings"]) for r in reports])
        return float(gmean([scores[f"BLEU-{n}"] for n in range(1, 5)]))

    def with_threshold(self, captioner: Kind) -> Kind:
        """Its texts then state about as many findings as the held-back reports do."""
        if not (self.labels_first and self.thresholded):
            return captioner
        studies = [self.studies[row] for row in self.held_back]
        wanted = sum(len(stated_findings(f"{s.findings}\n{s.impression}")) for s in studies)
        self._aim_at(wanted, captioner)
        # A text leaves out some of its labels. Writing is slow, so that is made up for only once.
        reports = caption(captioner, self.features.subset(self.held_back))
        texts = (as_text(report["findings"] + report["impression"]) for report in reports)
        stated = sum(len(stated_findings(text)) for text in texts)
        self._aim_at(round(wanted * min(wanted / max(stated, 1), _MOST_MADE_UP)), captioner)
        return captioner

    @torch.no_grad()
    def _aim_at(self, count: int, captioner: Captioner) -> None:
        """Sets the threshold at which it writes that many labels for the held-back films."""
        device, labels = accelerator().device, set(self.vocabulary.encode(LABELS))
        maps = self.features.maps(self.held_back).to(device)
        captioner.to(device).eval()
        low, high = 0.0, 1.0
        for _ in range(_HALVINGS):
            captioner.config = replace(captioner.config, label_from=(middle := (low + high) / 2))
            with accelerator().autocast():
                written = sum(t in labels for text in captioner.openings(maps) for t in text)
            if written == count:
                break
            low, high = (middle, high) if written > count else (low, middle)
