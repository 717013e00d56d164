"""`train calibrate`: a model folder with a site's own probabilities and levels."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrcap import Engine
from cxrcap.drafting.calls import make_calls
from cxrcap.language.concepts import ConceptKey
from cxrcap.language.findings import ABNORMAL, SCORED
from cxrcap.models.checkpoint import ModelSettings, load_model
from cxrcap.models.site import CORRECTIONS, REFUSALS, Baseline, Sample, Scale, rescaled

from ..concepts.levels import RULE_OUT_SENSITIVITY
from ..concepts.rescaling import Column, cases_to_loosen, fit_site
from ..data.cases import LABELS, Cases
from ..data.rows import DataError
from ..data.studies import patient_bin
from ..metrics.scores import calibration_error
from ..metrics.tables import as_markdown
from ..refit import require_another_folder, save_with_encoder_of
from .evaluate import cautions
from .figures import MIN_CASES, correctable
from .observing import Drafted, Level, levels_of, names_of, observe

RECORD_NAME = "calibration.md"
FOLDS = 5


def called(films: Drafted, settings: ModelSettings) -> Drafted:
    """What these settings make of films whose probabilities have not been rescaled."""
    probabilities, levels = [], []
    for row in films.probabilities.tolist():
        film = rescaled(dict[ConceptKey, float](zip(LABELS, row, strict=True)), settings.scales)
        calls = make_calls(film, settings, sided=False)
        probabilities.append([film[name] for name in LABELS])
        levels.append(levels_of({n: m.call for n, m in calls.mentions.items()}, calls.unchecked))
    found = np.array(levels, np.int8)
    return replace(
        films, probabilities=np.array(probabilities), levels=found, stated=found == Level.STATED
    )


def fitted(films: Drafted, settings: ModelSettings, sensitivity: float | None) -> ModelSettings:
    patients = np.array([case.patient for case in films.cases])
    columns = {
        name: Column.of(Scale(*settings.scales.get(name, ()))(probabilities), labels, patients)
        for name, probabilities, labels in zip(
            LABELS, films.probabilities.T, films.labels.T, strict=True
        )
    }
    return fit_site(settings, columns, sensitivity)


def cross_validated(films: Drafted, settings: ModelSettings, sensitivity: float | None) -> Drafted:
    """Each film as called by a calibration that saw nothing of its patient."""
    folds = np.array([patient_bin(case.patient, FOLDS, "folds") for case in films.cases])
    after = called(films, settings)
    for rows in (folds == fold for fold in np.unique(folds)):
        some = called(films.subset(rows), fitted(films.subset(~rows), settings, sensitivity))
        after.probabilities[rows], after.levels[rows] = some.probabilities, some.levels
    return replace(after, stated=after.levels == Level.STATED)


def _baseline(films: Drafted, refusals: Sequence[bool]) -> Baseline:
    counted = correctable(films) & (films.known.mean(axis=0) > 0.5)
    whole = films.subset(films.known[:, counted].all(axis=1))
    values: dict[str, Any] = {REFUSALS: refusals}
    if counted.any():
        values[CORRECTIONS] = (whole.stated ^ whole.has)[:, counted].sum(axis=1)
    values |= zip(LABELS, films.probabilities.T, strict=True)
    return Baseline(
        datetime.now(timezone.utc).isoformat(timespec="seconds"),
        {name: Sample.of(some) for name, some in values.items()},
        names_of(counted),
    )


def _scores(films: Drafted, column: int) -> dict[str, Any]:
    known = films.known[:, column]
    truth, levels = films.has[known, column], films.levels[known, column]
    probabilities: NDArray[np.float64] = films.probabilities[known, column]
    scores = {
        "films": len(truth),
        "cases": int(truth.sum()),
        "rate": float(truth.mean()),
        "mean probability": float(probabilities.mean()),
        "calibration error": calibration_error(truth, probabilities),
        "Brier score": float(np.mean((probabilities - truth) ** 2)),
    }
    if LABELS[column] == ABNORMAL:
        return scores
    return scores | {
        "cases stated": int((levels[truth] == Level.STATED).sum()),
        "others stated": int((levels[~truth] == Level.STATED).sum()),
        "cases ruled out": int((levels[truth] == Level.RULED_OUT).sum()),
        "others ruled out": int((levels[~truth] == Level.RULED_OUT).sum()),
    }


def _levels(old: ModelSettings, new: ModelSettings, name: str) -> dict[str, Any]:
    """The old level is compared on the new scale, where it rules out the films that it did."""
    raw = Scale(*old.scales.get(name, ())).inverse()(old.ruled_out_below[name])
    change = new.ruled_out_below[name] / Scale(*new.scales[name])(raw)
    return {
        "stated from": new.present_from[name],
        "suggested from": new.suggested_from[name],
        "ruled out below": new.ruled_out_below[name],
        "ruling out": "looser" if change > 1.01 else "stricter" if change < 0.99 else "as it was",
    }


def _shortfalls(films: Drafted, names: Sequence[str], sensitivity: float) -> list[str]:
    patients = {
        name: len({case.patient for case in films.cases[has]})
        for name, has in zip(LABELS, films.has.T, strict=True)
    }
    notes, needed = [], cases_to_loosen(sensitivity)
    if few := [name for name in names if patients[name] < MIN_CASES]:
        notes.append(f"There are too few cases to tell if this helps for {', '.join(few)}.")
    if few := [name for name in names if name in SCORED and patients[name] < needed]:
        notes.append(
            f"It takes {needed} patients with a finding to show a sensitivity of {sensitivity:g}. "
            f"There are fewer for {', '.join(few)}, so no level of theirs was loosened."
        )
    return notes


def _require_usable(found: Cases, folder: Path, out: Path, sensitivity: float | None) -> None:
    require_another_folder(folder, out)
    if out.exists() and any(out.iterdir()) and not (out / RECORD_NAME).exists():
        raise DataError(f"{out} is not empty. Choose another --out.")
    absent = {name for case in found.cases for name, label in case.labels.items() if not label}
    if not absent:
        raise DataError(
            "No film is labelled 0 for anything, so there is no rate to calibrate to. "
            "An empty cell is unknown; enter 0 where a finding is absent."
        )
    if sensitivity and absent == {ABNORMAL}:
        raise DataError(
            "--sensitivity sets the level at which a finding is ruled out, and abnormal has no "
            "such level. Label some findings too, or leave the option out."
        )


def calibrate(
    found: Cases,
    folder: Path,
    out: Path,
    sensitivity: float | None = None,
    refusals: Sequence[bool] | None = None,
) -> dict[str, Any]:
    """`refusals` are those of the site's studies, where `found` holds only drafted ones."""
    _require_usable(found, folder, out, sensitivity)
    out.mkdir(parents=True, exist_ok=True)
    engine = Engine.load(folder)
    old = engine.model.settings
    engine.model.settings = replace(old, scales={})  # `called` applies the old scales, or the new
    observed = observe(engine, found.cases)
    films = observed.drafted
    if not (names := names_of(films.lacks.any(axis=0))):
        raise DataError("None of the films that are labelled 0 for anything could be drafted.")
    new, after = fitted(films, old, sensitivity), cross_validated(films, old, sensitivity)
    if refusals is None:  # a file that is not there was not refused
        refusals = [False] * len(films) + [True for u in observed.undrafted if u.case.path.exists()]
    new.baseline = _baseline(after, refusals)._asdict()

    stages = {"before": called(films, old), "after": after}
    notes = [*found.notes, *cautions(observed)]
    notes += _shortfalls(films, names, sensitivity or RULE_OUT_SENSITIVITY)
    save_with_encoder_of(folder, replace(engine.model, settings=new), out)
    results = {
        "folder": str(out),
        "model": load_model(out).version,
        "calibrated from": engine.version,
        "films": len(found.cases),
        "not drafted": len(observed.undrafted),
        "notes": " ".join(notes),
        "left as they were": ", ".join(name for name in LABELS if name not in names),
        "cross-validated": {
            f"{name}, {stage}": _scores(some, LABELS.index(name))
            for name in names
            for stage, some in stages.items()
        },
        "levels": {name: _levels(old, new, name) for name in names if name in SCORED},
    }
    results = {name: value for name, value in results.items() if value not in ("", {})}
    (out / RECORD_NAME).write_text(as_markdown(results) + "\n", encoding="utf-8", errors="replace")
    return results
