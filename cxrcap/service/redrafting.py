"""Drafts a study on request, with the model in use. Earlier drafts and text are all kept."""

from ..drafting.priority import priority_of
from ..engine import Engine
from ..errors import ConflictError
from ..store import redrafts
from ..store.displays import stored_radiograph
from .context import Context


def redraft(
    context: Context, engine: Engine, uid: str, children: bool = False, base: int | None = None
) -> None:
    """Does nothing if this model made the draft. Raises `FilmError` if it refuses the film.

    `base` is the revision that the reader has on screen.
    """
    asked = redrafts.redraftable(context.store, uid)
    if base not in (None, asked.revision):
        raise ConflictError("This report was changed elsewhere while you had it open.")
    if asked.model == engine.version:
        return
    context.on_redraft()
    own = engine.draft(stored_radiograph(context.store, asked.film), children or asked.is_child)
    rewritten = engine.write(own.reading, asked.changes) if asked.changes else None
    redrafts.record(context.store, uid, asked, own, rewritten, priority_of(own), context.user.name)
