"""Putting a model tuned at this site into use, and withdrawing it."""

import shutil
from pathlib import Path

from ..errors import CxrcapError
from ..settings import PROMOTED_FOLDERS, promoted_model


def promote(home: Path, model: Path) -> Path:
    models = home / "models"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.rmtree(partial := models / "partial", ignore_errors=True)
    shutil.copytree(model, partial, ignore=shutil.ignore_patterns("work"))
    last = max((int(folder.stem) for folder in models.glob(f"{PROMOTED_FOLDERS}*")), default=0)
    return partial.rename(models / f"{last + 1:04}")


def roll_back(home: Path) -> Path | None:
    """Returns the model now in use, or None for the shipped one. The withdrawn one is kept."""
    if not (current := promoted_model(home)):
        raise CxrcapError(f"No model has been promoted in {home}; the shipped one is in use.")
    current.rename(current.with_suffix(".withdrawn"))
    return promoted_model(home)
