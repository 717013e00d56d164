"""Every use case runs on both databases."""

from ..store.conftest import chest_draft, database, database_server, engine, store, uid

__all__ = ["chest_draft", "database", "database_server", "engine", "store", "uid"]
