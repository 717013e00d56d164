"""Calibrates on pretend sites made from a table's films, and scores on those sites' other films."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from cxrcap import Engine
from cxrcap.language.findings import ABNORMAL
from cxrcap.models.checkpoint import ModelSettings
from cxrcap.models.site import Scale
from train.data.cases import read_cases
from train.metrics.tables import as_markdown
from train.site.calibrate import fitted
from train.site.observing import Drafted, observe

DRAWS, TOLERANCE = 200, 0.06


def one_site(films: Drafted, settings: ModelSettings, rate: float, count: int) -> dict[str, float]:
    """Each draw parts the patients in two, and takes a table at random from one part.

    The other part is weighted to have the site's rate exactly, so it stands for many films.
    """
    generator, abnormal = np.random.default_rng(0), films.has[:, 0]
    _, patients = np.unique([case.patient for case in films.cases], return_inverse=True)
    labels = np.full_like(films.labels, np.nan)
    labels[:, 0] = films.labels[:, 0]
    films, means = replace(films, labels=labels), []

    def weights(part: np.ndarray) -> np.ndarray:
        has, lacks = part & abnormal, part & ~abnormal
        return rate * has / has.sum() + (1 - rate) * lacks / lacks.sum()

    for _ in range(DRAWS):
        part = generator.random(patients.max() + 1)[patients] < 0.5
        table = films.subset(generator.choice(len(films), count, p=weights(part)))
        scale = Scale(*fitted(table, settings, None).scales.get(ABNORMAL, ()))
        means.append(weights(~part) @ scale(films.probabilities[:, 0]))
    errors = abs(np.array(means) - rate)
    return {
        "mean probability before": float(
            weights(np.ones(len(films), bool)) @ films.probabilities[:, 0]
        ),
        "after": float(np.mean(means)),
        "mean error": float(errors.mean()),
        f"draws within {TOLERANCE}": float((errors <= TOLERANCE).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a table that labels abnormal")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--films", type=int, default=150, help="in each site's table")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.1, 0.3, 0.5, 0.8])
    options = parser.parse_args()
    engine = Engine.load(options.model)
    films = observe(engine, read_cases(options.data).cases).drafted
    films = films.subset(films.known[:, 0])
    settings = engine.model.settings
    sites = {str(rate): one_site(films, settings, rate, options.films) for rate in options.rates}
    print(as_markdown({"model": engine.version, "films": len(films), "rate": sites}))


if __name__ == "__main__":
    main()
