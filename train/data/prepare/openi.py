"""Open-I: NLM's XML reports with its PNG films, or the two CSV files on Kaggle."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from ..studies import DataError, read_table
from .records import Record, find_file


def records(source: Path) -> Iterator[Record]:
    """The collection has one study a patient."""
    films = {path.name: path for path in source.rglob("*.png")}
    read = _kaggle if any(source.glob("indiana_reports.csv")) else _nlm
    return read(source, films)


def _nlm(source: Path, films: dict[str, Path]) -> Iterator[Record]:
    for path in sorted(source.rglob("*.xml")):
        try:
            report = ElementTree.parse(path)
        except ElementTree.ParseError as error:
            raise DataError(f"{path} is not XML: {error}.") from error
        text = {part.get("Label"): part.text or "" for part in report.iter("AbstractText")}
        names = (f"{image.get('id')}.png" for image in report.iter("parentImage"))
        study = f"CXR{path.stem}"
        yield Record(
            str(path),
            study,
            study,
            [(films.get(name, source / name), None) for name in names],  # NLM gives no view
            text.get("FINDINGS", ""),
            text.get("IMPRESSION", ""),
            ";".join(code.text or "" for code in report.iterfind("MeSH/major")),
        )


def _kaggle(source: Path, films: dict[str, Path]) -> Iterator[Record]:
    views: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    projections = find_file(source, "indiana_projections.csv")
    for line, row in read_table(projections, ("uid", "filename", "projection")):
        if row["projection"].lower() not in ("frontal", "lateral"):
            raise DataError(f"{projections} line {line}: projection is not Frontal or Lateral.")
        film = films.get(row["filename"], source / row["filename"])
        views[row["uid"]].append((film, row["projection"].lower()))
    table = source / "indiana_reports.csv"
    for line, row in read_table(table, ("uid", "mesh", "findings", "impression")):
        study, text = f"CXR{row['uid']}", (row["findings"], row["impression"], row["mesh"])
        yield Record(f"{table} line {line}", study, study, views[row["uid"]], *text)
