"""From a learning command's options to what its stages take."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from ..loop.schedule import SMALL, Choices


def choices_of(options: Namespace) -> Choices:
    by_stage = dict(options.learning_rate), dict(options.batch_size)
    return Choices(options.epochs, *by_stage, options.seed, getattr(options, "size", SMALL))


def from_options(kind: type[Any], options: Namespace) -> Any:
    """A dataclass, with each field taken from the option of its name if there is one."""
    given = vars(options) | {"choices": choices_of(options)}
    return kind(**{field.name: given[field.name] for field in fields(kind) if field.name in given})
