"""What the commands share: their files, lines and progress bars."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

from ..errors import CxrcapError
from ..imaging.read import walk

Item = TypeVar("Item")


def files_in(paths: Iterable[str]) -> list[str]:
    if files := list(walk(paths)):
        return files
    raise CxrcapError("There are no files in the folders given.")


def say(line: str) -> None:
    """One line, clear of the progress bar. A name cannot move the cursor or add a line."""
    line = "".join(character if character.isprintable() else " " for character in line)
    if sys.stdout.isatty():
        tqdm.write(line)
    else:
        print(line, flush=True)


def progress(items: Iterable[Item], total: int, action: str) -> Iterable[Item]:
    return tqdm(items, action, total, unit="film", disable=total < 2, mininterval=0.5)
