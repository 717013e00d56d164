"""Records to and from JSON, by the same rules as the HTTP API's replies."""

from dataclasses import fields
from typing import Any, TypeVar

from pydantic import TypeAdapter

Record = TypeVar("Record")

_adapters: dict[type, TypeAdapter[Any]] = {}  # slow to build, so each waits for its first use


def adapter(kind: type[Record]) -> TypeAdapter[Record]:
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(kind)
    return _adapters[kind]


def as_json(record: object) -> dict[str, Any]:
    return dict(adapter(type(record)).dump_python(record, mode="json", by_alias=True))


def fields_of(record: object, kind: Any = None) -> dict[str, Any]:
    """Its fields, or only those of the dataclass `kind`. Unlike `asdict`, it copies nothing."""
    return {field.name: getattr(record, field.name) for field in fields(kind or record)}  # type: ignore[arg-type]
