"""How far a film's probabilities move in margins, tilted, on a screen or a light box."""

import argparse
from pathlib import Path

import cv2
import numpy as np

from cxrcap import Engine, FilmError
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import SCORED
from tests.films import image_bytes
from tests.imaging.framings import FRAMINGS, TO_REFUSE
from train.data.corpus import spread
from train.data.films import nih_films


def probabilities(engine: Engine, content: bytes) -> np.ndarray:
    """NaN for a picture that is refused."""
    try:
        concepts = engine.draft(decode_film(content), children=True).concepts
    except FilmError:
        return np.full(len(SCORED), np.nan)
    return np.array([concept.probability for concept in concepts if concept.name in SCORED])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds nih/")
    parser.add_argument("--films", type=int, default=40, help="of its val split")
    parser.add_argument("--model", type=Path, help="default: the shipped model")
    options = parser.parse_args()
    engine, cases = Engine.load(options.model), FRAMINGS | TO_REFUSE
    sharp = [film for film in nih_films(options.data / "nih", "val") if not film.low_resolution]
    changes: dict[str, list[float]] = {name: [] for name in cases}
    for film in spread(sharp, options.films):
        pixels = cv2.imread(str(film.path), cv2.IMREAD_GRAYSCALE)
        if np.isfinite(clean := probabilities(engine, image_bytes(pixels))).all():
            for name, make in cases.items():
                changes[name].append(np.abs(probabilities(engine, make(pixels)) - clean).max())
    changes["all that should be drafted"] = [one for name in FRAMINGS for one in changes[name]]
    print(
        "| picture | films | drafted | largest change, median | over 0.2 |\n" + "| --- " * 5 + "|"
    )
    for name, each in changes.items():
        drafted = np.array(each)[np.isfinite(each)]
        moved = (
            f"{np.median(drafted):.3f} | {(drafted > 0.2).mean():.1%}" if len(drafted) else " | "
        )
        print(f"| {name} | {len(each)} | {len(drafted) / len(each):.1%} | {moved} |")


if __name__ == "__main__":
    main()
