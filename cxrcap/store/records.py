"""What the store hands out. The HTTP API's replies and its schema come from these types.

A record that holds a patient's details has no `repr`, to keep them out of logs.
"""

from dataclasses import asdict, dataclass
from typing import Annotated

from pydantic import Field, PlainSerializer, computed_field

from ..imaging.radiograph import Identity
from ..language.labeller import Mention
from .draft_format import DraftContent
from .measurements import Measurement, model_ratio
from .person import Verdict
from .statuses import (
    DeliveryState,
    FilmState,
    ImportOutcome,
    PriorityLevel,
    ReturnCause,
    RevisionKind,
    StudyStatus,
)

StudyUid = Annotated[str, Field(serialization_alias="study")]


@dataclass(frozen=True)
class Arrival:
    """What became of one file in an import."""

    file: str
    outcome: ImportOutcome
    study: str | None = None
    reason: str | None = None


@dataclass(frozen=True, repr=False)
class StudyHeading:
    uid: StudyUid
    status: StudyStatus
    priority: PriorityLevel | None
    name: str  # the patient's, or else the first file's
    patient_id: str
    accession: str
    study_date: str
    taken: str
    returned: ReturnCause | None
    imported_at: str

    @property
    def is_signed(self) -> bool:
        return self.status == StudyStatus.SIGNED


@dataclass(frozen=True, repr=False)
class WorklistRow(StudyHeading):
    summary: str  # the Impression, or why there is no draft


@dataclass(frozen=True)
class WorklistPage:
    studies: list[WorklistRow]
    total: int
    page: int
    pages: int
    counts: dict[StudyStatus, int]
    is_partial: bool  # the first study has only part of a number that was searched for


@dataclass(frozen=True, repr=False)
class OtherStudy(WorklistRow):
    """A study that is, may be, or only looks like the same patient's."""

    identity: Identity
    identity_line: str
    has_frontal: bool
    verdict: Verdict
    reason: str
    is_decided: bool
    is_prior: bool
    is_possible_prior: bool
    is_chosen: bool


@dataclass(frozen=True)
class FilmStatus:
    state: FilmState
    reason: str


@dataclass(frozen=True, repr=False)
class FilmSummary(FilmStatus):
    file_name: str


@dataclass(frozen=True, repr=False)
class FilmRecord(FilmSummary):
    digest: Annotated[str, Field(serialization_alias="id")]
    added_at: str
    is_late: bool
    rows: int
    columns: int
    # The rest are as on `Radiograph`, and have its defaults.
    window: tuple[float, float]
    spacing_mm: tuple[float, float] | None = None
    modality: str = ""
    body_part: str = ""
    view: str = ""
    frames: int = 1
    age_years: float | None = None
    pixel_aspect: float = 1.0
    shutter: list[int] | None = None
    flaw: str = ""


@dataclass(frozen=True, kw_only=True, repr=False)
class DraftRecord(DraftContent):
    id: int
    film: str  # its digest
    changes: list[Mention]  # the reader's calls; none on the model's own draft

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ratio(self) -> Measurement | None:
        return model_ratio(self, self.film)


@dataclass(frozen=True)
class Communication:
    """Who was told of a critical finding, when and how."""

    who: str
    when: str  # ISO 8601; in UTC if it has no offset
    how: str


OptionalCommunication = Annotated[
    Communication | None,
    PlainSerializer(lambda told: asdict(told) if told else {}, return_type=dict[str, str]),
]


@dataclass(frozen=True, repr=False)
class RevisionRecord:
    number: int
    kind: RevisionKind
    author: str
    created_at: str
    sections: dict[str, str]
    confirmed: list[str]
    communication: OptionalCommunication
    draft_id: int | None
    not_critical: list[str]
    request_key: str
    measurements: list[Measurement]


@dataclass(frozen=True)
class DraftText:
    findings: str
    impression: str
    model: str
    created_at: str


@dataclass(frozen=True)
class History:
    draft: DraftText | None
    redrafts: list[DraftText]
    revisions: list[RevisionRecord]


@dataclass(frozen=True)
class DeliveryRecord:
    kind: str
    state: DeliveryState
    problem: str
    attempts: int
    destination: str
    tried_at: str
    stored_at: str
    revision: int
    is_addendum: bool


@dataclass(frozen=True, repr=False)
class UnsentDelivery(DeliveryRecord):
    study: str
    name: str


@dataclass(frozen=True)
class UnsentCounts:
    waiting: int
    delayed: int  # those that wait because an attempt failed
    failed: int


@dataclass(frozen=True)
class Correction:
    at: str
    former: Identity
    changed: list[str]


@dataclass(frozen=True, repr=False)
class StudyRecord(WorklistRow):
    """One study, whole, as the page and the exports need it."""

    identity: Identity
    identity_line: str
    # False if it was stored before issuers were read, so that only its films can tell.
    is_issuer_known: Annotated[bool, Field(exclude=True)]
    corrections: list[Correction]
    films: list[FilmRecord]
    draft: DraftRecord | None
    sections: dict[str, str]
    measurements: list[Measurement]
    defaults: dict[str, str]  # Technique and Comparison, as they are first filled in
    suggestions: list[str]
    open_items: list[str]
    revisions: list[RevisionRecord]  # the latest text, then its addenda
    revision: int
    prior: WorklistRow | None
    possible_prior: WorklistRow | None
    lateral_study: WorklistRow | None
    other_studies: dict[Verdict, int]
    agreed_findings: list[str]
    deliveries: list[DeliveryRecord]


@dataclass(frozen=True, repr=False)
class RejectedFile:
    id: int
    created_at: str
    source: str
    name: str
    reason: str


@dataclass(frozen=True)
class AuditEvent:
    created_at: str
    actor: str
    action: str
    study: str
    detail: str


@dataclass(frozen=True)
class AccountRecord:
    name: str
    role: str
    has_password: bool
