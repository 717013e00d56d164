"""Studies, drafts and reports: SQLite through SQLAlchemy, with the films in files beside it."""
