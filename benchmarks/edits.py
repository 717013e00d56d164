"""Signs Open-I's val reports in a new store, then exports them and tunes each model on them."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

from cxrcap import Engine
from cxrcap.models.checkpoint import shipped_model
from cxrcap.store.database import Store
from cxrcap.store.records import Communication
from cxrcap.store.schema import now
from tests.store.helpers import add, draft_all, sign
from train.__main__ import main as train
from train.data.studies import read_studies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="Open-I's table of studies")
    parser.add_argument("models", type=Path, nargs="*", default=[shipped_model()])
    options = parser.parse_args()
    val = [study for study in read_studies(options.data) if study.split == "val"]
    studies = [study for study in val if study.frontal and study.findings and study.impression]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CXRCAP_HOME"] = f"{folder}/home"
        with closing(Store(Path(folder, "home"))) as store:
            uids = [add(store, study.frontal.read_bytes()).study for study in studies]
            draft_all(store, Engine.load())
            told = Communication("the ward", now(), "telephone")
            for uid, study in zip(uids, studies, strict=True):
                sign(store, uid, told, findings=study.findings, impression=study.impression)
        train(["export", "--out", f"{folder}/signed"])
        for number, model in enumerate(options.models):
            paths = ["--data", f"{folder}/signed/studies.csv", "--out", f"{folder}/{number}"]
            train(["tune", *paths, "--model", str(model)])


if __name__ == "__main__":
    main()
