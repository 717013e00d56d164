"""Whether drafts save work, and whether they deny what is there."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrcap.draft import Draft
from cxrcap.drafting.priority import ROUTINE, Priority, priority_of
from cxrcap.language.findings import ACUTE_FINDINGS, SCORED

from ..metrics.scores import Estimate, Labels, any_of, estimate
from .drafting import Results

_WHOLE_NORMAL = ("opacity", "effusion", "pneumothorax")


def among(names: Collection[str]) -> Labels:
    """Picks these columns of `Labels`."""
    return np.array([name in names for name in SCORED])


def ratio(counted: NDArray[Any], out_of: Labels) -> Estimate:
    """Of two counts over all films. The interval resamples films, as findings go together."""
    top, bottom = (part.reshape(len(part), -1).sum(axis=1) for part in (counted, out_of))
    return estimate(lambda rows: top[rows].sum() / max(bottom[rows].sum(), 1), len(top))


def usefulness(truth: Labels, found: Results, known: Labels | None = None) -> dict[str, Estimate]:
    """Over the `known` labels, which by default are all of them."""
    known = np.ones_like(truth) if known is None else known
    stated, flagged, films = found.stated & known, found.flagged & known, np.ones(len(truth), bool)
    acute, pneumothoraces = truth & among(ACUTE_FINDINGS), truth & among(["pneumothorax"])
    is_whole = found.denied[:, among(_WHOLE_NORMAL)].all(axis=1) & ~any_of(found.stated)
    return {
        "corrections": ratio(stated ^ truth, truth),
        "precision": ratio(stated & truth, stated),
        "findings flagged": ratio(flagged & truth, truth),
        "false flags a film": ratio(flagged & ~truth, films),
        "pneumothoraces denied": ratio(found.denied & pneumothoraces, pneumothoraces),
        "acute findings denied": ratio(found.denied & acute, acute),
        "drafts that deny a bone abnormality": ratio(found.denies_bones, films),
        "normal films with a whole normal draft": ratio(is_whole & ~any_of(truth), ~any_of(truth)),
    }


def beside_template(
    truth: Labels, found: Results, known: Labels | None = None
) -> dict[str, dict[str, Estimate]]:
    writers = {"cxrcap": found, "a normal template": Results.of_normal_template(len(truth))}
    scores = {name: usefulness(truth, results, known) for name, results in writers.items()}
    return {row: {name: scores[name][row] for name in writers} for row in scores["cxrcap"]}


def worklist_places(drafts: Sequence[Draft | None], cases: Labels) -> dict[str, Any]:
    """Where the `cases` land when these films are the worklist; 0 is its top and 1 its end."""
    priorities = [priority_of(draft) if draft else Priority(ROUTINE, 0) for draft in drafts]
    # Ties are read in the order of arrival, which must not follow the table's.
    arrivals = np.random.default_rng(0).permutation(len(drafts)).tolist()
    order = sorted(arrivals, key=priorities.__getitem__, reverse=True)
    places = (np.argsort(order) + 1) / len(order)
    return {
        "cases": int(cases.sum()),
        "median place": float(np.median(places[cases])),
        "median place if all came first": float((cases.sum() + 1) / 2 / len(order)),
        "last place": float(places[cases].max()),
        "in the first third": ratio(cases & (places <= 1 / 3), cases),
        "in the first half": ratio(cases & (places <= 1 / 2), cases),
    }
