"""`train evaluate-panel`: drafts against what a panel of radiologists read on the same films."""

from pathlib import Path
from typing import Any

import numpy as np

from cxrcap import Engine
from cxrcap.language.findings import ABNORMAL, SCORED

from ..data.films import label_matrix
from ..data.readings import read_films
from ..data.studies import DataError
from ..metrics.scores import known_aurocs, mean_auroc
from .drafting import Results, draft_texts
from .usefulness import among, beside_template, worklist_places


def evaluate_panel(
    data: Path, engine: Engine, split: str, limit: int | None, panel: str
) -> dict[str, Any]:
    films = [film for name, film in read_films(data, split) if name == panel][:limit]
    if not films:
        raise DataError(f"{data} has no {split} film that the panel {panel!r} read.")
    drafts = draft_texts(engine, [film.path for film in films])
    labels, found = label_matrix(films, list(SCORED)), Results.of(drafts)
    truth, known = (labels == 1).numpy(), (~labels.isnan()).numpy()
    complete, pneumothoraces = known.all(axis=0), truth[:, among(["pneumothorax"])][:, 0]
    names, scores = [*SCORED, ABNORMAL], np.column_stack([found.probabilities, found.abnormal])
    each = known_aurocs(label_matrix(films, names).numpy(), scores)
    results = {
        "model": engine.version,
        "split": split,
        "films": len(films),
        "not drafted": drafts.count(None),
        "findings read": ", ".join(n for n, read in zip(SCORED, known.T, strict=True) if any(read)),
        "mean AUROC": mean_auroc(truth[:, complete], found.probabilities[:, complete]),
        "AUROC": {n: a for n, a in zip(names, each.tolist(), strict=True) if a >= 0},
        "drafts": beside_template(truth, found, known),
    }
    if pneumothoraces.any():
        results["pneumothoraces in the worklist"] = worklist_places(drafts, pneumothoraces)
    return results
