"""The stages that see pixels: `train anatomy`, and the first half of `train all`."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cxrcap.imaging.chest import Segment
from cxrcap.models.checkpoint import Model, save_anatomy
from cxrcap.models.encoder import ENCODERS
from cxrcap.models.gate import Gate
from cxrcap.models.runtime import torch_encoder

from ..cluster import accelerator
from ..data.corpus import Corpus, spread
from ..data.crops import Crops
from ..data.features import Features, FilmEncoder
from ..data.image_cache import CACHE_NAME, ImageCache
from ..data.outlines import outlined_films
from ..data.work import claim
from ..loop.schedule import Choices
from .anatomy import train_anatomy
from .classifier import Classifier
from .encoder import EncoderTraining
from .examples import Examples
from .gate import GateFilms, train_gate


class Vision(NamedTuple):
    classifier: Classifier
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
    encoder: str,
    teachers: Sequence[str],
) -> Vision:
    cluster, val = accelerator(), corpus.validation
    paths = [film.path for film in corpus.films + val.films]
    gate_films = GateFilms.of(corpus)
    with cluster.main_process_first():
        caches = [*corpus.caches, work / CACHE_NAME]
        pictures = ImageCache(paths + gate_films.paths, caches)
        crops = Crops(pictures, paths, segment, work / "crops.npz")
    with pictures:
        examples = Examples(corpus.films, corpus.concepts, crops)
        held_out = {"val": val.reported, "read": val.read}
        classifier = EncoderTraining(examples, held_out, work, choices).student(encoder, teachers)
        encode = torch_encoder(classifier.encoder, cluster.device)
        config = classifier.encoder.config
        films = FilmEncoder(encode, segment, config.crop)
        with cluster.main_process_first():
            return Vision(
                classifier,
                train_gate(config, encode, classifier.notices(), crops, gate_films, work),
                films.features(pictures, corpus.reported, work / "train.h5"),
                films.features(pictures, val.films, work / "val.h5"),
            )


def refit_gate(model: Model, encoder: FilmEncoder, corpus: Corpus, work: Path) -> Gate:
    """For a model whose encoder is to see other crops than its gate was fitted to."""
    films, config = GateFilms.of(corpus), ENCODERS[model.settings.encoder]
    with ImageCache(films.paths, [*corpus.caches, work / CACHE_NAME]) as pictures:
        frontals = [film.path for film in films.frontals]
        crops = Crops(pictures, frontals, encoder.segment, work / "crops.npz")
        return train_gate(
            config, encoder.encode, model.gate.notices.state_dict(), crops, films, work
        )
