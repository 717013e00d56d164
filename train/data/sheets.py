"""A table that a person made in a spreadsheet: perhaps with a title, and in their own words."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from .rows import DataError, opened, records_of, rows_of

_MOST_TITLE_LINES = 20


def column_name(heading: str) -> str:
    """`Pleural Effusion (0/1)` -> `pleural_effusion`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"\(.*\)", "", heading.lower())))


def _header(headings: Sequence[str], other_names: Mapping[str, str]) -> list[str]:
    """Another name stands for a column only if no heading has taken that column."""
    names = [column_name(heading) or heading.strip() for heading in headings]
    for place, name in enumerate(names):
        if (usual := other_names.get(name, name)) not in names:
            names[place] = usual
    return names


def read_sheet(
    path: Path, key: str, wanted: Collection[str], other_names: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, str]]]:
    """As `read_table`. The header is the first line with `key` and any of the `wanted` columns."""
    with opened(path) as stream:
        for number, line in enumerate(islice(stream, _MOST_TITLE_LINES), 1):
            names = _header(re.split("[,;\t]", line), other_names)
            if key in names and any(name in wanted for name in names):
                records = records_of(path, chain([line], stream), number)
                header = _header(next(records)[1], other_names)
                yield from rows_of(path, chain([(number, header)], records), [key])
                return
    raise DataError(
        f"{path} has no header row with the column {key} and any of {', '.join(wanted)}. "
        "Put commas, semicolons or tabs between the cells."
    )
