"""The store's signed reports, as labelled films."""

from functools import partial
from pathlib import Path

from cxrcap.service.context import Context
from cxrcap.service.export import film_for_evaluation
from cxrcap.store.signed import signed_reports

from ..data.cases import Case, Cases, labelled, with_labels_of_reports
from ..data.rows import DataError

_SWAYED = (
    "These reports were written beside the model's drafts. A reader who signs a draft unchanged "
    "agrees with it by definition, so these figures flatter the model."
)


def _content(context: Context, study: str, path: Path) -> bytes:
    return film_for_evaluation(context, study, path.name)


def signed_cases(context: Context, limit: int | None) -> Cases:
    """The newest first."""
    cases, amended, undrafted = [], 0, 0
    for number, report in enumerate(signed_reports(context.store), 1):
        if report.amended:  # the text is wrong somewhere, but the addendum does not say where
            amended += 1
        elif not report.film:
            undrafted += 1
        else:
            case = Case(
                f"signed report {number}",
                f"study {report.study}",
                context.store.archive.path(report.film),
                {},
                report.person,
                report=f"{report.findings}\n{report.impression}".strip(),
                read=partial(_content, context, report.study),
            )
            cases.append(case)
    if not cases:
        raise DataError(
            f"The store {context.store.backend.name} has no signed report with a drafted film."
        )
    notes = [_SWAYED]
    notes += [f"Signed reports with an addendum are left out: {amended}."] * bool(amended)
    notes += [f"Signed studies that had no draft are left out: {undrafted}."] * bool(undrafted)
    found = Cases(cases[::-1], "signed reports, as a program read them", notes)
    return labelled(with_labels_of_reports(found), "The store", limit)
