"""Signed reports with their films, to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import select

from .database import Store
from .drafts import original_row
from .patients import first_of_each_patient
from .reports import current_revisions
from .schema import Revision, Study
from .statuses import RevisionKind


@dataclass(frozen=True, repr=False)
class SignedReport:
    study: str
    person: str  # the same for the studies of one patient, and for no others
    # What decides the split: the id, or else name and birth date, or else the study's own id, of
    # the patient's first signed study. So it stays as more are signed. Patients can share one.
    patient: str
    names: str  # every identifier that the store knows the study by
    film: str | None  # the digest of the film that was drafted
    findings: str
    impression: str
    amended: bool


def signed_reports(store: Store) -> Iterator[SignedReport]:
    with store.reading() as session:
        signatures = select(Study).join(Revision).where(Revision.kind == RevisionKind.SIGNATURE)
        studies = session.scalars(signatures.order_by(Revision.id)).all()
        for study, first in zip(studies, first_of_each_patient(session, studies), strict=True):
            report, *addenda = current_revisions(session, study)
            draft = original_row(session, study)
            name, born = first.identity["patient_name"].casefold(), first.identity["birth_date"]
            # A report can name the patient as an earlier header, or a linked study, had them.
            headers = [*study.identities, first.identity]
            known = [study.name, *(x for one in headers for x in one.values()), report.author]
            yield SignedReport(
                study.uid,
                first.uid,
                first.patient_id or (name and f"{name} {born}") or first.uid,
                " ".join(map(str, known)),
                draft.film.digest if draft else None,
                report.sections["findings"],
                report.sections["impression"],
                amended=bool(addenda),
            )
