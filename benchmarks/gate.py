"""How often the gate drafts, on films that it was not fitted to."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from cxrcap import Engine, FilmError
from cxrcap.imaging.radiograph import WHITE, Radiograph
from cxrcap.imaging.read import read_film
from train.studies import read_studies, read_table

FILMS_A_SET = 100


def outcome(engine: Engine, film: Radiograph) -> str:
    try:
        return "warned" if engine.read(film).warnings else "drafted"
    except FilmError:
        return "refused"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds openi/, nih/ and not_chest/")
    data = parser.parse_args().data
    val = [study for study in read_studies(data / "openi" / "studies.csv") if study.split == "val"]
    nih = [row for _, row in read_table(data / "nih" / "images.csv", []) if row["split"] == "val"]
    paths = {
        "Open-I val frontals": [study.frontal for study in val if study.frontal],
        "NIH val, 256 px": [data / "nih" / row["image"] for row in nih if row["pixels"] == "256"],
        "Open-I val laterals": [study.lateral for study in val if study.lateral],
        "head, abdomen and CT images kept back": sorted((data / "not_chest").iterdir())[::4],
    }
    sets = {name: [read_film(path) for path in some[:FILMS_A_SET]] for name, some in paths.items()}
    upright = sets["NIH val, 256 px"][:30]
    sets["NIH val, inverted"] = [replace(film, levels=WHITE - film.levels) for film in upright]
    sets["NIH val, rotated"] = [
        replace(film, levels=np.rot90(film.levels, 1 + n % 3)) for n, film in enumerate(upright)
    ]

    engine = Engine.load()
    print("| films | drafted | drafted with a warning | refused |\n| --- | --- | --- | --- |")
    for name, films in sets.items():
        outcomes = [outcome(engine, film) for film in films]
        counts = " | ".join(str(outcomes.count(kind)) for kind in ("drafted", "warned", "refused"))
        print(f"| {name} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
