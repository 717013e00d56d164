from dataclasses import replace
from io import BytesIO

from cxrcap.service.context import Context
from cxrcap.service.drafter import draft_waiting
from cxrcap.service.importing import import_stream
from cxrcap.settings import Settings
from cxrcap.store import reports
from cxrcap.store.accounts import User
from cxrcap.store.intake import Source
from cxrcap.store.studies import open_study

SOURCE = Source("reader")


def add(store, content, name="film.dcm"):
    (arrival,) = import_stream(store, name, BytesIO(content), SOURCE)
    return arrival


def draft_all(store, engine):
    list(draft_waiting(store, engine))


def edit_of(store, uid, **sections):
    study = open_study(store, uid)
    return reports.Edit(study.revision, study.sections | sections, measurements=study.measurements)


def sign(store, uid, communication=None, settings=None, **sections):
    edit = edit_of(store, uid, **sections)
    confirmed = [check.message for check in reports.review(store, uid, edit).checks]
    reports.sign(store, uid, edit, "reader", confirmed, communication, settings)


def sql(store, statement):
    with store.writing() as session:
        result = session.connection().exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def contents_of(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def context_of(store, name="reader", is_admin=False, settings=None):
    return Context(settings or Settings(store.home, name), store, User(name, is_admin))


class Replay:
    """Gives every film one real draft, changed as given, in far less time than the engine."""

    def __init__(self, draft, model=None, **reading):
        changed = {"reading": replace(draft.reading, **reading)}
        self._draft = replace(draft, model_version=model or draft.model_version, **changed)

    def draft(self, film):
        return self._draft
