"""Fine-tune the encoder together with the concept heads."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.encoder import INPUT_SIDE, Encoder
from cxrcap.models.heads import AutoregressiveHeads

from .augment import place, random_look, random_placement
from .films import REPORTED, LabelledFilm, label_matrix, load_squares
from .loop import fit

COARSE_SIDE = 128
COARSE_EPOCHS = 2
FINE_EPOCHS = 7
_EARLY_LAYERS = ("conv0", "norm0", "denseblock1", "transition1")
_RARE_IN_REPORTS = ("nodule_or_mass", "pneumothorax", "edema")
_DETAIL_WEIGHT = 0.2
_BOX_WEIGHT = 0.3
_MASK_SIDE = 56


class _Classifier(nn.Module):
    """Encoder and heads, plus a bias a source, so that no source's base rates reach the pixels."""

    def __init__(self, films: Sequence[LabelledFilm], concepts: Sequence[str]) -> None:
        super().__init__()
        self.films, self.concepts = films, list(concepts)
        self.squares = load_squares([film.path for film in films])
        self.labels = label_matrix(films, concepts)
        names = [REPORTED, *sorted({film.source for film in films} - {REPORTED})]
        self.sources = torch.tensor([names.index(film.source) for film in films])
        self.weights = torch.tensor(
            [1.0 if name in (*SCORED, ABNORMAL) else _DETAIL_WEIGHT for name in concepts]
        )
        self.encoder = Encoder(pretrained=True)
        self.heads = AutoregressiveHeads(len(concepts))
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)
        base_rates = [self.labels[self.sources == i].nanmean(dim=0) for i in range(len(names))]
        self.source_bias = nn.Parameter(torch.stack(base_rates).nan_to_num(0.5).logit(eps=0.003))

    def loss(self, batch: Tensor, side: int) -> Tensor:
        device = self.source_bias.device
        placement = random_placement(len(batch))
        films = place(random_look(self.squares[batch]), placement)
        features = self.encoder(films.to(device), side)
        logits = self.heads(features) + self.source_bias[self.sources[batch]]
        labels = self.labels[batch].to(device)
        errors = F.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
        label_loss = (errors * labels.isfinite() * self.weights.to(device)).sum()
        box_loss = self._box_loss(batch, placement, self.heads.evidence(features))
        return (label_loss + _BOX_WEIGHT * box_loss) / len(batch)

    def _box_loss(self, batch: Tensor, placement: Tensor, evidence: Tensor) -> Tensor:
        """How little of a finding's evidence lies in the radiologist's boxes."""
        loss = evidence.new_zeros(())
        for row, index in enumerate(batch.tolist()):
            boxes = self.films[index].boxes
            for finding in sorted({box[0] for box in boxes}):
                mask = torch.zeros(1, 1, _MASK_SIDE, _MASK_SIDE)
                for box in boxes:
                    if box[0] == finding:
                        x, y, width, height = (round(part * _MASK_SIDE) for part in box[1:])
                        mask[..., y : y + height + 1, x : x + width + 1] = 1
                mask = place(mask, placement[row : row + 1])
                inside = F.adaptive_avg_pool2d(mask, evidence.shape[-1]).flatten().to(loss.device)
                shares = evidence[row, self.concepts.index(finding)].flatten().softmax(dim=0)
                loss = loss - (shares @ inside / inside.max().clamp_min(1e-6) + 1e-4).log()
        return loss


def _schedule(
    films: Sequence[LabelledFilm], epochs: int, others_per_report: float, fine: bool, size: int
) -> list[Tensor]:
    """Each epoch holds every reported film and a draw of the others that favours the sick."""
    generator = torch.Generator().manual_seed(int(fine))
    reported = torch.tensor([film.source == REPORTED for film in films])
    weights = torch.tensor(
        [
            (2.0 if film.labels[ABNORMAL] else 1.0)
            * (2.0 if any(film.labels.get(name) for name in _RARE_IN_REPORTS) else 1.0)
            * (0.3 if fine and film.low_resolution else 1.0)
            for film in films
        ]
    )
    others = min(int(others_per_report * reported.sum()), int((~reported).sum()))
    order = []
    for _ in range(epochs):
        epoch = reported.nonzero().flatten()
        if others:
            drawn = torch.multinomial(weights * ~reported, others, generator=generator)
            epoch = torch.cat([epoch, drawn])
        order.append(epoch[torch.randperm(len(epoch), generator=generator)])
    return list(torch.cat(order).split(size))


def train_encoder(
    films: Sequence[LabelledFilm],
    concepts: Sequence[str],
    work: Path,
    device: torch.device,
    epochs: int | None = None,
) -> tuple[Encoder, AutoregressiveHeads]:
    """Most films at a small size first, which is three times as fast, then the full size."""
    model = _Classifier(films, concepts).to(device).to(memory_format=torch.channels_last)
    fit(
        model,
        _schedule(films, epochs or COARSE_EPOCHS, others_per_report=3.4, fine=False, size=24),
        lambda batch: model.loss(batch, COARSE_SIDE),
        learning_rate=5e-4,
        state_file=work / "encoder-coarse.state",
    )
    # The early layers cost two fifths of a step and have little left to learn.
    for name in _EARLY_LAYERS:
        model.encoder.layers.get_submodule(name).requires_grad_(False)
    fit(
        model,
        _schedule(films, epochs or FINE_EPOCHS, others_per_report=0.8, fine=True, size=16),
        lambda batch: model.loss(batch, INPUT_SIDE),
        learning_rate=3e-4,
        state_file=work / "encoder-fine.state",
    )
    assert model.heads.evidence.bias is not None
    model.heads.evidence.bias.data += model.source_bias.data[0]
    return model.encoder, model.heads
