"""`train evaluate`: the engine as users run it, beside fixed wording and released peers."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from cxrcap import Engine
from cxrcap.draft import Draft
from cxrcap.language.claims import reading_order
from cxrcap.language.findings import DETAILS, SCORED
from cxrcap.language.labeller import affirmed_findings, label_report
from cxrcap.language.rules import fixed_denials, fixed_sentence

from ..concepts.calibration import is_judged
from ..data.mesh import coded_details, lung_has_it
from ..data.studies import DataError, Study, never_coded, read_studies, read_table
from ..metrics.overlap import overlap_table
from ..metrics.scores import (
    Estimate,
    any_of,
    as_labels,
    aurocs,
    clinical_scores,
    f1,
    mean_auroc,
    share,
)
from .drafting import Results, draft_texts, sections_of
from .reliability import calibration_of, plot_reliability
from .usefulness import among, beside_template

CONSTANT_REPORT = (
    "The heart size and mediastinal contours are within normal limits. The lungs are clear. "
    "There is no focal consolidation, pleural effusion or pneumothorax. "
    "There is no acute bony abnormality."
)


def _peer_reports(table: Path, studies: Sequence[Study]) -> dict[str, list[str]]:
    """Each peer's reports, if the table covers all of these studies."""
    rows = {row.pop("study"): row for _, row in read_table(table, ["study"])}
    if any(study.name not in rows for study in studies):
        return {}
    return {peer: [rows[study.name][peer] for study in studies] for peer in rows[studies[0].name]}


def score_reports(
    studies: Sequence[Study],
    writers: Mapping[str, Sequence[tuple[str, str]]],
    slow: Sequence[str],
    unknown: Collection[str] = (),
) -> dict[str, dict[str, float]]:
    """Each writer's Findings and Impressions. Word overlap is that of Findings alone."""
    truth = as_labels([study.concepts or set() for study in studies])
    findings = {name: [report[0] for report in reports] for name, reports in writers.items()}
    overlap = overlap_table([study.findings for study in studies], findings, slow)
    stated = {
        name: as_labels([affirmed_findings(" ".join(report)) for report in reports])
        for name, reports in writers.items()
    }
    known = ~among(unknown)
    return {
        name: {
            **(clinical_scores(truth[:, known], stated[name][:, known]) if known.any() else {}),
            **overlap[name],
            "distinct": len(set(findings[name])),
        }
        for name in writers
    }


def _in_fixed_sentences(draft: Draft | None) -> str:
    """The baseline: the same calls as labels, with the plainest denials that hold."""
    if draft is None:
        return ""
    stated = [m for m in label_report(draft.findings).values() if m.call != "absent"]
    absent = {concept.name for concept in draft.concepts if concept.call == "absent"}
    routine = fixed_denials(absent - set(draft.unchecked), [])
    return ". ".join(sorted([*map(fixed_sentence, stated), *routine], key=reading_order)) + "."


def _details_right(studies: Sequence[Study], drafts: Sequence[Draft | None]) -> dict[str, str]:
    """Among the details written for findings that the study has."""
    outcomes: dict[str, list[bool]] = {kind: [] for kind in (*DETAILS, "one lung")}
    for study, draft in zip(studies, drafts, strict=True):
        for concept in draft.concepts if draft and study.concepts else ():
            for kind, detail in concept.details.items() if concept.call == "present" else ():
                truth = study.concepts or set()
                coded = coded_details(truth, concept.name, kind)
                if concept.name in truth and is_judged(kind, coded):
                    outcomes[kind].append(detail in coded)
                if coded and detail in ("left", "right"):
                    outcomes["one lung"].append(lung_has_it(detail, coded))
    return {kind: share(some) for kind, some in outcomes.items()}


def studies_to_score(data: Path, split: str, limit: int | None) -> list[Study]:
    studies = [study for study in read_studies(data) if study.split == split and study.frontal]
    if not studies:
        raise DataError(f"{data} has no {split} study with a frontal film.")
    return studies[:limit]


def evaluate(
    data: Path,
    engine: Engine,
    split: str,
    limit: int | None,
    plot: Path | None = None,
    slow: Sequence[str] = (),
) -> dict[str, Any]:
    studies = studies_to_score(data, split, limit)
    drafts = draft_texts(engine, [study.frontal for study in studies if study.frontal])
    known = ~among(unknown := never_coded(read_studies(data)))
    truth = as_labels([study.concepts or set() for study in studies])
    found = Results.of(drafts).only(known)
    stated, probabilities, abnormal = found.stated, found.probabilities, any_of(truth)
    auroc = aurocs(truth, probabilities)
    if plot:
        plot_reliability(truth, found, known, plot)

    others = {
        "the same calls in fixed sentences": list(map(_in_fixed_sentences, drafts)),
        "constant normal report": [CONSTANT_REPORT] * len(studies),
    }
    if (peers := data.with_name("peer_reports.csv")).is_file():
        others |= _peer_reports(peers, studies)
    writers = {"cxrcap": sections_of(drafts)}
    writers |= {name: [(text, "") for text in texts] for name, texts in others.items()}
    reports = score_reports(studies, writers, slow, unknown)
    own = reports["cxrcap"] = {"mean AUROC": mean_auroc(truth, probabilities), **reports["cxrcap"]}
    sources = [[word.source for word in draft.words] for draft in drafts if draft]
    words = Counter(source for some in sources for source in some)
    coded = [study for study in studies if study.concepts is not None]
    return {
        "model": engine.version,
        "split": split,
        "studies": len(studies),
        "not drafted": drafts.count(None),
        **({"never coded, so not scored": ", ".join(sorted(unknown))} if unknown else {}),
        **{f"{n}, 95% interval": v.interval for n, v in own.items() if isinstance(v, Estimate)},
        "macro and micro F1 without hedged findings": {
            "macro": float(f1(truth, found.present)[known].sum() / max(known.sum(), 1)),
            "micro": float(f1(truth, found.present, None)),
        },
        **found.screening(abnormal),
        "calls made present": calibration_of(truth, found),
        "details right": _details_right(studies, drafts),
        "films with a cardiothoracic ratio": share([bool(d and d.ctr) for d in drafts]),
        "words by source": {name: count / words.total() for name, count in words.items()},
        "drafts with a fixed sentence": share(["fixed" in some for some in sources]),
        "labeller micro F1 against MeSH": labeller_agreement(coded, unknown),
        "drafts": beside_template(truth, found),
        "reports": {
            name: {column: cell + 0 for column, cell in row.items()}  # the intervals stand above
            for name, row in reports.items()
        },
        "findings": {
            name: {
                "AUROC": float(auroc[column]),
                "F1": float(f1(truth, stated)[column]),
                "sensitivity": share(stated[truth[:, column], column]),
                "specificity": share(~stated[~truth[:, column], column]),
            }
            for column, name in enumerate(SCORED)
            if name not in unknown
        },
    }


def labeller_agreement(coded: Sequence[Study], unknown: Collection[str] = ()) -> float:
    """Micro F1 of the labeller on radiologists' reports, against their MeSH codes."""
    truth = as_labels([study.concepts or set() for study in coded])
    stated = as_labels([affirmed_findings(f"{s.findings}\n{s.impression}") for s in coded])
    return float(f1(truth, stated & ~among(unknown), axis=None))
