"""The folder in which a run keeps what it needs to resume."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from .rows import DataError


def file_name(network: str) -> str:
    """A hub id has a slash."""
    return network.replace("/", "--")


def claim(work: Path, recipe: Sequence[object]) -> None:
    """Saved state fits only the run that made it."""
    hasher, record = hashlib.sha256(), work / "recipe.sha256"
    for part in recipe:
        hasher.update(ascii(part).encode())
    digest = hasher.hexdigest()
    if record.exists() and record.read_text() != digest:
        raise DataError(f"{work} holds a run with other data or options. Choose another --out.")
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(digest)
