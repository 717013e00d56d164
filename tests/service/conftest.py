"""Every use case runs on both databases."""

from ..store.conftest import chest_draft, database, database_server, empty_store, engine, store, uid

__all__ = ["chest_draft", "database", "database_server", "empty_store", "engine", "store", "uid"]
