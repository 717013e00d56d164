"""What each command takes.

Only the command that is asked for gets its arguments, and the names that it offers are imported
then. So one command does not need the libraries of another.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cxrcap.language.findings import SCORED
from cxrcap.settings import add_flags

from ..loop.schedule import SIZES, SMALL, STAGES
from . import UNFINISHED, values

FULL_ENCODER = "efficientnet_b0_384"
FULL_TEACHERS = ("dinov2_base", "convnext_tiny", "efficientnetv2_s")
_ENCODER = "NAME_OR_HUB_ID"


def _data(command: ArgumentParser) -> None:
    command.add_argument("--data", type=Path, required=True, metavar="CSV", help="table of studies")
    command.add_argument(
        "--limit", type=values.positive, metavar="N", help="use N films of each set"
    )
    add_flags(command, "device")


def _out(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")


def _model(command: ArgumentParser, default: str = "the shipped model") -> None:
    command.add_argument("--model", type=Path, metavar="DIR", help=f"default: {default}")


def _json(command: ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of Markdown")


def _slow_scores(command: ArgumentParser) -> None:
    from ..metrics.overlap import SLOW_SCORES

    command.add_argument(
        "--scores", nargs="+", choices=SLOW_SCORES, default=[], help="slow ones to add"
    )


def _learning(command: ArgumentParser) -> None:
    _data(command)
    _out(command)
    command.add_argument("--epochs", type=values.positive, metavar="N", help="for every stage")
    by_stage = ("--learning-rate", values.rate, "RATE"), ("--batch-size", values.positive, "N")
    for flag, kind, name in by_stage:
        command.add_argument(
            flag,
            type=partial(values.for_stage, kind),
            nargs="+",
            action="extend",
            default=[],
            metavar=f"[STAGE=]{name}",
            help=f"for every stage, or for one of {', '.join(STAGES)}",
        )
    command.add_argument("--seed", type=values.seed, default=0, metavar="N", help="default: 0")


def _in_pieces(command: ArgumentParser) -> None:
    _learning(command)
    command.add_argument(
        "--minutes",
        type=values.minutes,
        metavar="N",
        help=f"then save, and exit with status {UNFINISHED}; run it again to go on",
    )


def _more_films(command: ArgumentParser) -> None:
    command.add_argument(
        "--more-films",
        type=Path,
        metavar="DIR",
        help="may hold nih/, extra/, children/ and not_chest/ (default: above the table's folder)",
    )


def _gpt(command: ArgumentParser, meaning: str = ", or a model folder whose GPT is kept") -> None:
    from ..text.pretrained_gpt import PRETRAINED_GPT

    command.add_argument(
        "--gpt",
        metavar="HUB_ID",
        help=f"a GPT-2 to fine-tune{meaning}; default: {PRETRAINED_GPT}, or the paper's size",
    )


def _size(command: ArgumentParser) -> None:
    command.add_argument(
        "--size", choices=SIZES, default=SMALL, help="of the papers' methods; default: small"
    )


def _prepare(command: ArgumentParser) -> None:
    from ..data.prepare import LAYOUTS

    command.add_argument("layout", choices=LAYOUTS)
    command.add_argument("source", type=Path, help="the data set's folder; for `table`, the file")
    _out(command)
    command.add_argument("--reports", type=Path, metavar="DIR", help="MIMIC-CXR, if it lies apart")
    command.add_argument(
        "--labels", choices=("chexpert", "negbio"), default="chexpert", help="MIMIC's"
    )
    add_flags(command, "device")  # the gate tells frontals from laterals


def _all(command: ArgumentParser) -> None:
    from cxrcap.models.encoder import DEFAULT_ENCODER

    from ..concepts import DEFAULT_METHOD, METHODS
    from ..text.captioners import CAPTIONERS, DEFAULT_CAPTIONER

    _in_pieces(command)
    command.add_argument(
        "--encoder", default=DEFAULT_ENCODER, metavar=_ENCODER, help="default: %(default)s"
    )
    command.add_argument(
        "--frozen",
        action="store_true",
        help="keep the encoder as it is, and train the heads on its cached features",
    )
    command.add_argument(
        "--teachers",
        nargs="+",
        default=[],
        metavar=_ENCODER,
        help="larger encoders to train first and distil",
    )
    for flag, names, default in (
        ("--concepts", METHODS, DEFAULT_METHOD),
        ("--captioner", [DEFAULT_CAPTIONER, *CAPTIONERS], DEFAULT_CAPTIONER),
    ):
        command.add_argument(
            flag, choices=names, default=default, metavar="NAME", help="%(choices)s"
        )
    command.add_argument(
        "--anatomy",
        type=Path,
        metavar="DIR",
        help="made by `anatomy`; default: the shipped network",
    )
    for add in (_size, _gpt, _more_films):
        add(command)


def _full(command: ArgumentParser) -> None:
    _all(command)
    command.set_defaults(encoder=FULL_ENCODER, teachers=list(FULL_TEACHERS), minutes=10)
    command.epilog = f"By default: --teachers {' '.join(FULL_TEACHERS)} --minutes 10."


def _anatomy(command: ArgumentParser) -> None:
    _in_pieces(command)
    command.add_argument(
        "--outlines", type=Path, required=True, metavar="CSV", help="table of films and their masks"
    )
    _more_films(command)


def _refit(command: ArgumentParser) -> None:
    for add in (_in_pieces, _model, _gpt, _more_films):
        add(command)
    calls = command.add_mutually_exclusive_group()
    calls.add_argument("--keep-calls", action="store_true", help="keep its calibration and levels")
    calls.add_argument(
        "--anatomy", type=Path, metavar="DIR", help="crop films with this folder's network"
    )


def _compare(command: ArgumentParser) -> None:
    for add in (_in_pieces, _slow_scores, _model, _size):
        add(command)
    _gpt(command, "")
    command.add_argument("--encoder", metavar=_ENCODER, help="pretrained, in place of the model's")
    command.add_argument(
        "--folds", type=values.positive, metavar="K", help="cross-validate over train"
    )
    command.add_argument("--only", nargs="+", default=[], metavar="METHOD", help="these rows alone")
    command.add_argument(
        "--secondary", nargs="+", default=list(SCORED), metavar="CONCEPT", help="for secondary F1"
    )


def _store(command: ArgumentParser) -> None:
    add_flags(command, "store")


def _export(command: ArgumentParser) -> None:
    _out(command)
    _store(command)


def _tune(command: ArgumentParser) -> None:
    for add in (_learning, _store, _json):
        add(command)
    _model(command, "the model in use")


def _scoring(command: ArgumentParser) -> None:
    from ..data.studies import SPLITS

    for add in (_data, _model, _json):
        add(command)
    command.add_argument("--split", choices=SPLITS, default="val", help="default: val")


def _writing(command: ArgumentParser) -> None:
    from ..scoring.writing import PARTS

    _scoring(command)
    command.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these parts")
    command.add_argument("--with-drafts", action="store_true", help="type beside each film's draft")
    command.add_argument("--nih", type=Path, metavar="CSV", help="draft ChestX-ray14's films too")


def _panel(command: ArgumentParser) -> None:
    _scoring(command)
    command.add_argument("--panel", default="nabulsi", metavar="NAME", help="default: %(default)s")


def _site(command: ArgumentParser) -> None:
    from ..data.studies import SPLITS

    films = command.add_mutually_exclusive_group(required=True)
    films.add_argument("--data", type=Path, metavar="CSV", help="films with labels or reports")
    films.add_argument("--signed", action="store_true", help="the store's signed reports")
    command.add_argument("--limit", type=values.positive, metavar="N", help="use N films")
    _model(command, "the model in use; the shipped one to score a research set")
    command.add_argument("--split", choices=SPLITS, help="default: all rows; val of a research set")
    _json(command)
    add_flags(command, "device", "store")


def _evaluate(command: ArgumentParser) -> None:
    from ..site.evaluate import DEFAULT_MISSES, DEFAULT_REPORT

    _site(command)
    _slow_scores(command)
    command.add_argument("--plot", type=Path, metavar="FILE", help="save reliability plots")
    command.add_argument(
        "--report", type=Path, metavar="FILE", help=f"default for a site's films: {DEFAULT_REPORT}"
    )
    command.add_argument(
        "--identifiers", action="store_true", help="name the files, and leave their lettering"
    )
    command.add_argument(
        "--misses",
        type=values.count,
        default=DEFAULT_MISSES,
        metavar="N",
        help="picture the N worst",
    )


def _calibrate(command: ArgumentParser) -> None:
    _site(command)
    _out(command)
    command.add_argument(
        "--sensitivity",
        type=values.sensitivity,
        metavar="SHARE",
        help="of real cases not to rule out",
    )


def _check_device(command: ArgumentParser) -> None:
    command.add_argument("films", nargs="*", metavar="FILM", help="default: pydicom-data's chest")
    _model(command)
    _json(command)
    add_flags(command, "device")


# The module that runs each, what adds its arguments, and its summary.
_COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None], str]] = {
    "prepare": ("prepare", _prepare, "turn a data set into a table and a film cache"),
    "all": ("learn", _all, "train every model; resumable"),
    "full": ("learn", _full, "`all` with the full-size recipe, ten minutes at a time"),
    "anatomy": ("learn", _anatomy, "train the network that outlines the lungs and heart"),
    "refit": ("learn", _refit, "keep a model's encoder; fit its calls and decoders anew"),
    "compare": ("compare", _compare, "score every method"),
    "export": ("edits", _export, "write signed reports as a table"),
    "tune": ("edits", _tune, "tune a model; promote it if better"),
    "rollback": ("edits", _store, "go back to the model before the last promotion"),
    "evaluate": ("score", _evaluate, "score a model's drafts"),
    "evaluate-nih": ("score", _evaluate, "an older name for `evaluate`"),
    "calibrate": ("score", _calibrate, "fit a model's probabilities and levels to a site"),
    "perturb": ("score", _scoring, "score it on films saved other ways"),
    "evaluate-anatomy": ("score", _scoring, "score its outlines against masks"),
    "evaluate-writing": ("score", _writing, "score its writing aids and its drafts' wording"),
    "evaluate-panel": ("score", _panel, "score its drafts against radiologists' readings"),
    "check-device": ("check_device", _check_device, "compare a GPU with the CPU, and time both"),
}


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog="cxrcap-train", description="Train and score models.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, add_arguments, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module)
        if name in argv[:1]:
            add_arguments(command)
    return parser.parse_args(argv)
