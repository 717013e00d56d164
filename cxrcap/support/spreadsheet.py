"""Tables that people open in a spreadsheet."""

from collections.abc import Iterable


def as_text(row: Iterable[object], guard: str = "'") -> list[str]:
    """The cells, with `guard` before any that a spreadsheet would take for a formula."""
    cells = ("" if cell is None else str(cell) for cell in row)
    return [guard + cell if cell.lstrip().startswith((*"=+-@",)) else cell for cell in cells]
