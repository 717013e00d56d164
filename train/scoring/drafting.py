"""A set of films drafted for scoring. A film that gets no draft scores as an empty report."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
from cxrcap.support.parallel import Item

from ..metrics.scores import Labels, any_of, as_labels, aurocs, share

_NO_MAP = np.zeros((0, 0), np.float32)
_SECONDS_BETWEEN_LOG_LINES = 30


def with_progress(drafts: Iterable[Item], count: int) -> Iterator[Item]:
    """Shows how many are done and the time left: as a bar, or now and then as a line in a log."""
    bar = tqdm(drafts, "Drafting", count, leave=False, unit="film", disable=None)
    start = shown = time.monotonic()
    for done, draft in enumerate(bar, 1):
        yield draft
        if not sys.stderr.isatty() and time.monotonic() - shown > _SECONDS_BETWEEN_LOG_LINES:
            shown = time.monotonic()
            left = tqdm.format_interval((shown - start) / done * (count - done))
            print(f"Drafting: {done} of {count} films, {left} left", file=sys.stderr)


def _without_maps(draft: Draft) -> Draft:
    """Its text and scored calls, in a small part of the memory."""
    return replace(
        draft,
        words=[replace(word, attention=_NO_MAP) for word in draft.words],
        concepts=[replace(c, heat_map=_NO_MAP) for c in draft.concepts if c.name in SCORED],
        reading=replace(draft.reading, features=_NO_MAP.astype(np.float16)),
    )


def draft_each(
    engine: Engine, films: Sequence[Film], whole: Callable[[int], bool] = lambda _: True
) -> list[Draft | None]:
    """As a reader who asks for children's films too, so that no age group drops out of a score.

    `whole` tells by its place which draft keeps its maps and features.
    """
    outcomes = with_progress(engine.draft_all(films, children=True), len(films))
    return [
        (one if whole(place) else _without_maps(one)) if isinstance(one, Draft) else None
        for place, one in enumerate(outcomes)
    ]


def draft_texts(engine: Engine, films: Sequence[Film]) -> list[Draft | None]:
    """As `draft_each`, for scoring text and calls alone."""
    return draft_each(engine, films, whole=lambda _: False)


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

    def only(self, known: Labels) -> "Results":
        """With nothing stated or flagged of the findings that are not labelled."""
        calls = {name: getattr(self, name) & known for name in ("stated", "present", "flagged")}
        return replace(self, **calls)

    def screening(self, abnormal: Labels) -> dict[str, Any]:
        flagged = any_of(self.stated)
        return {
            "abnormal against normal, AUROC": float(aurocs(abnormal, self.abnormal)),
            "abnormal films with a finding stated": share(flagged[abnormal]),
            "normal films with none stated": share(~flagged[~abnormal]),
        }
