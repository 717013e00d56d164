"""Every use case runs on both databases."""

from ..store.conftest import database, store, uid

__all__ = ["database", "store", "uid"]
