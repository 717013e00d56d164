"""The gate: whether a film is an adult's frontal chest radiograph, and which way up."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..draft import FilmWarning, Reading
from ..errors import ChildFilmError, LateralFilmError, RefusedFilmError
from ..imaging.chest import Chest, Segment, crop_of
from ..imaging.crop import Frame, Picture, cut_out, picture_of
from ..imaging.dicom import ADULT_AGE
from ..imaging.framing import halves_of
from ..imaging.measurements import anatomy_of
from ..imaging.radiograph import RADIOGRAPH_MODALITIES, Pixels, Radiograph
from ..models.gate import QUARTER_TURNS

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
# In log odds against a chest. Tags lie and disease hides lungs, so neither decides alone.
_OTHER_PART_DOUBT = 3.0
_NO_LUNGS_DOUBT = 4.0
_LUNGS_FOUND = 2.0  # for a chest: the anatomy network seldom outlines anything else
_WHOLE_CHEST = 6.0  # log odds that the weaker half of one training film did not reach
_MOST_GLARE = 0.005  # of the lungs and heart
_LATERAL = f"This looks like a lateral view, which the model does not read. {_ADVICE}"
_TWO_FILMS = (
    "This looks like two films in one image, side by side or one above the other. "
    "Upload each film as its own file."
)
_PHOTOGRAPH = (
    "This looks like a photograph of a film on a light box, with glare or uneven light that "
    "could pass for disease. Upload the film's own file, or a scan of it."
)
_CHILD = (
    "This looks like a child's film, and the model learned almost wholly from adults. "
    "It is drafted only if you ask for that."
)


class PreparedFilm(NamedTuple):
    film: Radiograph
    picture: Picture
    chest: Chest | None
    frame: Frame  # of `square`, on the picture
    square: Pixels  # what the encoder is to see


class GateOutput(NamedTuple):
    """What the encoder and the gate make of one square."""

    features: NDArray[np.float16]
    kinds: dict[str, float]  # logits
    notices: list[str]


def _check_tags(film: Radiograph) -> None:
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


@dataclass(frozen=True)
class Screener:
    segment: Segment | None  # None for a model whose encoder learned from whole films
    side: int
    screen: Callable[[Sequence[Pixels]], list[GateOutput]]

    def prepare(self, film: Radiograph) -> PreparedFilm:
        """What the encoder is to see, unless tags, size or blankness rule the film out."""
        _check_tags(film)
        prepared = self._cropped(film, picture_of(film))
        if prepared.square.std() < 0.004:
            raise RefusedFilmError(f"The image is blank. {_ADVICE}")
        return prepared

    def _cropped(self, film: Radiograph, picture: Picture) -> PreparedFilm:
        frame, chest = crop_of(picture, self.segment)
        if chest and chest.is_one_of_several:
            raise RefusedFilmError(_TWO_FILMS)
        return PreparedFilm(film, picture, chest, frame, cut_out(picture.pixels, frame, self.side))

    def read_upright(self, prepared: PreparedFilm, seen: GateOutput, children: bool) -> Reading:
        """The encoder runs again only on a long image's halves, and on a film that is put right."""
        film, turns, warnings = prepared.film, 0, list[FilmWarning]()
        if not prepared.chest and self._holds_two_films(prepared.picture, seen):
            raise RefusedFilmError(_TWO_FILMS)
        while (kind := self._kind(prepared, seen)) != "frontal":
            picture = prepared.picture
            if kind == "inverted" and FilmWarning.INVERTED not in warnings:
                picture = picture.inverted()
                warnings.append(FilmWarning.INVERTED)
            elif kind in QUARTER_TURNS and not turns:
                for _ in range(turns := QUARTER_TURNS[kind]):
                    picture = picture.turned_clockwise()
                warnings.append(FilmWarning.ROTATED)
            elif kind == "lateral":
                raise LateralFilmError(_LATERAL)
            else:
                raise RefusedFilmError(f"This does not look like a chest radiograph. {_ADVICE}")
            prepared = self._cropped(film, picture)
            (seen,) = self.screen([prepared.square])

        chest, picture = prepared.chest, prepared.picture
        if film.is_photograph and (not chest or chest.glare > _MOST_GLARE):
            raise RefusedFilmError(_PHOTOGRAPH)
        if "mirrored" in seen.notices:
            warnings.append(FilmWarning.MIRRORED)
        if "child" in seen.notices if film.age_years is None else film.age_years < ADULT_AGE:
            if not children:
                raise ChildFilmError(_CHILD)
            warnings.append(FilmWarning.CHILD)
        is_ap = film.view == "AP" if film.view in ("AP", "PA") else "portable" in seen.notices
        anatomy = anatomy_of(chest, picture, prepared.square, is_ap) if chest else None
        return Reading(
            seen.features, turns, warnings, prepared.frame.within(picture.frame), anatomy
        )

    def _kind(self, prepared: PreparedFilm, seen: GateOutput) -> str:
        part, kinds = prepared.film.body_part, dict(seen.kinds)
        if part and not _CHEST_PARTS.search(part):
            kinds["other"] += _OTHER_PART_DOUBT
        if prepared.chest:
            kinds["other"] -= _LUNGS_FOUND
        elif self.segment:
            kinds["frontal"] -= _NO_LUNGS_DOUBT
        return max(kinds, key=kinds.__getitem__)

    def _holds_two_films(self, picture: Picture, whole: GateOutput) -> bool:
        """Half of a chest passes for a chest too, but less clearly than all of it."""
        if not (halves := halves_of(picture)):
            return False
        seen = self.screen([cut_out(picture.pixels, half, self.side) for half in halves])
        weaker, stronger = sorted(map(_chest_odds, seen))
        mean = (weaker + stronger) / 2
        return weaker > _WHOLE_CHEST or (weaker > 1 and mean > max(_chest_odds(whole) - 1, 5))


def _chest_odds(seen: GateOutput) -> float:
    """The log odds of an upright chest, in its likelier view, against the next likeliest kind."""
    view = max(("frontal", "lateral"), key=seen.kinds.__getitem__)
    return seen.kinds[view] - max(logit for kind, logit in seen.kinds.items() if kind != view)
