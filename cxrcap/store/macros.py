"""Each reader's own text macros."""

import re
from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from ..errors import CxrcapError
from ..language.checks import MAX_SECTION_LENGTH, Check
from ..language.open_items import NORMAL_SENTENCES
from .database import Store
from .schema import Macro

FIELD = re.compile(r"\[[^][\n]{0,80}\]")  # a place in a macro that the reader fills in


def macros_of(store: Store, reader: str) -> dict[str, str]:
    with store.reading() as session:
        return macros_in(session, reader)


def macros_in(session: Session, reader: str) -> dict[str, str]:
    """The normal sentences stand until the reader saves macros of the same names."""
    query = select(Macro).where(Macro.reader == reader).order_by(Macro.name)
    return NORMAL_SENTENCES | {macro.name: macro.text for macro in session.scalars(query)}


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


def field_checks(text: str, templates: Iterable[str]) -> list[Check]:
    """Other square brackets are the reader's own words."""
    known = {field for template in templates for field in FIELD.findall(template)}
    left = tuple(dict.fromkeys(field for field in FIELD.findall(text) if field in known))
    return [Check("warning", f"Not filled in: {', '.join(left)}.", left)] if left else []
