"""A set of films drafted for scoring. A film that gets no draft scores as an empty report."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cxrcap.draft import Concept, Draft, Word
from cxrcap.engine import Engine, Film
from cxrcap.language.claims import denied_findings
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import affirmed_findings
from cxrcap.language.open_items import NORMAL_SENTENCES
from cxrcap.language.vocabulary import Section, Source
from cxrcap.support.progress import progress

from ..metrics.scores import Labels, any_of, as_labels, aurocs, share

_NO_MAP = np.zeros((0, 0), np.float32)
_NO_FEATURES = _NO_MAP.astype(np.float16)


def drafted(engine: Engine, films: Iterable[Film], count: int) -> Iterator[Draft | None]:
    """As a reader who asks for children's films too, so that no age group drops out of a score."""
    for outcome in progress(engine.draft_all(films, children=True), "Drafting", count):
        yield outcome if isinstance(outcome, Draft) else None


def text_and_calls(draft: Draft | None) -> Draft | None:
    """With its ratio, but no maps, features or outlines: a small part of the memory."""
    if draft is None:
        return None
    called = (c for c in draft.finding_concepts if c.name in SCORED or c.call != "absent")
    anatomy = draft.reading.anatomy
    return replace(
        draft,
        words=[_bare(w.text, w.punctuation, w.section, w.source) for w in draft.words],
        concepts=[replace(concept, heat_map=_NO_MAP) for concept in called],
        reading=replace(
            draft.reading,
            features=_NO_FEATURES,
            anatomy=anatomy and replace(anatomy, right_lung=[], left_lung=[], heart=[]),
        ),
    )


@lru_cache(maxsize=10_000)
def _bare(text: str, punctuation: str, section: Section, source: Source) -> Word:
    """Drafts use few words, so they can share them."""
    return Word(text, punctuation, section, source, _NO_MAP)


def draft_each(
    engine: Engine, films: Sequence[Film], whole: Callable[[int], bool] = lambda _: True
) -> list[Draft | None]:
    """`whole` tells by its place which draft keeps more than its `text_and_calls`."""
    drafts = enumerate(drafted(engine, films, len(films)))
    return [one if whole(place) else text_and_calls(one) for place, one in drafts]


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
