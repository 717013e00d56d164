"""The stages that see pixels: `train anatomy`, and the first half of `train all`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torch import nn

from cxrcap.imaging.chest import Segment
from cxrcap.models.checkpoint import Model, save_anatomy
from cxrcap.models.encoder import Encoder
from cxrcap.models.gate import Gate
from cxrcap.models.heads import AutoregressiveHeads
from cxrcap.models.runtime import torch_encoder

from ..cluster import accelerator
from ..data.corpus import Corpus, spread
from ..data.crops import Crops
from ..data.features import Features, FilmEncoder
from ..data.films import LabelledFilm
from ..data.image_cache import CACHE_NAME, ImageCache
from ..data.outlines import outlined_films
from ..data.work import claim
from ..loop.schedule import Choices
from .anatomy import train_anatomy
from .classifier import CachedMaps
from .encoder import EncoderTraining
from .examples import CachedExamples, Examples
from .gate import GateFilms, train_gate
from .pretrained import Pretrained


class Vision(NamedTuple):
    encoder: Encoder
    heads: AutoregressiveHeads
    gate: Gate
    features: Features  # of the corpus's reported films
    val_features: Features


def make_anatomy(
    corpus: Corpus, table: Path, out: Path, limit: int | None, choices: Choices
) -> None:
    outlined, work = spread(outlined_films(table), limit), out / "work"
    frontals = [film.path for film in corpus.films if not film.low_resolution]
    others = corpus.laterals + corpus.not_chests
    paths = [*(film.path for film in outlined), *frontals, *others]
    with accelerator().main_process_first():
        claim(work, [choices, *(path.name for path in paths)])
        pictures = ImageCache(paths, [*corpus.caches, work / CACHE_NAME])
    with pictures:
        network = train_anatomy(outlined, frontals, others, pictures, work, choices)
    if accelerator().is_main_process:
        save_anatomy(network, out)


def train_vision(
    corpus: Corpus,
    segment: Segment,
    work: Path,
    choices: Choices,
    start: Pretrained,
    teachers: Sequence[Pretrained],
    frozen: bool,
) -> Vision:
    cluster, val, config = accelerator(), corpus.validation, start.encoder.config
    films, gate_films = corpus.films + val.films, GateFilms.of(corpus)
    held_out = {"val": val.reported, "read": val.read}
    with cluster.main_process_first():
        paths = [film.path for film in films] + gate_films.paths
        pictures = ImageCache(paths, [*corpus.caches, work / CACHE_NAME])
        cropped = [film.path for film in (gate_films.frontals if frozen else films)]
        crops = Crops(pictures, cropped, segment, work / "crops.npz")

    def features_of(encoder: nn.Module, some: Sequence[LabelledFilm], name: str) -> Features:
        with cluster.main_process_first():
            encode = torch_encoder(encoder, cluster.device)
            return FilmEncoder(encode, segment, config.crop).features(pictures, some, work / name)

    with pictures:
        if frozen:
            encoder = start.encoder.requires_grad_(False)
            every = features_of(encoder, films, "all.h5")
            cached = CachedExamples(corpus.films, corpus.concepts, val.films, every)
            classifier = EncoderTraining(cached, held_out, work, choices).heads(encoder)
            features = every.subset(range(len(corpus.reported)))
            val_features = every.subset(range(len(corpus.films), len(films)))
        else:
            examples = Examples(corpus.films, corpus.concepts, crops)
            classifier = EncoderTraining(examples, held_out, work, choices).student(start, teachers)
            features = features_of(classifier.encoder, corpus.reported, "train.h5")
            val_features = features_of(classifier.encoder, val.films, "val.h5")
        with cluster.main_process_first():
            encode = torch_encoder(classifier.encoder, cluster.device)
            gate = train_gate(config, encode, classifier.notices(), crops, gate_films, work)
    assert not isinstance(classifier.encoder, CachedMaps)
    return Vision(classifier.encoder, classifier.heads, gate, features, val_features)


def refit_gate(model: Model, encoder: FilmEncoder, corpus: Corpus, work: Path) -> Gate:
    """For a model whose encoder is to see other crops than its gate was fitted to."""
    films, config = GateFilms.of(corpus), model.settings.encoder_config
    with ImageCache(films.paths, [*corpus.caches, work / CACHE_NAME]) as pictures:
        frontals = [film.path for film in films.frontals]
        crops = Crops(pictures, frontals, encoder.segment, work / "crops.npz")
        return train_gate(
            config, encoder.encode, model.gate.notices.state_dict(), crops, films, work
        )
