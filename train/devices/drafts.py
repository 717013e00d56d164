"""What an engine makes of films, against what the CPU's engine does."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import cycle, islice

import numpy as np

from cxrcap.draft import Draft, HeatMap
from cxrcap.engine import Engine
from cxrcap.errors import CxrcapError, FilmError
from cxrcap.imaging.radiograph import Radiograph
from cxrcap.language.findings import SCORED
from cxrcap.language.text import split_sentences

from .comparison import Comparison

Outcome = Draft | FilmError
Pair = tuple[Draft, Draft]  # the CPU's, then the device's

# A GPU encodes in 16 bits. That tips a call which is on its threshold, or a tie between wordings.
_TOLERANCES = {
    "refusals and warnings, share of films": 0.0,
    "probabilities, largest gap": 0.02,
    "calls, share": 0.05,
    "text under the same calls, share of sentences": 0.1,
    "heat maps, largest mean gap": 0.01,
    "word attention, largest mean gap": 0.01,
}
_CUDA_FILMS = 40  # more than two of the engine's batches


def compare_drafts(
    found: Comparison, cpu: Engine, tested: Engine, films: Sequence[Radiograph]
) -> list[Pair]:
    """One at a time, then in batches. Gives the drafts of the films that both drafted."""
    engines = {"CPU": cpu, "device": tested}
    wanted, singly = (
        found.timed("a draft with its maps", side, partial(_each, engine, films), len(films))
        for side, engine in engines.items()
    )
    if not any(isinstance(one, Draft) for one in wanted):
        raise CxrcapError(f"No film gets a draft on the CPU. {wanted[0]}")
    _add(found, "drafts", wanted, singly)

    count = max(len(films), _CUDA_FILMS * (tested.device.type == "cuda"))
    many = list(islice(cycle(films), count))
    _, together = (
        found.timed("a draft in a batch", side, partial(_all, engine, many), count)
        for side, engine in engines.items()
    )
    _add(found, "batches", list(islice(cycle(wanted), count)), together)
    return _pairs(wanted, singly)


def compare_aids(found: Comparison, cpu: Engine, tested: Engine, pairs: Sequence[Pair]) -> None:
    """Each engine follows its own draft, unless their calls differ."""
    pairs = [(a, b if _calls(a) == _calls(b) else a) for a, b in pairs]
    texts = [wanted.findings for wanted, _ in pairs]
    for name, aid in (("a completion", _completions), ("an Impression", _impressions)):
        wanted, got = (
            found.timed(name, side, partial(aid, engine, texts, drafts), len(texts))
            for side, engine, drafts in (
                ("CPU", cpu, [a for a, _ in pairs]),
                ("device", tested, [b for _, b in pairs]),
            )
        )
        found.add(f"{name.split()[1].lower()}s, share", _share_unlike(wanted, got), 0.0)


def _each(engine: Engine, films: Sequence[Radiograph]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    for film in films:
        try:
            outcomes.append(engine.draft(film, children=True))
        except FilmError as error:
            outcomes.append(error)
    return outcomes


def _all(engine: Engine, films: Sequence[Radiograph]) -> list[Outcome]:
    return list(engine.draft_all(films, children=True))


def _completions(engine: Engine, texts: Sequence[str], drafts: Sequence[Draft]) -> list[str]:
    halves = (text[: len(text) // 2] for text in texts)
    return list(map(engine.complete, halves, drafts))


def _impressions(engine: Engine, texts: Sequence[str], _: Sequence[Draft]) -> list[str]:
    return list(map(engine.impression, texts))


def _pairs(wanted: Sequence[Outcome], got: Sequence[Outcome]) -> list[Pair]:
    both = zip(wanted, got, strict=True)
    return [(a, b) for a, b in both if isinstance(a, Draft) and isinstance(b, Draft)]


def _add(found: Comparison, title: str, wanted: Sequence[Outcome], got: Sequence[Outcome]) -> None:
    pairs = _pairs(wanted, got)
    called_alike = [(a, b) for a, b in pairs if _calls(a) == _calls(b)]
    concepts = [
        both for a, b in pairs for both in zip(a.finding_concepts, b.finding_concepts, strict=True)
    ]
    words = [
        both
        for a, b in pairs
        if _sentences(a) == _sentences(b)
        for both in zip(a.words, b.words, strict=True)
    ]
    differences = (
        _share_unlike(map(_screening, wanted), map(_screening, got)),
        max((abs(a.probability - b.probability) for a, b in concepts), default=np.nan),
        _share_unlike(*([call for pair in pairs for call in _calls(pair[n])] for n in (0, 1))),
        _share_reworded(called_alike),
        _largest_gap((a.heat_map, b.heat_map) for a, b in concepts),
        _largest_gap((a.attention, b.attention) for a, b in words),
    )
    for (name, tolerance), difference in zip(_TOLERANCES.items(), differences, strict=True):
        found.add(f"{title}: {name}", difference, tolerance)


def _screening(outcome: Outcome) -> object:
    return outcome.warnings if isinstance(outcome, Draft) else str(outcome)


def _calls(draft: Draft) -> list[object]:
    scored = (concept for concept in draft.finding_concepts if concept.name in SCORED)
    return [(c.call, c.details, c.name in draft.unchecked) for c in scored]


def _sentences(draft: Draft) -> list[str]:
    return [*split_sentences(draft.findings), *split_sentences(draft.impression)]


# With nothing to compare, each of these gives NaN, which is a mismatch.


def _share_unlike(wanted: Iterable[object], got: Iterable[object]) -> float:
    unlike = [a != b for a, b in zip(wanted, got, strict=True)]
    return sum(unlike) / len(unlike) if unlike else np.nan


def _share_reworded(pairs: Sequence[Pair]) -> float:
    texts = [(set(_sentences(a)), set(_sentences(b))) for a, b in pairs]
    total = sum(len(a) + len(b) for a, b in texts)
    return sum(len(a ^ b) for a, b in texts) / total if total else np.nan


def _largest_gap(maps: Iterable[tuple[HeatMap, HeatMap]]) -> float:
    gaps = [np.abs(a - b).mean() if a.shape == b.shape else np.inf for a, b in maps]
    return float(np.max(gaps)) if gaps else np.nan
