"""Drafts a site's films, and keeps of each draft only the few numbers that are scored."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cxrcap import Engine
from cxrcap.errors import FilmError
from cxrcap.imaging.parsing import is_dicom, parse, text_of
from cxrcap.imaging.radiograph import Radiograph
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import SCORED, Call
from cxrcap.support.parallel import in_parallel
from cxrcap.support.progress import progress

from ..data.cases import LABELS, Case
from ..data.films import OLDEST, age_group, sex_and_view
from ..data.rows import DataError
from ..metrics.scores import Labels
from ..scoring.drafting import Results

_LONGEST_NAME = 60


class Level(IntEnum):
    RULED_OUT = 0
    NOT_RULED_OUT = 1
    SUGGESTED = 2
    STATED = 3


def names_of(columns: Any) -> list[str]:
    return list(compress(LABELS, columns))


def levels_of(calls: Mapping[str, Call], unchecked: Collection[str]) -> list[Level]:
    """For each of `LABELS`. `abnormal` has no levels of its own, and takes the film's highest."""
    flagged = {"present": Level.STATED, "uncertain": Level.SUGGESTED}
    levels = [
        flagged.get(calls[name], Level.NOT_RULED_OUT if name in unchecked else Level.RULED_OUT)
        for name in SCORED
    ]
    return [max(levels), *levels]


class Undrafted(NamedTuple):
    case: Case
    reason: str


@dataclass(frozen=True)
class Drafted:
    """A row a film. The matrices have a column for each of `LABELS`."""

    cases: NDArray[Any]
    labels: NDArray[np.float64]  # 1, 0, or NaN for unknown
    probabilities: NDArray[np.float64]
    levels: NDArray[np.int8]
    stated: Labels  # by the text, hedged or not
    denied: Labels  # by the text

    def __len__(self) -> int:
        return len(self.cases)

    def subset(self, rows: Any) -> "Drafted":
        return Drafted(*(getattr(self, one.name)[rows] for one in fields(self)))

    @property
    def has(self) -> Labels:
        return np.asarray(self.labels == 1)

    @property
    def lacks(self) -> Labels:
        """Not the opposite of `has`: an unknown label is neither."""
        return np.asarray(self.labels == 0)

    @property
    def known(self) -> Labels:
        return ~np.isnan(self.labels)


@dataclass(frozen=True)
class Observed:
    drafted: Drafted
    undrafted: list[Undrafted]  # in no score, since such a film is neither called normal nor not
    warnings: Counter[str] = field(default_factory=Counter)


class _Seen(NamedTuple):
    case: Case
    row: tuple[NDArray[Any], ...]  # of `Drafted`'s matrices
    warnings: list[str]


def _with_tags(case: Case, film: Radiograph, content: bytes) -> Case:
    """A DICOM header fills in what the table leaves out."""
    groups = sex_and_view({"sex": film.identity.sex, "view": film.view})
    if film.age_years is not None and film.age_years < OLDEST:
        groups["age"] = age_group(film.age_years)
    if is_dicom(content):
        tags = parse(content)
        groups["machine"] = (
            f"{text_of(tags, 'Manufacturer')} {text_of(tags, 'ManufacturerModelName')}"
        )
    groups |= case.groups
    # A file's tag must not reach a terminal with control codes in it.
    words = "".join(c if c.isprintable() else " " for c in groups.pop("machine", "")).split()
    if words:
        groups["machine"] = " ".join(words)[:_LONGEST_NAME]
    # With no patient given, two copies of one film are still one patient.
    patient = case.patient or film.identity.patient_id or hashlib.sha256(content).hexdigest()
    return replace(case, groups=groups, patient=patient)


def _observe(engine: Engine, case: Case) -> _Seen | Undrafted:
    try:
        film = decode_film(content := case.read(case.path))
        case = _with_tags(case, film, content)
        draft = engine.draft(film)
    except FilmError as error:
        return Undrafted(case, str(error))
    found, calls = Results.of([draft]), {one.name: one.call for one in draft.finding_concepts}
    row = (
        np.array([case.labels.get(name, np.nan) for name in LABELS], float),
        np.r_[found.abnormal, found.probabilities[0]],
        np.array(levels_of(calls, draft.unchecked), np.int8),
        np.r_[found.stated.any(), found.stated[0]],
        np.r_[False, found.denied[0]],
    )
    return _Seen(case, row, [warning.value for warning in draft.reading.warnings])


def reasons_of(undrafted: Iterable[Undrafted]) -> dict[str, list[Case]]:
    """The commonest first."""
    cases: dict[str, list[Case]] = {}
    for case, reason in undrafted:
        cases.setdefault(reason, []).append(case)
    return dict(sorted(cases.items(), key=lambda item: -len(item[1])))


def observe(engine: Engine, cases: Sequence[Case]) -> Observed:
    """As the page drafts them, so a child's film is refused."""
    outcomes = list(progress(in_parallel(partial(_observe, engine), cases), "Drafting", len(cases)))
    undrafted = [one for one in outcomes if isinstance(one, Undrafted)]
    if not (seen := [one for one in outcomes if isinstance(one, _Seen)]):
        reason, some = next(iter(reasons_of(undrafted).items()))
        raise DataError(f"No film could be drafted. For {len(some)} of {len(cases)}: {reason}")
    matrices = map(np.stack, zip(*(one.row for one in seen), strict=True))
    drafted = Drafted(np.array([one.case for one in seen]), *matrices)
    return Observed(drafted, undrafted, Counter(name for one in seen for name in one.warnings))
