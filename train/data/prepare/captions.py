"""Sets of captioned pictures. A picture stands as a frontal film, and its caption as Findings."""

import json
from collections.abc import Iterator
from pathlib import Path

from cxrcap.language.labeller import label_report

from ..studies import DataError, read_table
from .records import Record, codes_in, find_file


def _concept_names(source: Path) -> dict[str, str]:
    """From the publisher's table of UMLS ids and names, whose header differs from year to year."""
    tables = [*source.glob("concepts.csv"), *source.glob("*cui_mapping.csv")]
    rows = (list(row.values()) for table in tables for _, row in read_table(table, ()))
    return {cells[0]: cells[1] for cells in rows if len(cells) > 1}


def _codes(caption: str, ids: str, names: dict[str, str]) -> str:
    """An id names no finding by itself. What the caption denies, an id does not affirm."""
    named = codes_in(". ".join(names.get(each.strip(), "") for each in ids.split(";")))
    said = label_report(caption)
    codes = {name: code for name, code in named.items() if name not in said} | codes_in(caption)
    if not (caption or codes):
        return ""
    return ";".join([*filter(None, [ids]), *(codes.values() or ["normal"])])


def imageclef_records(source: Path) -> Iterator[Record]:
    """ImageCLEFmedical Caption, as named from 2022 to 2024. Its test set has no labels."""
    pictures = {path.stem: path for path in source.rglob("*.jpg")}
    names = _concept_names(source)
    for part, split in (("train", "train"), ("valid", "val")):
        captions = find_file(source, f"*caption_prediction_{part}*.csv", f"{part}_captions.csv")
        concepts = find_file(source, f"*concept_detection_{part}*.csv", f"{part}_concepts.csv")
        ids = {row["id"]: row["cuis"] for _, row in read_table(concepts, ("id", "cuis"))}
        for line, row in read_table(captions, ("id", "caption")):
            name, where = row["id"], f"{captions} line {line}"
            films = [(pictures.get(name, source / f"{name}.jpg"), "frontal")]
            mesh = _codes(row["caption"], ids.get(name, ""), names)
            yield Record(where, name, name, films, row["caption"], "", mesh, split)


def coco_records(source: Path) -> Iterator[Record]:
    """COCO captions: a study for each caption, with its picture as the patient."""
    for split in ("train", "val"):
        listing = find_file(source, f"annotations/captions_{split}20??.json")
        folder = source / listing.stem.removeprefix("captions_")
        try:
            content = json.loads(listing.read_bytes())
            names = {picture["id"]: picture["file_name"] for picture in content["images"]}
            for note in content["annotations"]:
                films = [(folder / names[note["image_id"]], "frontal")]
                ids = (f"{listing} annotation {note['id']}", str(note["id"]), str(note["image_id"]))
                yield Record(*ids, films, note["caption"], mesh="", split=split)
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{listing} is not a COCO captions file: {error!r}.") from error
