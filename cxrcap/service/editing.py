"""One-key changes to a report's text. Each returns the new sections, and stores nothing."""

import re
from collections.abc import Collection

from ..errors import CxrcapError
from ..language import editing
from ..language.findings import ACUTE_FINDINGS
from ..language.open_items import MINOR
from ..language.typed import as_section, insert, typed_sentences
from ..store.drafts import calls_of, load_draft
from ..store.macros import macros_of
from ..store.measurements import ratio_among
from ..store.reports import Edit, check_sections
from .context import Context

_RATIO_SENTENCE = re.compile(
    r"The cardiothoracic ratio is \d+\.\d\d(?:, magnified by the AP projection)?\."
)
_HEART = re.compile(r"\bheart\b|\bcardi(?!opulm)", re.IGNORECASE)


def follow_draft(
    context: Context, uid: str, edit: Edit, draft_id: int, changed: Collection[str]
) -> dict[str, str]:
    """The report beside the draft `draft_id`, in which the `changed` findings have new calls."""
    check_sections(edit.sections)
    old, new = (_drafted_text(context, uid, which) for which in (edit.draft_id, draft_id))
    macros = macros_of(context.store, context.user.name)
    return editing.follow_draft(edit.sections, old, new, changed, macros)


def close_open_items(
    context: Context, uid: str, edit: Edit, only: Collection[str] = ()
) -> dict[str, str]:
    """All of them, or `only` these. A part with an unanswered suggestion stays open."""
    check_sections(edit.sections)
    calls = calls_of(load_draft(context.store, uid, edit.draft_id))
    macros = macros_of(context.store, context.user.name)
    suggestions, items = calls.still_open(edit.sections, macros)
    spared = set(suggestions) if only else set(suggestions) - set(MINOR)
    wanted = set(only) & set(items) if only else {*suggestions, *items}
    sections = editing.close_items(edit.sections, wanted, spared, macros)
    left = {name for some in calls.still_open(sections, macros) for name in some}
    return sections if left & set(ACUTE_FINDINGS) else editing.conclude_normal(sections, macros)


def normal_template(context: Context, uid: str, edit: Edit) -> dict[str, str]:
    check_sections(edit.sections)
    drafted = _drafted_text(context, uid, edit.draft_id)
    macros = macros_of(context.store, context.user.name)
    return editing.normal_template(edit.sections, drafted, macros)


def write_ratio(edit: Edit) -> dict[str, str]:
    """The ratio joins Findings after what it says of the heart, or is brought up to date."""
    check_sections(edit.sections)
    if not (ratio := ratio_among(edit.measurements)) or len(ratio.lines) != 2:
        raise CxrcapError("There is no cardiothoracic ratio. Place its two lines first.")
    findings = edit.sections["findings"]
    sentences = typed_sentences(findings)
    if any(_RATIO_SENTENCE.fullmatch(one.text) for one in sentences):
        return edit.sections | {"findings": _RATIO_SENTENCE.sub(ratio.wording, findings)}
    of_heart = [at for at, one in enumerate(sentences) if _HEART.search(one.text)]
    insert(sentences, of_heart[0] + 1 if of_heart else len(sentences), ratio.wording, findings)
    return edit.sections | {"findings": as_section(sentences, findings)}


def recommend(edit: Edit, recommendation: str) -> dict[str, str]:
    """At the end of the Impression."""
    check_sections(edit.sections)
    impression = edit.sections["impression"]
    sentences = typed_sentences(impression)
    insert(sentences, len(sentences), recommendation, impression)
    return edit.sections | {"impression": as_section(sentences, impression)}


def _drafted_text(context: Context, uid: str, draft_id: int | None) -> dict[str, str]:
    draft = load_draft(context.store, uid, draft_id)
    return draft.sections if draft else dict.fromkeys(editing.DRAFTED, "")
