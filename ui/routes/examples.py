"""Films to try on an empty worklist."""

from pathlib import Path

from cxrcap.imaging.read import walk
from cxrcap.settings import installed_film


def example_films(folder: Path | None) -> list[str]:
    """The operator's folder, or else the chest film in the pydicom-data package."""
    return list(walk([str(folder or installed_film())]))
