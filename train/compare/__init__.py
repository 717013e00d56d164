"""`train compare`: both papers' methods on cached features, in tables and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from cxrcap import Engine
from cxrcap.language.findings import SCORED

from ..cluster import accelerator
from ..concepts import METHODS
from ..data.corpus import coded_studies
from ..data.image_cache import CACHE_NAME
from ..data.studies import DataError
from ..data.work import claim
from ..loop.schedule import USUAL, Choices
from ..metrics.scores import Estimate
from ..metrics.tables import as_markdown
from ..text.pretrained_gpt import check_gpt
from .captions import ABLATION_RANKINGS, caption_rows, compare_captions
from .concepts import compare_concepts
from .folds import OWN_ENCODER, Folds
from .rankings import CAPTION_RANKINGS, CONCEPT_RANKINGS, ranking_table

_PLOTTED = {"concepts": ("F1", "mean AUROC"), "captions": ("micro F1", "BLEU-4", "ROUGE-L")}
_RANKINGS = {
    "concepts": {"the paper's rankings": CONCEPT_RANKINGS},
    "captions": {
        "the papers' rankings": CAPTION_RANKINGS,
        "what each part adds": ABLATION_RANKINGS,
    },
}


@dataclass(frozen=True)
class Plan:
    limit: int | None = None
    choices: Choices = USUAL
    folds: int | None = None
    encoder: str | None = None
    only: Sequence[str] = ()
    secondary: Sequence[str] = tuple(SCORED)
    scores: Sequence[str] = ()
    gpt: str | None = None  # a GPT-2 or a model folder; by default each method's own


def _plot(rows: dict[str, dict[str, Any]], columns: Sequence[str], path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + len(rows) / 4), layout="constrained")
    for axes, column in zip(figure.subplots(1, len(columns), sharey=True), columns, strict=True):
        for name, row in rows.items():
            if isinstance(score := row.get(column), Estimate):
                axes.hlines(name, *score.interval, color="0.6")
                axes.plot(score, name, "oC0")
        axes.set_xlabel(f"{column}, with its 95% interval")
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def compare(data: Path, engine: Engine, out: Path, plan: Plan) -> str:
    """Writes a table and a plot each for concepts and captions, and returns the tables."""
    # The model's encoder has seen the training films, so it cannot be scored on them.
    encoder = plan.encoder or ("densenet121" if plan.folds else OWN_ENCODER)
    known = [*METHODS, *caption_rows(encoder)]
    if unknown := [name for name in plan.only if name not in known]:
        raise DataError(f"--only names {', '.join(unknown)}. The methods are {', '.join(known)}.")
    if plan.folds == 1:
        raise DataError("--folds needs 2 or more.")
    if plan.gpt:
        check_gpt(plan.gpt)
    training, validation, concepts = coded_studies(data, plan.limit)
    if unknown := sorted(set(plan.secondary) - set(concepts)):
        raise DataError(f"--secondary names {', '.join(unknown)}, with too few cases in {data}.")

    work, names, cluster = out / "work", plan.only or known, accelerator()
    texts = [(s.name, s.findings, s.impression) for s in training + validation]
    with cluster.main_process_first():
        claim(work, (engine.version, plan.choices, plan.folds, plan.gpt, encoder, texts, concepts))
    caches = [data.with_name(CACHE_NAME), work / CACHE_NAME]
    folds = Folds(training, validation, concepts, plan.folds, engine, caches, work)
    results = {"concepts": compare_concepts(folds, names, encoder, plan.choices, plan.secondary)}
    if set(names) - set(METHODS):
        results["captions"] = compare_captions(
            folds, names, encoder, plan.choices, plan.gpt, plan.scores
        )

    scored = f"{len(folds.scored())} studies, {f'{plan.folds} folds' if plan.folds else 'val'}"
    heading, tables = {"model": engine.version, "encoder": encoder, "scored on": scored}, []
    for kind, rows in results.items():
        if rows and cluster.is_main_process:
            _plot(rows, _PLOTTED[kind], out / f"{kind}.png")
            tested = {title: ranking_table(rows, some) for title, some in _RANKINGS[kind].items()}
            shown = {kind: rows} | {title: one for title, one in tested.items() if one}
            tables.append(as_markdown(heading | shown))
            (out / f"{kind}.md").write_text(tables[-1] + "\n", encoding="utf-8")
    return "\n\n".join(tables)
