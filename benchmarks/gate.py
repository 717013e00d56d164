"""What the gate makes of films that it was not fitted to, from their pixels alone."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import skimage

from cxrcap import Engine, FilmError
from cxrcap.draft import FilmWarning
from cxrcap.drafting.screening import MIN_SIDE
from cxrcap.imaging.radiograph import WHITE, Radiograph, to_levels
from cxrcap.imaging.read import read_film
from tests.films import SAMPLES
from train.data.films import nih_films
from train.data.studies import read_studies, read_table

CHANGED_FILMS = 150


def untagged(paths: Iterable[Path]) -> Iterator[Radiograph]:
    """Each different picture that is large enough to reach the gate."""
    seen = []
    for path in paths:
        with suppress(FilmError):
            film = read_film(path)
            square = film.square()[::8, ::8]
            is_new = all(abs(square - other).mean() > 0.005 for other in seen)
            if is_new and min(film.levels.shape) >= MIN_SIDE:
                seen.append(square)
                yield Radiograph(to_levels(film.pixels, 0, 1))


def outcomes(engine: Engine, film: Radiograph) -> list[str]:
    try:
        warnings = engine.read(film, children=True).warnings
    except FilmError:
        return ["films", "refused"]
    return ["films", *(warning.value for warning in warnings)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds openi/, nih/, dicom/, children/, not_chest/")
    parser.add_argument("--model", type=Path, help="default: the shipped model")
    options = parser.parse_args()
    data = options.data
    val = [study for study in read_studies(data / "openi" / "studies.csv") if study.split == "val"]
    nih = nih_films(data / "nih", "val")
    adults = [film for film in nih if not film.labels.get("child") and not film.low_resolution]
    catalogue = read_table(data / "dicom" / "files.csv", [])
    others = [data / "dicom" / r["file"] for _, r in catalogue if r["expected"].startswith("ref")]
    others += [path for path in sorted(SAMPLES.glob("*.dcm")) if not path.name.startswith("RG1")]
    paths = {
        "Open-I val frontals": [study.frontal for study in val if study.frontal],
        "NIH val adults": [film.path for film in adults],
        "NIH val children, mostly 128 px": [film.path for film in nih if film.labels.get("child")],
        "children aged 1 to 5, kept back": sorted((data / "children").glob("*.jpg"))[::4],
        "Open-I val laterals": [study.lateral for study in val if study.lateral],
        "head, abdomen and CT images kept back": sorted((data / "not_chest").glob("*.*"))[::4],
        "other DICOM samples: limbs, CT, MR, ultrasound, patterns": others,
        "scikit-image's sample pictures": sorted(Path(skimage.data_dir).glob("*.[pj][np]g")),
    }
    sets = {name: list(untagged(some)) for name, some in paths.items()}
    upright = [film.levels for film in sets["NIH val adults"][:CHANGED_FILMS]]
    changes = {
        "inverted": lambda levels, _: WHITE - levels,
        "rotated": lambda levels, number: np.rot90(levels, 1 + number % 3),
        "mirrored": lambda levels, _: levels[:, ::-1],
    }
    for name, change in changes.items():
        changed = (change(levels, number).copy() for number, levels in enumerate(upright))
        sets[f"NIH val adults, {name}"] = list(map(Radiograph, changed))

    engine, columns = (
        Engine.load(options.model),
        ("films", "refused", *(one.value for one in FilmWarning)),
    )
    print(f"| set | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for name, films in sets.items():
        counts = Counter(outcome for film in films for outcome in outcomes(engine, film))
        print(f"| {name} | {' | '.join(str(counts[c]) for c in columns)} |", flush=True)


if __name__ == "__main__":
    main()
