"""Models tuned at this site, and which of them is in use."""

import shutil
from pathlib import Path

from ..errors import CxrcapError

_PATTERN = "[0-9][0-9][0-9][0-9]"


def promoted_model(home: Path) -> Path | None:
    """The newest folder under `models/`. A rename is all that promotes one or withdraws it."""
    return max((home / "models").glob(_PATTERN), default=None)


def promote(home: Path, model: Path) -> Path:
    models = home / "models"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.rmtree(partial := models / "partial", ignore_errors=True)
    shutil.copytree(model, partial, ignore=shutil.ignore_patterns("work"))
    last = max((int(folder.stem) for folder in models.glob(f"{_PATTERN}*")), default=0)
    return partial.rename(models / f"{last + 1:04}")


def roll_back(home: Path) -> Path | None:
    """Returns the model now in use, or None for the shipped one. The withdrawn one is kept."""
    if not (current := promoted_model(home)):
        raise CxrcapError(f"No model has been promoted in {home}; the shipped one is in use.")
    current.rename(current.with_suffix(".withdrawn"))
    return promoted_model(home)
