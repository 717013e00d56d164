"""A new draft that follows the reader's calls. The report itself is not touched."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ..draft import Reading
from ..drafting.calls import Calls
from ..drafting.writer import Sentence
from ..engine import EarlierDraft, Engine
from ..errors import CxrcapError, NotFoundError, RefusedFilmError
from ..language.claims import claims_in
from ..language.editing import DRAFTED
from ..language.findings import SCORED
from ..language.labeller import Mention
from ..language.text import split_sentences
from ..store import audit
from ..store.database import Store
from ..store.displays import stored_radiograph
from ..store.draft_format import DraftContent, StoredConcept, content_of
from ..store.drafts import add_rewrite, load_original
from ..store.records import DraftRecord
from .context import Context

_KEPT_READINGS = 8  # about one a reader
_NO_MODEL = ""  # so that no features are loaded


def rewrite(
    context: Context,
    engine: Engine,
    uid: str,
    changes: Sequence[Mention],
    draft_id: int | None = None,
) -> DraftRecord:
    """`draft_id` is the draft on the reader's screen. Its model's other calls stand."""
    store = context.store
    if (original := load_original(store, uid, draft_id, _NO_MODEL)) is None:
        raise NotFoundError("This study has no draft to rewrite.")
    earlier = original.draft
    reading, is_own = _reading_of(store, engine, uid, earlier.id, earlier.film)
    if is_own:
        content = content_of(engine.write(reading, changes))
    else:
        draft = engine.write(reading, changes, _as_earlier(earlier))
        content = _with_figures_of(earlier, content_of(draft))
    rewritten = add_rewrite(store, uid, earlier, content, engine.version, changes)
    audit.record_view(store, context.user.name, "view", uid)
    return rewritten


# The engine keeps its work on a reading while that lives, which makes a further change far quicker.
@lru_cache(_KEPT_READINGS)
def _reading_of(
    store: Store, engine: Engine, uid: str, draft_id: int, digest: str
) -> tuple[Reading, bool]:
    """With whether this engine's model made the draft."""
    if (original := load_original(store, uid, draft_id, engine.version)) and original.reading:
        return original.reading, True
    try:
        # It has a draft already, so a child's film needs no further request.
        return engine.read(stored_radiograph(store, digest), children=True), False
    except RefusedFilmError as error:
        raise CxrcapError(
            "An earlier model made this draft, and the model in use refuses the film, so it cannot "
            f"rewrite the draft. Edit the text by hand. Its reason: {error}"
        ) from None


def _as_earlier(content: DraftContent) -> EarlierDraft:
    """The calls and words of another model's draft, so that only the reader's changes differ."""
    mentions = content.mentions
    written = {one.finding: one for one in claims_in(content.findings).affirmed}
    absent = {name for name, mention in mentions.items() if mention.call == "absent"}
    calls = Calls(
        mentions,
        {name: written[name] for name in SCORED if name in written},
        frozenset(absent - set(content.unchecked)),
    )
    sentences = [
        Sentence(text, section, "fixed")
        for section in DRAFTED
        for text in split_sentences(content.sections[section])
    ]
    return EarlierDraft(calls, sentences)


def _with_figures_of(earlier: DraftContent, content: DraftContent) -> DraftContent:
    """Probabilities, maps, outlines and warnings stay those of the model that made the calls."""
    calls = {one.name: one for one in content.concepts}

    def with_new_call(old: StoredConcept) -> StoredConcept:
        if old.name not in SCORED:
            return old
        return replace(calls[old.name], probability=old.probability, map=old.map)

    return replace(
        content,
        concepts=list(map(with_new_call, earlier.concepts)),
        abnormal=earlier.abnormal,
        warnings=earlier.warnings,
        model=earlier.model,
        anatomy=earlier.anatomy,
        embedding=earlier.embedding,
    )
