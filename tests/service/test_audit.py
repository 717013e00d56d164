"""A use case leaves its own audit event, in its caller's name."""

import re
from io import BytesIO
from pathlib import Path

import pytest

from cxrcap.errors import ForbiddenError
from cxrcap.service import (
    administration,
    export,
    importing,
    patients,
    reporting,
    rewriting,
    viewing,
)
from cxrcap.store import audit
from cxrcap.store.database import StoreError
from cxrcap.store.studies import open_study

from ..films import patient_film
from ..store.helpers import add, context_of, edit_of

ROOT = Path(__file__).parents[2]


def events_of(store, name="Ann"):
    return [(event.action, event.study) for event in audit.events(store, actor=name)]


def digest_of(context, uid):
    return open_study(context.store, uid).films[0].digest


READS = {
    "open": ("view", viewing.open_study),
    "fetch ahead": ("fetch", lambda context, uid: viewing.open_study(context, uid, ahead=True)),
    "report": ("view", viewing.report),
    "history": ("view", viewing.history),
    "pixels": ("fetch", lambda context, uid: viewing.film_levels(context, digest_of(context, uid))),
    "export": ("export", lambda context, uid: export.export(context, uid, "text")),
    "download": ("export", lambda context, uid: export.export_one_file(context, uid, "text")),
    "training": (
        "export",
        lambda context, uid: export.film_for_training(context, uid, digest_of(context, uid)),
    ),
}


@pytest.mark.parametrize("case", READS)
def test_nothing_is_handed_over_without_its_event(store, case, monkeypatch):
    uid, (action, read) = add(store, patient_film(1)).study, READS[case]
    read(context_of(store, "Ann"), uid)
    assert events_of(store) == [(action, uid)]

    def fail(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(audit, "add", fail)
    with pytest.raises(StoreError):
        read(context_of(store, "Bo"), uid)


def test_each_step_of_a_reports_life_is_in_the_log(store, engine, uid):
    context = context_of(store, "Ann", is_admin=True)
    (other,) = importing.upload(context, "film.dcm", BytesIO(patient_film(2)))
    rewriting.rewrite(context, engine, uid, [])
    reporting.save(context, uid, edit_of(store, uid))
    edit = edit_of(store, uid)
    checks = reporting.review(context, uid, edit).checks
    reporting.sign(context, uid, edit, [check.message for check in checks])
    reporting.add_addendum(context, uid, 2, "More.")
    patients.link(context, uid, other.study, True)
    patients.choose_prior(context, uid, other.study)
    administration.erase(context, [uid])
    assert events_of(store) == [
        ("import", other.study),
        *((action, uid) for action in ("view", "edit", "sign", "addendum", "link")),
        ("link", other.study),
        ("prior", uid),
        ("erase", uid),
    ]


def test_only_an_admin_erases_or_reads_the_log(store):
    uid, context = add(store, patient_film(1)).study, context_of(store, "Ann")
    with pytest.raises(ForbiddenError):
        administration.erase(context, [uid])
    with pytest.raises(ForbiddenError):
        administration.audit_log(context)
    assert open_study(store, uid)


def test_no_caller_writes_an_event_or_opens_a_transaction_itself():
    callers = ("ui", "train", "cxrcap/commands", "cxrcap/connections", "cxrcap/exchange")
    own_work = re.compile(r"\baudit\.(add|record)|\.(reading|writing)\(\)|\bsqlalchemy\b")
    files = [path for folder in callers for path in (ROOT / folder).rglob("*.py")]
    assert [path for path in files if own_work.search(path.read_text(encoding="utf-8"))] == []
