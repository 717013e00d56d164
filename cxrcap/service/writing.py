"""The model's help with the reader's own text. Nothing here stores or logs that text."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from ..errors import CxrcapError, TooManyError
from ..language.abnormal import Weight, weight_of
from ..language.findings import ACUTE_FINDINGS
from ..language.rules import NO_DEFINITE_ACUTE_FINDING
from ..language.summary import as_sentence, statements
from ..language.typed import as_section, insert, typed_sentences
from ..store import audit
from ..store.drafts import calls_of, load_draft
from ..store.macros import macros_of
from ..store.recommendations import is_made, recommendations_of
from ..store.reports import Edit, check_sections
from ..store.schema import storable
from ..store.studies import load_draft_beside
from .context import Context

if TYPE_CHECKING:
    from ..engine import Engine

MAX_TEXT_LENGTH = 5_000
MAX_SENTENCE_LENGTH = 500  # the time to conclude from one grows much faster than its length
# Well under the server's 40 threads, so that a save never waits for one.
_turns = threading.BoundedSemaphore(12)


def impression(engine: Engine, findings: str) -> str:
    _check_length(findings)
    if not findings.strip():
        raise CxrcapError("Findings is empty, so there is nothing to conclude from.")
    if any(len(one.text) > MAX_SENTENCE_LENGTH for one in typed_sentences(findings)):
        raise CxrcapError(
            f"A sentence of Findings has over {MAX_SENTENCE_LENGTH} characters. Divide it first."
        )
    with _turn():
        return engine.impression(storable(findings))


def write_impression(context: Context, engine: Engine, uid: str, edit: Edit) -> dict[str, str]:
    """In place of the report's Impression, of which only the site's recommendations stay."""
    check_sections(edit.sections)
    written = impression(engine, edit.sections["findings"])
    sentences = typed_sentences(written)
    # It keeps only abnormal statements of Findings, so a normal one is GPT's "no acute disease".
    is_firm = sentences and weight_of(" ".join(statements(written)[-1])) == Weight.NORMAL
    if is_firm and _leaves_acute_open(context, uid, edit):
        sentences[-1] = replace(sentences[-1], text=as_sentence(NO_DEFINITE_ACUTE_FINDING))
    for text in dict.fromkeys(chain.from_iterable(recommendations_of(context.store).values())):
        for one in typed_sentences(edit.sections["impression"]):
            if is_made(text, one.text) and one.text not in as_section(sentences, ""):
                insert(sentences, len(sentences), one.text, written)
    return edit.sections | {"impression": as_section(sentences, "")}


def _leaves_acute_open(context: Context, uid: str, edit: Edit) -> bool:
    """Then "no acute disease" would deny, and close, what nobody has ruled out."""
    calls = calls_of(load_draft(context.store, uid, edit.draft_id))
    macros = macros_of(context.store, context.user.name)
    suggestions, items = calls.still_open(edit.sections | {"impression": ""}, macros)
    return any(name in ACUTE_FINDINGS for name in (*suggestions, *items))


def complete(
    context: Context, engine: Engine, text: str, uid: str | None = None, draft_id: int | None = None
) -> str:
    """With `uid`, it follows the calls of that draft, or of the one beside the saved report."""
    _check_length(text)
    draft = None
    if uid is not None:
        draft = load_draft_beside(context.store, uid, draft_id)
        audit.record_view(context.store, context.user.name, "view", uid)
    with _turn():
        return engine.complete(storable(text), calls_of(draft) if draft else None)


def _check_length(text: str) -> None:
    if len(text) > MAX_TEXT_LENGTH:
        raise CxrcapError(f"The model helps with texts of up to {MAX_TEXT_LENGTH:,} characters.")


@contextmanager
def _turn() -> Iterator[None]:
    if not _turns.acquire(blocking=False):
        raise TooManyError("The model is busy with other texts. Try again in a moment.")
    try:
        yield
    finally:
        _turns.release()
