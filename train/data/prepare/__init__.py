"""`train prepare`: a data set as its publisher lays it out, to a table and a cache of films."""

from collections.abc import Callable, Iterator
from pathlib import Path

from cxrcap.support.progress import progress

from ..image_cache import CACHE_NAME, ImageCache
from ..studies import read_studies
from . import captions, chestxray14, mimic, openi, plain
from .records import Record, write_studies

_STUDIES: dict[str, Callable[[Path], Iterator[Record]]] = {
    "openi": openi.records,
    "imageclef": captions.imageclef_records,
    "coco": captions.coco_records,
    "table": plain.records,
}
LAYOUTS = ("chestxray14", "mimic", *_STUDIES)


def prepare(layout: str, source: Path, out: Path, reports: Path | None, labels: str) -> Path:
    """Returns the table. Run again, it reads only the films that are new or changed."""
    out.mkdir(parents=True, exist_ok=True)
    if layout == "chestxray14":
        table = out / "images.csv"
        films = chestxray14.write_tables(source, table)
    else:
        table = out / "studies.csv"
        layouts = {**_STUDIES, "mimic": lambda _: mimic.records(source, reports or source, labels)}
        # A first pass opens no film. It gives the time left, and finds a bad row before the wait.
        total = sum(1 for _ in progress(layouts[layout](source), "Counting", unit="studies"))
        write_studies(layouts[layout](source), table, total)
        films = [study.frontal for study in read_studies(table) if study.frontal]
    with ImageCache(films, [out / CACHE_NAME]):
        return table
