"""NIH's ChestX-ray14. It has no reports, so it becomes the tables that `--more-films` reads."""

from collections.abc import Iterator
from pathlib import Path

from ..films import age_in, nih_names
from ..rows import DataError, number_in, read_table
from ..studies import Splits
from .records import find_file, relative, split_of, write_table

_SIDE = 1024
_COLUMNS = ("image index", "finding labels", "patient id", "patient age", "view position")
_BOX_COLUMNS = ("bbox [x", "y", "w", "h]")  # the file's own header splits at these commas


def write_tables(source: Path, table: Path) -> list[Path]:
    """The publisher's test patients are kept, and a tenth of the others become val."""
    entries = find_file(source, "Data_Entry_2017*.csv")
    tested = set(find_file(source, "test_list.txt").read_text(encoding="utf-8-sig").split())
    films, listed = {path.name: path for path in source.rglob("*.png")}, list[Path]()
    if not tested or not all(name.endswith(".png") for name in tested):
        raise DataError(f"{source / 'test_list.txt'} is not a list of PNG films, one a line.")

    def image_of(row: dict[str, str], where: str) -> str:
        if row["image index"] not in films:
            raise DataError(f"{where}: there is no file {row['image index']} under {source}.")
        return relative(films[row["image index"]], table)

    def images() -> Iterator[list[object]]:
        splits = Splits()
        for line, row in read_table(entries, _COLUMNS):
            where, patient = f"{entries} line {line}", row["patient id"]
            image, split = image_of(row, where), "val" if split_of(patient) == "val" else "train"
            split = "test" if row["image index"] in tested else split
            splits.add(where, split, patient, None)
            listed.append(table.parent / image)
            sex = row.get("patient sex") or row.get("patient gender", "")
            age = f"{age_in(row, 'patient age', where):.3g}" if row["patient age"] else ""
            nih_names(row["finding labels"], where)
            person = [patient, age, sex]
            yield [image, split, _SIDE, *person, row["view position"], row["finding labels"]]

    def boxes(listing: Path) -> Iterator[list[object]]:
        for line, row in read_table(listing, ("image index", "finding label", *_BOX_COLUMNS)):
            where = f"{listing} line {line}"
            shares = (round(number_in(row, column, where) / _SIDE, 4) for column in _BOX_COLUMNS)
            yield [image_of(row, where), row["finding label"], *shares]

    header = ("image", "split", "pixels", "patient", "age", "sex", "view", "labels")
    write_table(table, header, images())
    for listing in source.glob("BBox_List_2017.csv"):
        write_table(table.with_name("boxes.csv"), ("image", "finding", *"xywh"), boxes(listing))
    return listed
