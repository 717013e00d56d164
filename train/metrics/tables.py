"""Results as Markdown."""

from collections.abc import Mapping
from typing import Any

from .scores import Estimate


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_cell(part)}" for name, part in value.items())
    if isinstance(value, list):
        return " to ".join(map(_cell, value))
    if isinstance(value, Estimate):
        return f"{value:.3f} ({_cell(value.interval)})"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def as_markdown(results: Mapping[str, Any]) -> str:
    """A mapping of mappings becomes a table; anything else, an item of a list."""
    tables = {
        name: value
        for name, value in results.items()
        if isinstance(value, dict) and all(isinstance(row, dict) for row in value.values())
    }
    lines = [f"- {name}: {_cell(value)}" for name, value in results.items() if name not in tables]
    for title, table in tables.items():
        columns = list(dict.fromkeys(column for row in table.values() for column in row))
        rows = [[title, *columns], ["---"] * (len(columns) + 1)]
        rows += [[name, *(_cell(row.get(c, "")) for c in columns)] for name, row in table.items()]
        lines += ["", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines)
