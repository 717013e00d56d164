"""Tables as they are stored, in a store of any version, with JSON left as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Table,
    Text,
    TypeDecorator,
    cast,
    column,
    insert,
    inspect,
    select,
    table,
)
from sqlalchemy.orm import Session

from .schema import Row

_ROWS_AT_ONCE = 200


def tables_in(session: Session) -> list[Table]:
    """Each after those that it refers to."""
    names = inspect(session.connection()).get_table_names()
    return [one for one in Row.metadata.sorted_tables if one.name in names]


def json_columns(of: Table) -> list[str]:
    return [one.name for one in of.c if isinstance(one.type, JSON)]


def columns_in(session: Session, of: Table) -> list[str]:
    return [one["name"] for one in inspect(session.connection()).get_columns(of.name)]


def batches(
    session: Session, of: Table, only: Sequence[str] = ()
) -> Iterator[list[dict[str, Any]]]:
    names = only or columns_in(session, of)
    columns = [_as_stored(of.c[name]) for name in names]
    query = select(*columns).order_by(of.c.id).execution_options(yield_per=_ROWS_AT_ONCE)
    for rows in session.execute(query).mappings().partitions():
        yield [dict(row) for row in rows]


def _as_stored(of: Column[Any]) -> ColumnElement[Any]:
    """Also for an enum, so that a damaged value does not stop a backup."""
    return cast(of, Text).label(of.name) if isinstance(of.type, JSON | TypeDecorator) else of


def add_batch(session: Session, to: Table, rows: list[dict[str, Any]]) -> None:
    columns = (column(x, None if x in json_columns(to) else to.c[x].type) for x in rows[0])
    session.execute(insert(table(to.name, *columns)), rows)
