"""The worst misses, as pictures with their maps."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from cxrcap import Engine
from cxrcap.draft import overlaid
from cxrcap.imaging.crop import cut_out, resample
from cxrcap.imaging.radiograph import SQUARE_SIDE
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import ABNORMAL, ACUTE_FINDINGS, SCORED

from ..data.cases import LABELS, Case
from ..data.image_cache import from_bytes, to_bytes
from ..edits.redaction import without_lettering
from ..metrics.scores import Labels
from .observing import Drafted, Level

_FINEST_DETAIL = 5  # in pixels


class Miss(NamedTuple):
    case: Case
    name: str
    probability: float
    level: Level
    is_there: bool  # if not, the draft states it wrongly
    mapped: str  # the finding whose map is shown: for `abnormal`, the likeliest
    picture: bytes  # JPEG: what the model saw, and beside it the same under the map


def _worst(films: Drafted, wrong: Labels, most: int) -> Iterator[tuple[int, int]]:
    """Rows and columns: acute findings, then the surest. No film twice, and findings take turns."""

    def badness(place: tuple[int, ...]) -> tuple[bool, bool, bool, float]:
        name, is_ruled_out = LABELS[place[1]], films.levels[place] == Level.RULED_OUT
        gap = abs(films.labels[place] - films.probabilities[place])
        return name in ACUTE_FINDINGS, name != ABNORMAL, is_ruled_out, gap

    places = sorted(map(tuple, np.argwhere(wrong).tolist()), key=badness, reverse=True)
    each = max(2, -(-most // max(wrong.any(axis=0).sum(), 1)))
    rows, columns = set[int](), Counter[int]()
    for row, column in places:
        if row not in rows and columns[column] < each:
            rows.add(row)
            columns[column] += 1
            yield row, column


def _pictured(engine: Engine, films: Drafted, row: int, column: int, lettering: bool) -> Miss:
    """Drafts the film again, since keeping every film's maps would take memory."""
    case, name = films.cases[row], LABELS[column]
    draft = engine.draft(film := decode_film(case.read(case.path)))
    scored = [one for one in draft.concepts if one.name in SCORED]
    mapped = max(scored, key=lambda one: (one.name == name, one.probability))
    square = cut_out(film.pixels, frame := draft.reading.frame, SQUARE_SIDE)
    if not lettering:
        # Faint lettering survives the smearing, and these pictures need no fine detail.
        square = from_bytes(cv2.medianBlur(without_lettering(to_bytes(square)), _FINEST_DETAIL))
    heat_map = resample(mapped.heat_map, frame, len(mapped.heat_map), outside=None)
    both = np.hstack([overlaid(square, one, SQUARE_SIDE, SQUARE_SIDE) for one in (None, heat_map)])
    Image.fromarray(to_bytes(both)).save(stream := BytesIO(), "JPEG", quality=85)
    probability, level = films.probabilities[row, column], Level(films.levels[row, column])
    is_there = films.has[row, column]
    return Miss(case, name, probability, level, is_there, mapped.name, stream.getvalue())


def worst_misses(engine: Engine, films: Drafted, most: int, lettering: bool) -> list[Miss]:
    """Real findings that were not stated, and then up to half as many false statements."""
    stated = films.levels == Level.STATED
    places = [
        *islice(_worst(films, films.has & ~stated, most), most),
        *islice(_worst(films, films.lacks & stated, most // 2), most // 2),
    ]
    return [_pictured(engine, films, row, column, lettering) for row, column in places]
