"""Trains a small encoder on Open-I alone, and scores it there and at a hospital it never saw."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from cxrcap.language.findings import ABNORMAL
from cxrcap.models.checkpoint import load_anatomy, shipped_model
from cxrcap.models.encoder import DEFAULT_ENCODER
from train.data.corpus import coded_studies
from train.data.crops import Crops
from train.data.films import label_matrix, nih_films, reported_films
from train.data.image_cache import CACHE_NAME, ImageCache
from train.metrics.scores import mean_auroc
from train.metrics.tables import as_markdown
from train.scoring.nih import FINDINGS
from train.vision.encoder import STAGES, EncoderTraining
from train.vision.examples import Examples
from train.vision.pretrained import load_pretrained

STAGE = replace(STAGES[0], scale=1 / 2, epochs=4, batch_size=32, rates=(1.4e-3, 3e-5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds openi/ and nih/")
    data = parser.parse_args().data
    *splits, concepts = coded_studies(data / "openi" / "studies.csv", None)
    films, val = (reported_films(studies, concepts) for studies in splits)
    unseen = [film for film in nih_films(data / "nih", "val") if not film.low_resolution]
    paths, rows = [film.path for film in films + val + unseen], {}
    with (
        tempfile.TemporaryDirectory() as work,
        ImageCache(paths, [Path(work, CACHE_NAME)]) as pictures,
    ):
        crops = Crops(pictures, paths, load_anatomy(shipped_model()), Path(work, "crops.npz"))
        model = EncoderTraining(Examples(films, concepts, crops), {}, Path(work)).student(
            load_pretrained(DEFAULT_ENCODER), stages=[STAGE]
        )
        side = round(STAGE.scale * model.encoder.config.crop)
        for name, some in {"Open-I val": val, "NIH val, never seen": unseen}.items():
            found = model.logits_of(crops.batches([film.path for film in some], side))
            rows[name] = {
                title: mean_auroc(
                    label_matrix(some, names).bool().numpy(),
                    found[:, [concepts.index(name) for name in names]].double().numpy(),
                )
                for title, names in {"seven findings": FINDINGS, "abnormal": [ABNORMAL]}.items()
            }
    print(as_markdown({"AUROC": rows}))


if __name__ == "__main__":
    main()
