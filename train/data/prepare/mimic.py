"""MIMIC-CXR (DICOM films and the reports) and MIMIC-CXR-JPG (films, splits, views and labels)."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..rows import DataError, number_in, read_table
from .records import Record, codes_in, find_file
from .sections import findings_and_impression

_VIEWS = {"PA": "frontal", "AP": "frontal", "LATERAL": "lateral", "LL": "lateral"}
_LABELS = {
    "atelectasis": ["atelectasis"],
    "cardiomegaly": ["cardiomegaly"],
    "device": ["support devices"],
    "edema": ["edema"],
    "effusion": ["pleural effusion"],
    "fractures_bone": ["fracture"],
    "nodule_or_mass": ["lung lesion"],
    "opacity": ["lung opacity", "consolidation", "pneumonia"],
    "pneumothorax": ["pneumothorax"],
}


def _table(source: Path, kind: str) -> Path | None:
    return max(source.glob(f"mimic-cxr-*-{kind}.csv*"), default=None)


def _is_stated(row: dict[str, str], column: str, where: str) -> bool:
    """-1 is uncertain, which Open-I's coders coded too."""
    value = number_in(row, column, where) if row[column] else 0
    if value not in (-1, 0, 1):
        raise DataError(f"{where}: {column} is {row[column]!r}, not 1, 0, -1 or empty.")
    return bool(value)


def _labels(source: Path, labeller: str) -> dict[str, set[str]]:
    if not (table := _table(source, labeller)):
        # MIMIC-CXR comes without labels, and MIMIC-CXR-JPG with both sets.
        if labeller == "negbio" or _table(source, "negbio"):
            raise DataError(f"{source} has no file mimic-cxr-*-{labeller}.csv for --labels.")
        return {}
    columns = ["study_id", *(column for some in _LABELS.values() for column in some)]
    return {
        row["study_id"]: {
            finding
            for finding, some in _LABELS.items()
            if any(_is_stated(row, column, f"{table} line {line}") for column in some)
        }
        for line, row in read_table(table, columns)
    }


def _sections(report: Path, where: str) -> tuple[str, str]:
    try:
        text = report.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise DataError(
            f"{where}: cannot read {report}. The reports come with MIMIC-CXR; "
            "give the folder that holds its files/ with --reports."
        ) from error
    # What precedes the first heading is a title or a preliminary reading, not Findings.
    return findings_and_impression(text.rpartition("FINAL REPORT")[2], titled=True)


def records(source: Path, reports: Path, labeller: str) -> Iterator[Record]:
    listing = find_file(source, "mimic-cxr-*-split.csv*", "cxr-record-list.csv*")
    metadata, labels = _table(source, "metadata"), _labels(source, labeller)
    views = {
        row["dicom_id"]: _VIEWS.get(row["viewposition"])
        for _, row in (read_table(metadata, ("dicom_id", "viewposition")) if metadata else ())
    }
    studies: dict[tuple[str, str, str], list[tuple[int, str]]] = defaultdict(list)
    for line, row in read_table(listing, ("subject_id", "study_id", "dicom_id")):
        split = row.get("split", "").replace("validate", "val")
        studies[row["subject_id"], row["study_id"], split].append((line, row["dicom_id"]))

    for (patient, study, split), images in studies.items():
        where = f"{listing} line {images[0][0]}"
        folder = Path("files", f"p{patient[:2]}", f"p{patient}", f"s{study}")
        findings, impression = _sections(reports / folder.with_suffix(".txt"), where)
        codes = codes_in(f"{findings}\n{impression}")
        if study in labels:  # they decide the findings that they cover; the text adds details
            codes = {name: code for name, code in codes.items() if name not in _LABELS} | {
                name: codes.get(name, name) for name in sorted(labels[study])
            }
        films = [
            (jpeg if jpeg.exists() else jpeg.with_suffix(".dcm"), views.get(name))
            for _, name in images
            for jpeg in [source / folder / f"{name}.jpg"]
        ]
        coded = study in labels or findings or impression
        mesh = (";".join(codes.values()) or "normal") if coded else ""
        yield Record(where, study, patient, films, findings, impression, mesh, split)
