"""A draft's warnings become codes, and the frame that the encoder saw becomes a parallelogram."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Every sentence that a release has stored. They are spelled out, as today's wording may change.
_CODES = {
    "The film looks inverted (bones dark). "
    "The model read it with black and white swapped.": "inverted",
    "The film looks rotated. The model read it turned upright; check left and right.": "rotated",
    "The film looks mirrored, or the patient's organs are reversed. "
    "The model read it as it is and gives no sides; check the side marker.": "mirrored",
    "This looks like a child's film. The model learned almost wholly from adults.": "child",
}
_WHOLE_IMAGE = [0.0, 0.0, 1.0, 1.0]
_TRIGGER = "drafts_never_change"
_ROWS_AT_ONCE = 200


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"DROP TRIGGER IF EXISTS {_TRIGGER}")
        _convert_drafts()
        op.execute(
            f"CREATE TRIGGER {_TRIGGER} BEFORE UPDATE ON drafts WHEN 1 = 1 "
            f"BEGIN SELECT RAISE(ABORT, '{_TRIGGER}'); END"
        )
    else:
        op.execute("ALTER TABLE drafts DISABLE TRIGGER USER")
        _convert_drafts()
        op.execute("ALTER TABLE drafts ENABLE TRIGGER USER")


def _convert_drafts() -> None:
    """A few at a time: drafts are nearly all of a store."""
    drafts = sa.table("drafts", sa.column("id"), sa.column("content", sa.JSON))
    query = sa.select(drafts.c.id, sa.cast(drafts.c.content, sa.Text)).order_by(drafts.c.id)
    update = drafts.update().where(drafts.c.id == sa.bindparam("draft"))
    database, last = op.get_bind(), 0
    while rows := database.execute(query.where(drafts.c.id > last).limit(_ROWS_AT_ONCE)).all():
        changed = [{"draft": row, "content": new} for row, old in rows if (new := _converted(old))]
        if changed:
            database.execute(update, changed)
        last = rows[-1][0]


def _parallelogram(box: list[float], turns: int) -> list[float]:
    """The upright film's top left corner, and its edges across and down from there."""
    left, top, right, bottom = box
    anticlockwise = [(left, top), (left, bottom), (right, bottom), (right, top)]
    (x, y), across, down = (anticlockwise[(turns + step) % 4] for step in (0, -1, 1))
    return [x, y, across[0] - x, across[1] - y, down[0] - x, down[1] - y]


def _converted(text: str) -> dict[str, Any] | None:
    """None for a damaged draft, which `check` tells of."""
    try:
        content: dict[str, Any] = json.loads(text)
        sentences, box = content["warnings"], content.get("frame", _WHOLE_IMAGE)
        content["frame"] = _parallelogram(box, content["quarter_turns"])
    except (ValueError, TypeError, KeyError):
        return None
    content["warnings"] = [_CODES[one] for one in sentences if one in _CODES]
    if unknown := [one for one in sentences if one not in _CODES]:
        content["unknown_warnings"] = unknown  # no release wrote any, but nothing may be lost
    return content
