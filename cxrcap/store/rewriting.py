"""A new draft that follows the reader's calls. The report itself is not touched."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np

from ..draft import FilmWarning, Reading
from ..drafting.calls import Calls
from ..drafting.writer import Sentence
from ..engine import EarlierDraft, Engine
from ..errors import NotFoundError
from ..imaging.framing import WHOLE_IMAGE
from ..language.claims import claims_in
from ..language.editing import DRAFTED
from ..language.findings import DETAILS, SCORED
from ..language.labeller import Mention
from ..language.text import split_sentences
from .database import Store, find_study
from .drafts import describe_draft, original_draft, stored_mentions, to_row


def rewrite(store: Store, engine: Engine, uid: str, changes: Sequence[Mention]) -> dict[str, Any]:
    with store.reading() as session:
        original = original_draft(session, find_study(session, uid))
        if original is None:
            raise NotFoundError("This study has no draft to rewrite.")
        film, features, content = original.film, original.features, original.content
    if features and original.model_version == engine.version:
        turns, frame = content["quarter_turns"], tuple(content.get("frame", WHOLE_IMAGE))
        warnings = [one for one in FilmWarning if one.wording in content["warnings"]]
        reading = Reading(np.load(BytesIO(features)), turns, warnings, frame)
        row = to_row(engine.write(reading, changes), film, changes)
    else:
        reading = engine.read(store.archive.read(film.digest))
        row = to_row(engine.write(reading, changes, _as_earlier(content)), film, changes)
        row.content = _with_figures_of(content, row.content)
    with store.writing() as session:
        find_study(session, uid)  # had it been erased, its ids could be another study's by now
        session.add(row)
        session.flush()
        return describe_draft(row)


def _as_earlier(content: Mapping[str, Any]) -> EarlierDraft:
    """The calls and words of another model's draft, so that only the reader's changes differ."""
    mentions = stored_mentions(content)
    written = {one.finding: one for one in claims_in(content["findings"]).affirmed}
    absent = {name for name, mention in mentions.items() if mention.call == "absent"}
    calls = Calls(
        mentions,
        {name: written[name] for name in SCORED if name in written},
        frozenset(absent - set(content["unchecked"])),
    )
    sentences = [
        Sentence(text, section, "fixed")
        for section in DRAFTED
        for text in split_sentences(content[section])
    ]
    return EarlierDraft(calls, sentences)


def _with_figures_of(earlier: Mapping[str, Any], content: Mapping[str, Any]) -> dict[str, Any]:
    """The probabilities, maps and warnings stay those of the model that made the calls."""
    calls = {one["name"]: one for one in content["concepts"] if one["name"] in SCORED}
    concepts = [
        {key: value for key, value in one.items() if key not in DETAILS}
        | {key: value for key, value in calls[one["name"]].items() if key in ("call", *DETAILS)}
        if one["name"] in SCORED
        else one
        for one in earlier["concepts"]
    ]
    kept = {key: earlier[key] for key in ("abnormal", "warnings", "model")}
    return {**content, **kept, "concepts": concepts}
