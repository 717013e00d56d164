"""Each reader's own text macros."""

import re

from sqlalchemy import delete, select

from ..errors import CxrcapError
from .database import Store
from .reports import MAX_SECTION_LENGTH
from .schema import Macro

# What the normal template writes, until the reader saves macros of the same names.
DEFAULTS = {
    "normal": "The heart size and mediastinal contours are normal. The lungs are clear. "
    "There is no pleural effusion or pneumothorax. There is no acute bone abnormality.",
    "normal-impression": "No acute cardiopulmonary abnormality.",
}


def macros_of(store: Store, reader: str) -> dict[str, str]:
    query = select(Macro).where(Macro.reader == reader).order_by(Macro.name)
    with store.reading() as session:
        return DEFAULTS | {macro.name: macro.text for macro in session.scalars(query)}


def set_macro(store: Store, reader: str, name: str, text: str) -> None:
    """Empty text deletes the macro."""
    name = name.strip().removeprefix(".").lower()
    if not re.fullmatch(r"[^\W\d_][\w-]{0,39}", name):
        raise CxrcapError("A macro's name is a letter, then up to 39 letters, digits or hyphens.")
    if len(text) > MAX_SECTION_LENGTH:
        raise CxrcapError(f"The macro is longer than {MAX_SECTION_LENGTH:,} characters.")
    with store.writing() as session:
        session.execute(delete(Macro).where(Macro.reader == reader, Macro.name == name))
        if text.strip():
            session.add(Macro(reader=reader, name=name, text=text))
