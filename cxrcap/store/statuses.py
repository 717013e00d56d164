"""The states that stored things are in. It loads nothing, so the command line can list them."""

from enum import Enum


class TextEnum(str, Enum):
    """Prints as its value, like Python 3.11's `StrEnum`."""

    def __str__(self) -> str:
        return str(self.value)


class StudyStatus(TextEnum):
    QUEUED = "queued"
    DRAFTED = "drafted"
    REFUSED = "refused"
    FAILED = "failed"
    EDITING = "editing"
    SIGNED = "signed"


NO_DRAFT = (StudyStatus.REFUSED, StudyStatus.FAILED)


class FilmState(TextEnum):
    """A `spare` film is a further frontal of a study that has its draft.

    A `child` film is a frontal too, and is drafted only on request.
    """

    QUEUED = "queued"
    DRAFTED = "drafted"
    SPARE = "spare"
    CHILD = "child"
    LATERAL = "lateral"
    REFUSED = "refused"
    FAILED = "failed"


class RevisionKind(TextEnum):
    EDIT = "edit"
    SIGNATURE = "signature"
    ADDENDUM = "addendum"


class DeliveryState(TextEnum):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"


class ImportOutcome(TextEnum):
    STORED = "stored"
    DUPLICATE = "duplicate"
    REJECTED = "turned away"
    SKIPPED = "skipped"


class PriorityLevel(TextEnum):
    CRITICAL = "critical"
    ACUTE = "acute"


class ReturnCause(TextEnum):
    """Why a signed study is on the worklist again."""

    FILM = "film"
    DETAILS = "details"


class WorklistFilter(TextEnum):
    ALL = "all"
    UNSIGNED = "unsigned"
    PRIORITY = "priority"
    EDITING = "editing"
    NO_DRAFT = "no_draft"
    SIGNED = "signed"
