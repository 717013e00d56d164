"""The tables. A change here needs a migration in `migrations/versions/`."""

import uuid
from datetime import datetime, timedelta, timezone
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    String,
    TypeDecorator,
    UniqueConstraint,
    desc,
    false,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from .statuses import DeliveryState, FilmState, RevisionKind, StudyStatus, TextEnum

VERSION = "0006"
TRIGGERS = {  # by table
    "drafts": ("drafts_never_change",),
    "events": ("events_never_change", "events_stay"),
    "revisions": ("only_addenda_follow_a_signature", "revisions_never_change", "revisions_stay"),
}
SIGNED_RANK = -1


def now(seconds_later: float = 0) -> str:
    moment = datetime.now(timezone.utc) + timedelta(seconds=seconds_later)
    return moment.isoformat(timespec="seconds")


def random_id() -> str:
    return uuid.uuid4().hex


def storable(text: str) -> str:
    """A file's name need not be valid Unicode, and PostgreSQL takes no NUL."""
    return text.encode(errors="replace").decode().replace("\0", "")


class _Text(TypeDecorator[str]):
    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and storable(value)


class _Choice(TypeDecorator[TextEnum]):
    """An enum, stored as its value in a column of plain text."""

    impl = String
    cache_ok = True

    def __init__(self, choices: type[TextEnum]) -> None:
        super().__init__()
        self.choices = choices

    def process_bind_param(self, value: TextEnum | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> TextEnum | None:
        return None if value is None else self.choices(value)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: _Text,
        dict[str, Any]: JSON,
        list[Any]: JSON,
        StudyStatus: _Choice(StudyStatus),
        FilmState: _Choice(FilmState),
        RevisionKind: _Choice(RevisionKind),
        DeliveryState: _Choice(DeliveryState),
    }

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)
    created_at: Mapped[str] = mapped_column(default=now, sort_order=-1)  # ISO 8601, UTC


class Study(Row):
    __tablename__ = "studies"
    __table_args__ = (Index("ix_studies_worklist", desc("rank"), desc("urgency"), "id", "status"),)

    uid: Mapped[str] = mapped_column(unique=True, default=random_id)  # what users and URLs see
    # Nothing reads it. SQLite cannot drop a unique column without building the table anew.
    grouping_key: Mapped[str] = mapped_column(unique=True, default=random_id)
    name: Mapped[str]  # the patient's, or else the first file's
    patient_id: Mapped[str]
    identity: Mapped[dict[str, Any]]
    # each time that `identity` was corrected: `at`, `former` (all of it) and the `changed` keys
    corrections: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    # These four follow from `identity`, and only find the studies that are worth comparing.
    study_key: Mapped[str] = mapped_column(index=True, server_default="")
    id_key: Mapped[str] = mapped_column(index=True, server_default="")
    name_key: Mapped[str] = mapped_column(index=True, server_default="")
    search_text: Mapped[str]
    chosen_prior: Mapped[str] = mapped_column(default="", server_default="")  # its uid
    # a `ReturnCause`, or empty
    returned: Mapped[str] = mapped_column(default="", server_default="")
    status: Mapped[StudyStatus] = mapped_column(index=True, default=StudyStatus.QUEUED)
    rank: Mapped[int] = mapped_column(default=0)  # 2 critical, 1 acute, 0 routine, SIGNED_RANK
    # orders the studies of one rank: the probability of what gave them that rank
    urgency: Mapped[float] = mapped_column(Double, default=0.0, server_default="0")
    summary: Mapped[str] = mapped_column(default="")  # the Impression, or why there is no draft
    # by the DICOM receiver or the watched folder
    received: Mapped[bool] = mapped_column(default=False, server_default=false())

    films: Mapped[list["Film"]] = relationship(back_populates="study", order_by="Film.id")

    @property
    def identities(self) -> list[dict[str, Any]]:
        """Today's, then those that it had before a correction."""
        return [self.identity, *(one["former"] for one in self.corrections or ())]


class Film(Row):
    __tablename__ = "films"
    __table_args__ = (Index("ix_films_queue", "state", "claims", "id"),)

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    digest: Mapped[str] = mapped_column(unique=True)  # SHA-256 of the file, and its stored name
    file_name: Mapped[str]
    instance_uid: Mapped[str] = mapped_column(server_default="")  # two films can share one
    display: Mapped[dict[str, Any]]  # rows, columns, window, spacing_mm and the gate's tags
    state: Mapped[FilmState] = mapped_column(default=FilmState.QUEUED)
    reason: Mapped[str] = mapped_column(default="")
    claims: Mapped[int] = mapped_column(server_default="0")  # how often a drafter has taken it
    # it came after the signature, and no reader has dealt with it yet
    is_late: Mapped[bool] = mapped_column(default=False, server_default=false())

    study: Mapped[Study] = relationship(back_populates="films")


class Link(Row):
    """A reader's word that two studies are, or are not, of one patient. It outranks the tags."""

    __tablename__ = "links"
    __table_args__ = (UniqueConstraint("study_id", "other_id"),)

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))  # the lower of the two
    other_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    is_same: Mapped[bool]
    author: Mapped[str]


class StoredDraft(Row):
    """A study's first row and its redrafts are originals: a model's own drafts.

    The other rows are rewrites, which follow a reader's changes.
    """

    __tablename__ = "drafts"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    film_id: Mapped[int] = mapped_column(ForeignKey("films.id"), index=True)
    model_version: Mapped[str]
    changes: Mapped[list[Any]]
    content: Mapped[dict[str, Any]]
    features: Mapped[bytes | None] = mapped_column(deferred=True)  # .npy; on originals only
    is_redraft: Mapped[bool] = mapped_column(default=False, server_default=false())
    original_id: Mapped[int | None]  # of a rewrite; if it has none, the study's first row

    film: Mapped[Film] = relationship()


class Revision(Row):
    """Append-only: triggers refuse an update, and anything but an addendum after a signature."""

    __tablename__ = "revisions"
    __table_args__ = (UniqueConstraint("study_id", "number"),)

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    number: Mapped[int]
    kind: Mapped[RevisionKind]
    author: Mapped[str]
    draft_id: Mapped[int | None] = mapped_column(ForeignKey("drafts.id"), index=True)
    sections: Mapped[dict[str, Any]]
    confirmed: Mapped[list[Any]] = mapped_column(default=list)  # the checks shown at signing
    communication: Mapped[dict[str, Any]] = mapped_column(default=dict)  # who, when, how
    # the critical findings read in the text, which the signer answered were not critical
    not_critical: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    # chosen by the caller, so that a request which is sent again is carried out once
    request_key: Mapped[str] = mapped_column(default="", server_default="")
    measurements: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")


class Outcome(Row):
    """How a signed report differs from the model's own draft, worked out at signing."""

    __tablename__ = "outcomes"

    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), unique=True)
    model_version: Mapped[str] = mapped_column(index=True)
    word_edits: Mapped[int]
    drafted: Mapped[list[Any]]
    suggested: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")
    signed: Mapped[list[Any]]
    embedding: Mapped[bytes]  # little-endian float32


class Macro(Row):
    __tablename__ = "macros"
    __table_args__ = (UniqueConstraint("reader", "name"),)

    reader: Mapped[str]
    name: Mapped[str]
    text: Mapped[str]


class Recommendation(Row):
    """What the site offers for a finding, in place of the defaults."""

    __tablename__ = "recommendations"

    finding: Mapped[str] = mapped_column(unique=True)
    text: Mapped[str]  # one a line


class Delivery(Row):
    """A signature or addendum, in one DICOM form, for the PACS."""

    __tablename__ = "deliveries"
    __table_args__ = (UniqueConstraint("revision_id", "kind"),)

    revision_id: Mapped[int] = mapped_column(ForeignKey("revisions.id"))
    kind: Mapped[str]  # sr, dicom-pdf or overlay
    state: Mapped[DeliveryState] = mapped_column(index=True, default=DeliveryState.WAITING)
    problem: Mapped[str] = mapped_column(default="")
    destination: Mapped[str] = mapped_column(default="")  # of the last attempt
    tried_at: Mapped[str] = mapped_column(default="")
    due_at: Mapped[str] = mapped_column(default="")
    attempts: Mapped[int] = mapped_column(default=0)
    # when the PACS last took it, whatever has become of a request to send it again
    stored_at: Mapped[str] = mapped_column(default="", server_default="")


class WatchedFile(Row):
    """A file in the watched folder that has been dealt with."""

    __tablename__ = "watched_files"

    fingerprint: Mapped[str] = mapped_column(unique=True)  # SHA-256 of its path, size and time


class Rejection(Row):
    """A file that the receiver or the watched folder turned away, until a reader clears it."""

    __tablename__ = "rejections"

    source: Mapped[str]
    name: Mapped[str]
    reason: Mapped[str]


class Account(Row):
    __tablename__ = "accounts"

    name: Mapped[str]  # to log in with, and on signatures
    folded_name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]  # reader or admin
    password_hash: Mapped[str]  # Argon2id; empty for a name that only a proxy vouches for


class Login(Row):
    __tablename__ = "logins"

    account_id: Mapped[int] = mapped_column(ForeignKey("accounts.id"))
    token_digest: Mapped[str] = mapped_column(unique=True)  # SHA-256 of the cookie
    expires_at: Mapped[str]


class Attempt(Row):
    """A recent login that failed, or has yet to succeed."""

    __tablename__ = "attempts"

    account: Mapped[str]  # the start of a digest of the name that was typed
    address: Mapped[str]


class Event(Row):
    """The audit log. Append-only: triggers refuse an update or a deletion."""

    __tablename__ = "events"

    actor: Mapped[str]
    action: Mapped[str]
    study: Mapped[str] = mapped_column(index=True)  # its uid, or empty
    detail: Mapped[str]


class PendingDeletion(Row):
    """A file of an erased study that may still be on the disk."""

    __tablename__ = "leftovers"

    digest: Mapped[str]


class Erasure(Row):
    """A digest by which a film or a report of an erased study is known if it comes back."""

    __tablename__ = "erasures"

    mark: Mapped[str] = mapped_column(index=True)
    study: Mapped[str]  # its uid


class Pairing(Row):
    """In PostgreSQL, one row that ties the database to its folder of films."""

    __tablename__ = "pairing"

    uid: Mapped[str]
