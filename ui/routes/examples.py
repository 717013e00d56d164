"""Films to try on an empty worklist."""

from importlib.resources import files
from pathlib import Path

from cxrcap.imaging.read import walk


def example_films(folder: Path | None) -> list[str]:
    """The operator's folder, or else the chest film in the pydicom-data package."""
    return list(walk([str(folder or files("data_store") / "data" / "RG1_UNCR.dcm")]))
