"""`train evaluate`: the engine as users run it, beside a constant report and released peers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cxrcap import Engine, FilmError
from cxrcap.draft import Draft
from cxrcap.language.findings import SCORED
from cxrcap.language.labeller import affirmed_findings

from .scores import Labels, as_labels, aurocs, f1, word_overlap
from .studies import DataError, Study, read_studies, read_table

CONSTANT_REPORT = (
    "The heart size and mediastinal contours are within normal limits. The lungs are clear. "
    "There is no focal consolidation, pleural effusion or pneumothorax. "
    "There is no acute bony abnormality."
)
_RESAMPLES = 500


def _draft(engine: Engine, study: Study) -> Draft | None:
    assert study.frontal
    try:
        return engine.draft(study.frontal)
    except FilmError:
        return None  # scored as an empty report


def _peer_reports(table: Path, studies: Sequence[Study]) -> dict[str, list[str]]:
    """Each peer's reports, if the table covers all of these studies."""
    rows = {row.pop("study"): row for _, row in read_table(table, ["study"])}
    if any(study.name not in rows for study in studies):
        return {}
    return {peer: [rows[study.name][peer] for study in studies] for peer in rows[studies[0].name]}


def _score_reports(
    studies: Sequence[Study], truth: Labels, findings: Sequence[str], whole: Sequence[str]
) -> dict[str, float]:
    stated = as_labels([affirmed_findings(text) for text in whole])
    pairs = [(s.findings, text) for s, text in zip(studies, findings, strict=True) if s.findings]
    return {
        "macro F1": float(f1(truth, stated).mean()),
        "micro F1": float(f1(truth, stated, axis=None)),
        **(word_overlap(*zip(*pairs, strict=True)) if pairs else {}),
        "distinct": len(set(findings)),
    }


def evaluate(data: Path, model: Path | None, split: str, limit: int | None) -> dict[str, Any]:
    studies = [study for study in read_studies(data) if study.split == split and study.frontal]
    if not (studies := studies[:limit]):
        raise DataError(f"{data} has no {split} study with a frontal film.")
    engine = Engine.load(model)
    drafts = [_draft(engine, study) for study in tqdm(studies, "Drafting", mininterval=5)]

    truth = as_labels([study.concepts or set() for study in studies])
    texts = [f"{draft.findings} {draft.impression}" if draft else "" for draft in drafts]
    stated = as_labels([affirmed_findings(text) for text in texts])
    known = [{c.name: c.probability for c in draft.concepts} if draft else {} for draft in drafts]
    probabilities = np.array([[film.get(name, 0.0) for name in SCORED] for film in known])
    auroc, abnormal = aurocs(truth, probabilities), truth.any(axis=1)

    others = {"constant normal report": [CONSTANT_REPORT] * len(studies)}
    if (peers := data.with_name("peer_reports.csv")).is_file():
        others |= _peer_reports(peers, studies)
    own = _score_reports(studies, truth, [d.findings if d else "" for d in drafts], texts)
    resamples = np.random.default_rng(0).integers(len(studies), size=(_RESAMPLES, len(studies)))
    sources = Counter(word.source for draft in drafts if draft for word in draft.words)
    coded = [study for study in studies if study.concepts is not None]
    return {
        "model": engine.version,
        "split": split,
        "studies": len(studies),
        "not drafted": drafts.count(None),
        "macro F1, 95% interval": _interval([f1(truth[r], stated[r]).mean() for r in resamples]),
        "mean AUROC, 95% interval": _interval(
            [np.nanmean(aurocs(truth[r], probabilities[r])) for r in resamples]
        ),
        "abnormal films with a finding stated": float(stated[abnormal].any(axis=1).mean()),
        "normal films with none stated": float(1 - stated[~abnormal].any(axis=1).mean()),
        "words by source": {name: count / sources.total() for name, count in sources.items()},
        "labeller micro F1 against MeSH": labeller_agreement(coded),
        "reports": {"cxrcap": {"mean AUROC": float(np.nanmean(auroc))} | own}
        | {name: _score_reports(studies, truth, text, text) for name, text in others.items()},
        "findings": {
            name: {"cases": int(cases.sum()), "stated": int(calls.sum()), "AUROC": a, "F1": score}
            for name, cases, calls, a, score in zip(
                SCORED, truth.T, stated.T, auroc.tolist(), f1(truth, stated).tolist(), strict=True
            )
        },
    }


def labeller_agreement(coded: Sequence[Study]) -> float:
    """Micro F1 of the labeller on radiologists' reports, against their MeSH codes."""
    truth = as_labels([study.concepts or set() for study in coded])
    stated = as_labels([affirmed_findings(f"{s.findings}\n{s.impression}") for s in coded])
    return float(f1(truth, stated, axis=None))


def _interval(samples: Sequence[Any]) -> list[float]:
    return [float(edge) for edge in np.nanpercentile(samples, [2.5, 97.5])]


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_cell(part)}" for name, part in value.items())
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def as_markdown(results: Mapping[str, Any]) -> str:
    tables = ("reports", "findings")
    lines = [f"- {name}: {_cell(value)}" for name, value in results.items() if name not in tables]
    for table in tables:
        columns = list(next(iter(results[table].values())))
        rows = [[table, *columns], ["---"] * (len(columns) + 1)]
        rows += [[n, *(_cell(r.get(c, "")) for c in columns)] for n, r in results[table].items()]
        lines += ["", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines)
