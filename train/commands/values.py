"""The kinds of value that options take."""

import argparse
import math
import re
from collections.abc import Callable
from contextlib import suppress

from ..loop.schedule import EVERY_STAGE, MAX_SEED, STAGES


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def count(text: str) -> int:
    return 0 if text == "0" else positive(text)


def seed(text: str) -> int:
    if (number := count(text)) > MAX_SEED:
        raise argparse.ArgumentTypeError(f"{text!r} is over {MAX_SEED}")
    return number


def rate(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a rate above 0 and at most 1, like 3e-4")


def for_stage(kind: Callable[[str], float], text: str) -> tuple[str, float]:
    stage, _, value = text.rpartition("=")
    if stage not in (EVERY_STAGE, *STAGES):
        raise argparse.ArgumentTypeError(f"{stage!r} is not one of {', '.join(STAGES)}")
    return stage, kind(value)


def sensitivity(text: str) -> float:
    if not re.fullmatch(r"0?\.[5-9]\d*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0.5 to under 1, like 0.95")
    return float(text)


def minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of minutes above 0")
