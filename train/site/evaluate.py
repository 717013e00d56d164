"""`train evaluate` on a site's own films: a report for people, and its main figures to print."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cxrcap import Engine
from cxrcap.support.files import replacing

from ..data.cases import Cases
from ..data.rows import DataError
from ..metrics.scores import Estimate
from .figures import Finding, Share, correctable, corrections_of, findings_of, groups_of
from .misses import worst_misses
from .observing import Level, Observed, names_of, observe, reasons_of
from .report import Report

DEFAULT_REPORT = Path("evaluation.html")
DEFAULT_MISSES = 8
_TOO_FEW = "too few to tell"
_MANY_UNDRAFTED = 0.2


@dataclass(frozen=True)
class ReportOptions:
    report: Path | None = None
    identifiers: bool = False
    misses: int = DEFAULT_MISSES


def cautions(observed: Observed) -> list[str]:
    films, notes = observed.drafted, []
    if len(observed.undrafted) > _MANY_UNDRAFTED * (len(films) + len(observed.undrafted)):
        notes.append("Many films got no draft, so the others may not stand for your films.")
    if ones := names_of(films.has.any(axis=0) & ~films.lacks.any(axis=0)):
        notes.append(
            f"No film is labelled 0 for {', '.join(ones)}. An empty cell is unknown, so enter 0 "
            "where a finding is absent."
        )
    return notes


def _notes(found: Cases, observed: Observed, engine: Engine) -> list[str]:
    notes = found.notes + cautions(observed)
    if len({case.patient for case in observed.drafted.cases}) < 0.9 * len(observed.drafted):
        notes.append("Some patients have several films, so the intervals are somewhat too narrow.")
    if engine.model.settings.baseline:
        notes.append(
            "This model was calibrated at a site. If these films were used for that, its "
            "probabilities and levels fit them better than they will fit other films."
        )
    return notes


def _with_interval(name: str, value: Estimate | None) -> dict[str, Any]:
    if value is None:
        return {name: _TOO_FEW}
    return {name: float(value), f"{name}, 95% interval": value.interval}


def _count(share: Share) -> str:
    return f"{share.count} of {share.out_of}"


def _row(finding: Finding) -> dict[str, Any]:
    stated = finding.at[Level.STATED]
    return {
        "films": len(finding.truth),
        "cases": finding.cases,
        **_with_interval("AUROC", finding.auroc),
        "rate": float(finding.truth.mean()),
        "mean probability": float(finding.probabilities.mean()),
        "cases stated": _count(stated.sensitivity),
        "others not stated": _count(stated.specificity),
        "cases not ruled out": _count(finding.at[Level.NOT_RULED_OUT].sensitivity),
    }


def _summary(report: Report) -> dict[str, Any]:
    observed, corrections = report.observed, report.corrections
    reasons = {reason: len(some) for reason, some in reasons_of(observed.undrafted).items()}
    groups = {
        f"{kind} {value}": {"films": group.films, "not drafted": group.undrafted.count}
        | {"cases stated or suggested": _count(group.flagged)}
        | {f"AUROC of {name}": float(auroc) for name, auroc in group.aurocs.items()}
        for kind, some in report.groups.items()
        for value, group in some.items()
    }
    results = {
        "model": report.model,
        "films": len(observed.drafted) + len(observed.undrafted),
        "not drafted": len(observed.undrafted),
        "notes": " ".join(report.notes),
        "not labelled, so not scored": ", ".join(report.unlabelled),
        **(_with_interval("corrections", corrections.estimate) if report.corrected else {}),
        "why not drafted": {reason: {"films": count} for reason, count in reasons.items()},
        "findings": {finding.name: _row(finding) for finding in report.findings},
        "groups": groups,
    }
    return {name: value for name, value in results.items() if value not in ("", {})}


def evaluate_site(found: Cases, engine: Engine, options: ReportOptions) -> dict[str, Any]:
    path = options.report or DEFAULT_REPORT
    if path.suffix.lower() not in (".html", ".htm"):  # or a slip could overwrite the table
        raise DataError(f"--report {path} must name a file that ends in .html.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Opened first, so that a folder which can't be written to is known before the long part.
    with replacing(path) as partial:
        observed = observe(engine, found.cases)
        findings, counted = findings_of(films := observed.drafted), correctable(films)
        report = Report(
            model=engine.version,
            settings=engine.model.settings,
            source=found.source,
            notes=_notes(found, observed, engine),
            observed=observed,
            findings=findings,
            corrected=[one for one in findings if one.name in names_of(counted)],
            corrections=corrections_of(films, counted),
            groups=groups_of(observed),
            misses=worst_misses(engine, films, options.misses, lettering=options.identifiers),
            identifiers=options.identifiers,
        )
        partial.write_text(report.as_html(), encoding="utf-8", errors="replace")
    return {"report": str(path)} | _summary(report)
