"""python -m train"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from cxrcap import CxrcapError, Engine
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import load_model, shipped_model
from cxrcap.models.encoder import DEFAULT_ENCODER, ENCODERS
from cxrcap.models.promotion import roll_back
from cxrcap.settings import Settings, add_flags

from .cluster import accelerator
from .compare import Plan, compare
from .concepts import DEFAULT_METHOD, METHODS
from .data.cases import is_chestxray14, is_table_of_studies
from .data.corpus import read_corpus
from .data.prepare import LAYOUTS, prepare
from .data.studies import SPLITS, DataError
from .edits.redaction import known_words
from .edits.trial import tune_and_promote
from .loop.schedule import EVERY_STAGE, MAX_SEED, SIZES, SMALL, STAGES, Choices
from .metrics.overlap import SLOW_SCORES, check_available
from .metrics.tables import as_markdown
from .pipeline import Recipe, train_all
from .refit import refit
from .scoring.anatomy import evaluate_anatomy
from .scoring.evaluate import evaluate
from .scoring.nih import evaluate_nih
from .scoring.panel import evaluate_panel
from .scoring.perturb import perturb
from .scoring.writing import PARTS, evaluate_writing
from .site.commands import run_at_site
from .site.evaluate import DEFAULT_MISSES, DEFAULT_REPORT
from .text.captioners import CAPTIONERS, DEFAULT_CAPTIONER
from .text.pretrained_gpt import PRETRAINED_GPT
from .vision.pipeline import make_anatomy


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _count(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _seed(text: str) -> int:
    if (seed := _count(text)) > MAX_SEED:
        raise argparse.ArgumentTypeError(f"{text!r} is over {MAX_SEED}")
    return seed


def _rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a rate above 0 and at most 1, like 3e-4")


def _for_stage(kind: Callable[[str], float], text: str) -> tuple[str, float]:
    stage, _, value = text.rpartition("=")
    if stage not in (EVERY_STAGE, *STAGES):
        raise argparse.ArgumentTypeError(f"{stage!r} is not one of {', '.join(STAGES)}")
    return stage, kind(value)


def _sensitivity(text: str) -> float:
    if not re.fullmatch(r"0?\.[5-9]\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0.5 to under 1, like 0.95")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--data", type=Path, required=True, metavar="CSV", help="table of studies")
    shared.add_argument("--limit", type=_positive, metavar="N", help="use N films of each set")
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    parser = argparse.ArgumentParser(prog="cxrcap-train", description="Train and score models.")
    commands = parser.add_subparsers(dest="command", required=True)

    prepare = commands.add_parser(
        "prepare", parents=[output], help="turn a data set into a table and a film cache"
    )
    prepare.add_argument("layout", choices=LAYOUTS)
    prepare.add_argument("source", type=Path, help="the data set's folder; for `table`, the file")
    prepare.add_argument("--reports", type=Path, metavar="DIR", help="MIMIC-CXR, if it lies apart")
    prepare.add_argument(
        "--labels", choices=("chexpert", "negbio"), default="chexpert", help="MIMIC's"
    )

    learn = argparse.ArgumentParser(add_help=False, parents=[shared, output])
    learn.add_argument("--epochs", type=_positive, metavar="N", help="epochs for every stage")
    for flag, kind, name in (("--learning-rate", _rate, "RATE"), ("--batch-size", _positive, "N")):
        learn.add_argument(
            flag,
            type=partial(_for_stage, kind),
            nargs="+",
            action="extend",
            default=[],
            metavar=f"[STAGE=]{name}",
            help=f"for every stage, or for one of {', '.join(STAGES)}",
        )
    learn.add_argument("--seed", type=_seed, default=0, metavar="N", help="default: 0")
    slow = argparse.ArgumentParser(add_help=False)
    slow.add_argument(
        "--scores", nargs="+", choices=SLOW_SCORES, default=[], help="slow ones to add"
    )

    compare = commands.add_parser("compare", parents=[learn, slow], help="score every method")
    compare.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    compare.add_argument("--encoder", choices=ENCODERS, help="pretrained, in place of the model's")
    compare.add_argument("--folds", type=_positive, metavar="K", help="cross-validate over train")
    compare.add_argument("--only", nargs="+", default=[], metavar="METHOD", help="these rows alone")
    compare.add_argument(
        "--secondary", nargs="+", default=list(SCORED), metavar="CONCEPT", help="for secondary F1"
    )

    add_flags(store := argparse.ArgumentParser(add_help=False), "store")
    commands.add_parser("export", parents=[output, store], help="write signed reports as a table")
    tune = commands.add_parser(
        "tune", parents=[learn, store], help="tune a model; promote it if better"
    )
    tune.add_argument("--model", type=Path, metavar="DIR", help="default: the model in use")
    tune.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    commands.add_parser(
        "rollback", parents=[store], help="go back to the model before the last promotion"
    )

    train = commands.add_parser("all", parents=[learn], help="train every model; resumable")
    for flag, names, default in (
        ("--encoder", ENCODERS, DEFAULT_ENCODER),
        ("--concepts", METHODS, DEFAULT_METHOD),
        ("--captioner", [DEFAULT_CAPTIONER, *CAPTIONERS], DEFAULT_CAPTIONER),
    ):
        train.add_argument(flag, choices=names, default=default, metavar="NAME", help="%(choices)s")
    train.add_argument(
        "--teachers",
        nargs="+",
        choices=ENCODERS,
        default=[],
        metavar="NAME",
        help="larger encoders to train first and distil",
    )
    train.add_argument(
        "--anatomy",
        type=Path,
        metavar="DIR",
        help="made by `anatomy`; default: the shipped network",
    )
    for command in (train, compare):
        command.add_argument(
            "--size", choices=SIZES, default=SMALL, help="of the papers' methods; default: small"
        )
    anatomy = commands.add_parser(
        "anatomy", parents=[learn], help="train the network that outlines the lungs and heart"
    )
    anatomy.add_argument(
        "--outlines", type=Path, required=True, metavar="CSV", help="table of films and their masks"
    )
    refit = commands.add_parser(
        "refit", parents=[learn], help="keep a model's encoder; fit its calls and decoders anew"
    )
    refit.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    for command in (train, refit):
        command.add_argument(
            "--gpt",
            default=PRETRAINED_GPT,
            metavar="HUB_ID",
            help="a GPT-2 to fine-tune, or a model folder whose GPT is kept; default: %(default)s",
        )
    calls = refit.add_mutually_exclusive_group()
    calls.add_argument("--keep-calls", action="store_true", help="keep its calibration and levels")
    calls.add_argument(
        "--anatomy", type=Path, metavar="DIR", help="crop films with this folder's network"
    )
    for command in (train, anatomy, refit):
        command.add_argument(
            "--more-films",
            type=Path,
            metavar="DIR",
            help="may hold nih/, extra/, children/ and not_chest/ "
            "(default: above the table's folder)",
        )

    score = argparse.ArgumentParser(add_help=False, parents=[shared])
    score.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    score.add_argument("--split", choices=SPLITS, default="val", help="default: val")
    score.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    site = argparse.ArgumentParser(add_help=False, parents=[store])
    films = site.add_mutually_exclusive_group(required=True)
    films.add_argument("--data", type=Path, metavar="CSV", help="films with labels or reports")
    films.add_argument("--signed", action="store_true", help="the store's signed reports")
    site.add_argument("--limit", type=_positive, metavar="N", help="use N films")
    site.add_argument(
        "--model",
        type=Path,
        metavar="DIR",
        help="default: the model in use; the shipped one to score a research set",
    )
    site.add_argument("--split", choices=SPLITS, help="default: all rows; val of a research set")
    site.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    reports = commands.add_parser(
        "evaluate", aliases=["evaluate-nih"], parents=[site, slow], help="score a model's drafts"
    )
    reports.add_argument("--plot", type=Path, metavar="FILE", help="save reliability plots")
    reports.add_argument(
        "--report", type=Path, metavar="FILE", help=f"default for a site's films: {DEFAULT_REPORT}"
    )
    reports.add_argument(
        "--identifiers", action="store_true", help="name the files, and leave their lettering"
    )
    reports.add_argument(
        "--misses", type=_count, default=DEFAULT_MISSES, metavar="N", help="picture the N worst"
    )
    calibrate = commands.add_parser(
        "calibrate", parents=[site, output], help="fit a model's probabilities and levels to a site"
    )
    calibrate.add_argument(
        "--sensitivity", type=_sensitivity, metavar="SHARE", help="of real cases not to rule out"
    )
    commands.add_parser("perturb", parents=[score], help="score it on films saved other ways")
    commands.add_parser(
        "evaluate-anatomy", parents=[score], help="score its outlines against masks"
    )
    writing = commands.add_parser(
        "evaluate-writing", parents=[score], help="score its writing aids and its drafts' wording"
    )
    writing.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    writing.add_argument("--with-drafts", action="store_true", help="type beside each film's draft")
    writing.add_argument("--nih", type=Path, metavar="CSV", help="draft ChestX-ray14's films too")
    panel = commands.add_parser(
        "evaluate-panel", parents=[score], help="score its drafts against radiologists' readings"
    )
    panel.add_argument("--panel", default="nabulsi", metavar="NAME", help="default: %(default)s")
    return parser


def _from_options(kind: type[Any], options: argparse.Namespace) -> Any:
    return kind(**{field.name: getattr(options, field.name) for field in fields(kind)})


def _run(options: argparse.Namespace) -> str | dict[str, Any]:
    """Does the command, and returns what to print."""
    if "epochs" in options:
        by_stage = dict(options.learning_rate), dict(options.batch_size)
        size = getattr(options, "size", SMALL)
        options.choices = Choices(options.epochs, *by_stage, options.seed, size)
    if options.command == "prepare":
        how = (options.layout, options.source, options.out, options.reports, options.labels)
        return f"The table is {prepare(*how)}."
    if options.command in ("all", "anatomy", "refit"):
        if options.more_films and not options.more_films.is_dir():
            raise DataError(f"--more-films {options.more_films} is not a folder.")
        more_films = options.more_films or options.data.resolve().parent.parent
        if options.command == "anatomy":
            corpus = read_corpus(options.data, more_films, options.limit)
            make_anatomy(corpus, options.outlines, options.out, options.limit, options.choices)
            return f"The network is in {options.out}. Give that folder as --anatomy."
        if options.command == "all":
            train_all(options.data, options.out, more_films, _from_options(Recipe, options))
        else:
            model = options.model or shipped_model()
            sizes = (options.limit, options.choices)
            refit(
                options.data,
                model,
                options.out,
                more_films,
                *sizes,
                options.gpt,
                options.keep_calls,
                options.anatomy,
            )
        return f"The model is in {options.out}. Its work/ is needed only to resume."
    if options.command in ("export", "tune", "rollback"):
        return _learn_from_edits(options, Settings.from_environment(options))
    if options.command == "calibrate":
        return run_at_site(options)
    if options.command in ("evaluate", "evaluate-nih"):
        return _evaluate(options)
    check_available(getattr(options, "scores", []))
    engine = Engine.load(options.model)
    if options.command == "compare":
        return compare(options.data, engine, options.out, _from_options(Plan, options))
    arguments = (options.data, engine, options.split, options.limit)
    if options.command == "evaluate-writing":
        return evaluate_writing(*arguments, options.only, options.with_drafts, options.nih)
    if options.command == "evaluate-panel":
        return evaluate_panel(*arguments, options.panel)
    return (perturb if options.command == "perturb" else evaluate_anatomy)(*arguments)


def _evaluate(options: argparse.Namespace) -> dict[str, Any]:
    """A research set is scored as its papers do, unless a report is asked for."""
    data, chosen = options.data, (options.split or "val", options.limit)
    if data and not options.report:
        if is_table_of_studies(data):
            check_available(options.scores)
            return evaluate(data, Engine.load(options.model), *chosen, options.plot, options.scores)
        if is_chestxray14(data):
            return evaluate_nih(data, Engine.load(options.model), *chosen)
    return run_at_site(options)


def _learn_from_edits(options: argparse.Namespace, settings: Settings) -> str | dict[str, Any]:
    if options.command == "rollback":
        in_use = roll_back(settings.home) or "the shipped one"
        return f"The model in use is {in_use}. Restart the page if it is running."
    if options.command == "export":
        from .edits.export import export_signed  # only this needs SQLAlchemy

        # Not a site's own model, whose vocabulary might hold its radiologists' names.
        harmless = known_words(load_model(shipped_model()).settings)
        return export_signed(settings, options.out, harmless)
    model, sizes = options.model or settings.model, (options.limit, options.choices)
    return tune_and_promote(options.data, model, options.out, settings.home, *sizes)


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        result = _run(options)
    except (CxrcapError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    if isinstance(result, dict):
        result = json.dumps(result) if getattr(options, "json", False) else as_markdown(result)
    accelerator().print(result)
    return 0


if __name__ == "__main__":
    sys.exit(main())
