"""What a film's row says of its levels: their size, their window and the gate's tags."""

from contextlib import suppress
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, select, update

from ..errors import FilmError, UnreadableFilmError
from ..imaging.radiograph import GATE_TAGS, Radiograph
from .database import Store
from .schema import Film, Study


def display_of(radiograph: Radiograph) -> dict[str, Any]:
    rows, columns = radiograph.levels.shape
    return {
        "rows": rows,
        "columns": columns,
        "window": list(radiograph.window),
        "spacing_mm": radiograph.spacing_mm and list(radiograph.spacing_mm),
        **{name: getattr(radiograph, name) for name in GATE_TAGS},
    }


def stored_radiograph(store: Store, digest: str) -> Radiograph:
    """From the levels that the import decoded, which saves decoding the file again."""
    with store.reading() as session:
        display = session.scalar(select(Film.display).where(Film.digest == digest))
    if display is None:
        raise UnreadableFilmError("The film has been erased.")
    if not _is_current(display):
        return store.archive.read(digest)
    levels = np.frombuffer(store.archive.levels(digest), "<u2")
    tags = {name: display[name] for name in GATE_TAGS}
    return Radiograph(levels.reshape(display["rows"], -1), tuple(display["window"]), **tags)


def _is_current(display: dict[str, Any]) -> bool:
    """A row from an earlier release describes levels that today's decoding may not give.

    A migration cannot convert it: that would decode every film before the store could open.
    """
    return display.keys() >= set(GATE_TAGS)


def refresh_displays(store: Store, studies: ColumnElement[bool]) -> None:
    """Decodes again each film of these studies whose row is out of date."""
    with store.reading() as session:
        films = session.execute(select(Film.digest, Film.display).join(Study).where(studies)).all()
    for digest, display in films:
        if not _is_current(display):
            with suppress(FilmError):  # fetching its levels will say why
                fresh = display_of(store.archive.decode_afresh(digest))
                with store.writing() as session:
                    session.execute(update(Film).where(Film.digest == digest).values(display=fresh))
