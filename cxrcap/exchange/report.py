"""A study as the HTTP API gives it."""

from dataclasses import dataclass

from ..draft import NOTICE
from ..language.open_items import NOT_ASSESSED
from ..store.draft_format import ConceptCall, WordedWarning
from ..store.measurements import Measurement
from ..store.records import (
    DeliveryRecord,
    DraftRecord,
    FilmSummary,
    OptionalCommunication,
    StudyHeading,
    StudyRecord,
)
from ..store.serialisation import fields_of
from ..store.statuses import NO_DRAFT


@dataclass(frozen=True)
class Signature:
    number: int
    author: str
    created_at: str
    communication: OptionalCommunication


@dataclass(frozen=True)
class Addendum(Signature):
    text: str


@dataclass(frozen=True)
class DraftSummary:
    """A draft without its maps."""

    findings: str
    impression: str
    abnormal: float
    warnings: list[WordedWarning]
    unchecked: list[str]
    model: str
    not_assessed: list[str]
    concepts: list[ConceptCall]
    ctr: float | None
    ctr_magnified: bool


@dataclass(frozen=True, repr=False)
class Report(StudyHeading):
    """With no draft and no edit the sections are null: empty text could pass for a normal film."""

    deliveries: list[DeliveryRecord]
    study_uid: str
    reason: str | None
    sections: dict[str, str] | None
    measurements: list[Measurement]
    signature: Signature | None
    addenda: list[Addendum]
    draft: DraftSummary | None
    films: list[FilmSummary]
    notice: str


def as_report(study: StudyRecord) -> Report:
    signed = study.revisions if study.is_signed else []
    return Report(
        **fields_of(study, StudyHeading),
        deliveries=study.deliveries,
        study_uid=study.identity.study_uid,
        reason=study.summary if study.status in NO_DRAFT else None,
        sections=study.sections if study.draft or study.revisions else None,
        measurements=study.measurements,
        signature=Signature(**fields_of(signed[0], Signature)) if signed else None,
        addenda=[
            Addendum(**fields_of(one, Signature), text=one.sections["addendum"])
            for one in signed[1:]
        ],
        draft=_summary_of(study.draft) if study.draft else None,
        films=[FilmSummary(**fields_of(film, FilmSummary)) for film in study.films],
        notice=NOTICE,
    )


def _summary_of(draft: DraftRecord) -> DraftSummary:
    concepts = [ConceptCall(**fields_of(one, ConceptCall)) for one in draft.concepts]
    ctr = draft.anatomy.ctr if draft.anatomy else None
    return DraftSummary(
        findings=draft.findings,
        impression=draft.impression,
        abnormal=draft.abnormal,
        warnings=draft.warnings,
        unchecked=draft.unchecked,
        model=draft.model,
        not_assessed=list(NOT_ASSESSED),
        concepts=concepts,
        ctr=ctr.value if ctr else None,
        ctr_magnified=bool(ctr and ctr.magnified),
    )
