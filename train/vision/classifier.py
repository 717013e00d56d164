"""An encoder under the concept heads, as it is trained, and what it is trained to do."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxrcap.language.concepts import ConceptKey
from cxrcap.models.checkpoint import Model
from cxrcap.models.encoder import Encoder, EncoderConfig
from cxrcap.models.gate import NOTICES
from cxrcap.models.heads import AutoregressiveHeads, pool

from ..data.films import SIDE_TASKS
from .examples import Batch

_BOX_WEIGHT = 0.4
_LABEL_WEIGHT_BESIDE_TEACHERS = 0.3
_TEMPERATURE = 2.0  # so that the order among unlikely films is learned too
_MAP_WEIGHT = 0.5


class CachedMaps(nn.Module):
    """Stands in for a frozen encoder. Its maps are standardised, so one learning rate suits any."""

    scale: Tensor
    centre: Tensor

    def __init__(self, config: EncoderConfig, sample: Tensor) -> None:
        super().__init__()
        self.config = config
        scale, centre = torch.std_mean(sample, dim=(0, 2, 3), keepdim=True)
        self.register_buffer("scale", scale + scale.mean() / 10)
        self.register_buffer("centre", centre)

    def forward(self, maps: Tensor) -> tuple[Tensor]:
        return ((maps - self.centre) / self.scale,)


class Classifier(nn.Module):
    """Encoder and heads, plus a bias a source, so that no source's base rates reach the pixels."""

    def __init__(
        self, base_rates: Tensor, concept_count: int, encoder: Encoder | CachedMaps
    ) -> None:
        super().__init__()
        self.encoder, config = encoder, encoder.config
        self.heads = AutoregressiveHeads(config.channels, concept_count)
        self.side_tasks = nn.Conv2d(config.channels, len(SIDE_TASKS), kernel_size=1)
        for parameter in (*self.heads.parameters(), *self.side_tasks.parameters()):
            nn.init.zeros_(parameter)  # random heads would first undo the pretraining
        self.dropout = nn.Dropout2d(0.1)
        self.source_bias = nn.Parameter(base_rates.nan_to_num(0.5).logit(eps=0.003))

    def forward(self, films: Tensor) -> tuple[Tensor, Tensor]:
        """Logits without a source's bias, and the concepts' evidence maps."""
        films = films.to(self.source_bias.device, memory_format=torch.channels_last)
        features = self.dropout(self.encoder(films)[0])
        with torch.autocast(films.device.type, enabled=False):
            evidence = self.heads.evidence(features.float())
            others = pool(self.side_tasks(features.float()))
            return torch.cat([self.heads.logits(evidence), others], dim=1), evidence

    def bias_of(self, sources: Tensor) -> Tensor:
        return self.source_bias.gather(0, sources.long())

    def notices(self) -> dict[str, Tensor]:
        """The weights of the side tasks that the gate gives notice of."""
        rows = list(map(SIDE_TASKS.index, NOTICES))
        return {name: weights[rows] for name, weights in self.side_tasks.state_dict().items()}

    @torch.no_grad()
    def take_heads_of(self, model: Model, concepts: Sequence[ConceptKey]) -> None:
        """For the concepts that it knows. Its biases are those of the first source."""
        theirs, heads = model.settings.concepts, model.ensemble.heads
        known = [row for row, name in enumerate(concepts) if name in theirs]
        rows = [theirs.index(concepts[row]) for row in known]
        for own, taken in zip(
            self.heads.evidence.parameters(), heads.evidence.parameters(), strict=True
        ):
            own[known] = taken[rows]
        if theirs == list(concepts):
            self.heads.conditioning.load_state_dict(heads.conditioning.state_dict())
        self.source_bias[:, known] -= self.source_bias[0, known]

    @torch.no_grad()
    def absorb_standardising(self, encoder: Encoder) -> None:
        """The heads learned on `CachedMaps`, and from now on read this encoder's own."""
        cached = self.encoder
        assert isinstance(cached, CachedMaps)
        for layer in (self.heads.evidence, self.side_tasks):
            assert layer.bias is not None
            layer.weight /= cached.scale
            layer.bias -= (layer.weight * cached.centre).sum(dim=(1, 2, 3))
        self.encoder = encoder

    @torch.no_grad()
    def absorb_biases(self, base_rates: Tensor) -> None:
        """Each head takes the bias of the first source that records its label."""
        first = base_rates.isfinite().byte().argmax(dim=0)
        biases = self.source_bias[first, range(len(first))].tensor_split([-len(SIDE_TASKS)])
        for layer, bias in zip((self.heads.evidence, self.side_tasks), biases, strict=True):
            assert layer.bias is not None
            layer.bias += bias
        self.source_bias.zero_()

    @torch.no_grad()
    def logits_of(self, batches: Iterable[Tensor]) -> Tensor:
        return torch.cat([self(batch)[0] for batch in batches]).cpu()


def classifier_loss(
    model: Classifier, batch: Batch, task_weights: Tensor, teachers: Sequence[Classifier] = ()
) -> Tensor:
    batch = Batch(*(part.to(task_weights.device, non_blocking=True) for part in batch))
    films = batch.films if batch.films.is_floating_point() else batch.films / 255
    labels = batch.labels
    logits, evidence = model(films)
    errors = F.binary_cross_entropy_with_logits(
        logits + model.bias_of(batch.sources), labels.nan_to_num(), reduction="none"
    )
    loss = (errors * labels.isfinite() * batch.weights * task_weights).sum()
    if teachers:
        loss = _LABEL_WEIGHT_BESIDE_TEACHERS * loss
        loss = loss + _distillation(model, films, logits, evidence, task_weights, teachers)
    if len(batch.boxes):  # how little of the evidence lies in each box
        inside = F.adaptive_avg_pool2d(batch.masks, evidence.shape[-1]).flatten(1)
        shares = evidence[batch.boxes[:, 0], batch.boxes[:, 1]].flatten(1).softmax(dim=1)
        within = (shares * inside).sum(dim=1) / inside.amax(dim=1)
        loss = loss - _BOX_WEIGHT * (batch.box_weights * (within + 1e-4).log()).sum()
    return loss / len(labels)


def _distillation(
    model: Classifier,
    films: Tensor,
    logits: Tensor,
    evidence: Tensor,
    task_weights: Tensor,
    teachers: Sequence[Classifier],
) -> Tensor:
    """The teachers see the very pictures that the student sees (Beyer et al. 2022).

    Their mean also labels what a source does not record, and softens labels that are wrong.
    """
    with torch.no_grad():
        outputs = [teacher(films) for teacher in teachers]
        wanted = torch.stack([found for found, _ in outputs]).mean(dim=0)
    bias = model.source_bias[0].detach()
    softened = ((logits + bias) / _TEMPERATURE, ((wanted + bias) / _TEMPERATURE).sigmoid())
    errors = F.binary_cross_entropy_with_logits(*softened, reduction="none")
    loss = _TEMPERATURE**2 * (errors * task_weights).sum()
    # Where a finding is, matters as much as the finding is likely.
    likely = ((wanted + bias).sigmoid() * task_weights)[:, : evidence.shape[1]]
    shares = evidence.flatten(2).softmax(dim=2).view(evidence.shape)
    for _, maps in outputs:
        grid = min(maps.shape[-1], evidence.shape[-1])
        theirs = _coarser(maps.flatten(2).softmax(dim=2).view(maps.shape), grid)
        surprise = -(theirs * (_coarser(shares, grid) + 1e-7).log()).sum(dim=2)
        loss = loss + _MAP_WEIGHT / len(teachers) * (likely * surprise).sum()
    return loss


def _coarser(shares: Tensor, grid: int) -> Tensor:
    pooled = F.adaptive_avg_pool2d(shares, grid).flatten(2)
    return pooled / pooled.sum(dim=2, keepdim=True)
