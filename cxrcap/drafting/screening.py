"""The gate: whether a film is a frontal chest radiograph, and which way up."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..draft import FilmWarning, Reading
from ..errors import LateralFilmError, RefusedFilmError
from ..imaging.framing import Frame, framed_square, halves_of
from ..imaging.radiograph import RADIOGRAPH_MODALITIES, Pixels, Radiograph
from ..models.gate import ADULT_AGE, QUARTER_TURNS

MIN_SIDE = 100
_ADVICE = "Upload a frontal chest radiograph."
_MODALITY_NAMES = {
    "CT": "a CT",
    "MG": "a mammogram",
    "MR": "an MR image",
    "NM": "a nuclear medicine image",
    "PT": "a PET image",
    "RF": "a fluoroscopy image",
    "SEG": "a segmentation",
    "US": "an ultrasound image",
    "XA": "an angiogram",
}
_LATERAL_VIEWS = ("LL", "RL", "LAT", "LATERAL")
_CHEST_PARTS = re.compile("CHEST|THORA|TORA|LUNG|HEART|RIB")
# Tags lie, so one that names another part only makes a chest this much less likely, in log odds.
_OTHER_PART_DOUBT = 3.0
_WHOLE_CHEST = 6.0  # log odds that the weaker half of one training film did not reach
_LATERAL = f"This looks like a lateral view, which the model does not read. {_ADVICE}"


class PreparedFilm(NamedTuple):
    square: Pixels
    frame: Frame
    doubt: float  # what the tags say against its being a chest
    is_child: bool | None  # by the tags, if they give an age
    halves: Sequence[Pixels] = ()  # of an image that is long enough to hold two films


class GateOutput(NamedTuple):
    """What the encoder and the gate make of one square."""

    features: NDArray[np.float16]
    kinds: dict[str, float]  # logits
    notices: list[str]


def prepare(film: Radiograph) -> PreparedFilm:
    """What the encoder is to see, unless tags, size or blankness rule the film out."""
    if film.modality not in RADIOGRAPH_MODALITIES:
        name = _MODALITY_NAMES.get(film.modality, "not a radiograph, by its modality tag")
        raise RefusedFilmError(f"This is {name}. {_ADVICE}")
    if film.frames > 1:
        raise RefusedFilmError(f"This is a series of {film.frames} frames. {_ADVICE}")
    if film.flaw:
        raise RefusedFilmError(film.flaw)
    if film.view in _LATERAL_VIEWS:
        raise LateralFilmError(_LATERAL)
    rows, columns = film.levels.shape
    if min(rows, columns) < MIN_SIDE:
        raise RefusedFilmError(
            f"The image is {columns} x {rows} pixels; the model needs {MIN_SIDE} a side. {_ADVICE}"
        )
    square, frame = framed_square(film)
    if square.std() < 0.004:
        raise RefusedFilmError(f"The image is blank. {_ADVICE}")
    other_part = film.body_part and not _CHEST_PARTS.search(film.body_part)
    is_child = None if film.age_years is None else film.age_years < ADULT_AGE
    doubt = _OTHER_PART_DOUBT if other_part else 0.0
    return PreparedFilm(square, frame, doubt, is_child, halves_of(film))


def _chest_odds(seen: GateOutput) -> float:
    """The log odds of an upright chest, in its likelier view, against the next likeliest kind."""
    view = max(("frontal", "lateral"), key=seen.kinds.__getitem__)
    return seen.kinds[view] - max(logit for kind, logit in seen.kinds.items() if kind != view)


def _are_two_films(whole: GateOutput, halves: Sequence[GateOutput]) -> bool:
    """Half of a chest passes for a chest too, but less clearly, and much less than all of it."""
    weaker, stronger = sorted(map(_chest_odds, halves))
    mean = (weaker + stronger) / 2
    return weaker > _WHOLE_CHEST or (weaker > 1 and mean > max(_chest_odds(whole) - 1, 5))


def _kind(seen: GateOutput, doubt: float) -> str:
    return max(seen.kinds, key=lambda kind: seen.kinds[kind] + doubt * (kind == "other"))


def read_upright(
    film: PreparedFilm, seen: GateOutput, screen: Callable[[Sequence[Pixels]], list[GateOutput]]
) -> Reading:
    """The encoder looks again only at a long image's halves, and at a film that is put right."""
    if len(film.halves) == 2 and _are_two_films(seen, screen(film.halves)):
        raise RefusedFilmError(
            "This looks like two films in one image, side by side or one above the other. "
            "Upload each film as its own file."
        )
    square, turns, warnings = film.square, 0, list[FilmWarning]()
    while (kind := _kind(seen, film.doubt)) != "frontal":
        if kind == "inverted" and FilmWarning.INVERTED not in warnings:
            square = 1 - square
            warnings.append(FilmWarning.INVERTED)
        elif kind in QUARTER_TURNS and not turns:
            turns = QUARTER_TURNS[kind]
            square = np.rot90(square, -turns).copy()
            warnings.append(FilmWarning.ROTATED)
        elif kind == "lateral":
            raise LateralFilmError(_LATERAL)
        else:
            raise RefusedFilmError(f"This does not screen like a chest radiograph. {_ADVICE}")
        (seen,) = screen([square])
    if "mirrored" in seen.notices:
        warnings.append(FilmWarning.MIRRORED)
    if "child" in seen.notices if film.is_child is None else film.is_child:
        warnings.append(FilmWarning.CHILD)
    return Reading(seen.features, turns, warnings, film.frame)
