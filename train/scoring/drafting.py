"""A set of films drafted for scoring. A film that gets no draft scores as an empty report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from cxrcap.draft import Concept, Draft
from cxrcap.engine import Engine, Film
from cxrcap.language.claims import denied_findings
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import affirmed_findings
from cxrcap.language.open_items import NORMAL_SENTENCES

from ..metrics.scores import Labels, any_of, as_labels, aurocs, share


def draft_each(engine: Engine, films: Sequence[Film]) -> list[Draft | None]:
    """As a reader who asks for children's films too, so that no age group drops out of a score."""
    outcomes = tqdm(
        engine.draft_all(films, children=True), "Drafting", len(films), leave=False, disable=None
    )
    return [outcome if isinstance(outcome, Draft) else None for outcome in outcomes]


def sections_of(drafts: Sequence[Draft | None]) -> list[tuple[str, str]]:
    return [(draft.findings, draft.impression) if draft else ("", "") for draft in drafts]


@dataclass(frozen=True)
class Results:
    stated: Labels  # as the labeller reads the text, hedged or not
    denied: Labels  # by name, or by calling a part normal
    denies_bones: Labels  # one a film
    present: Labels
    flagged: Labels  # stated, or called anything but absent
    probabilities: NDArray[np.float64]
    abnormal: NDArray[np.float64]

    @classmethod
    def of(cls, drafts: Sequence[Draft | None]) -> "Results":
        texts = [" ".join(report) for report in sections_of(drafts)]
        films = [{c.name: c for c in draft.concepts} if draft else {} for draft in drafts]
        return cls._of(texts, films, [draft.abnormal if draft else 0.0 for draft in drafts])

    @classmethod
    def of_normal_template(cls, count: int) -> "Results":
        text = f"{NORMAL_SENTENCES['normal']} {NORMAL_SENTENCES['normal-impression']}"
        return cls._of([text] * count, [{}] * count, [0.0] * count)

    @classmethod
    def _of(
        cls, texts: Sequence[str], films: Sequence[Mapping[str, Concept]], abnormal: Sequence[float]
    ) -> "Results":
        stated, denied = (
            as_labels(list(map(affirmed_findings, texts))),
            list(map(denied_findings, texts)),
        )
        present, uncertain = (
            as_labels([{name for name, c in film.items() if c.call == call} for film in films])
            for call in ("present", "uncertain")
        )
        return cls(
            stated,
            as_labels(denied),
            np.array([bool(names & {"fractures_bone", "spine"}) for names in denied]),
            present,
            stated | present | uncertain,
            np.array([[film[n].probability if film else 0.0 for n in SCORED] for film in films]),
            np.array(abnormal),
        )

    def screening(self, abnormal: Labels) -> dict[str, Any]:
        flagged = any_of(self.stated)
        return {
            "abnormal against normal, AUROC": float(aurocs(abnormal, self.abnormal)),
            "abnormal films with a finding stated": share(flagged[abnormal]),
            "normal films with none stated": share(~flagged[~abnormal]),
        }
