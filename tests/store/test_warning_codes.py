"""The migration from warnings as sentences to warnings as codes."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import text

from cxrcap.draft import FilmWarning
from cxrcap.store import stored_tables
from cxrcap.store.database import DATABASE_NAME, Store, StoreError
from cxrcap.store.integrity import faults_of
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import all_studies

from .helpers import sql

SENTENCES = {
    "inverted": "The film looks inverted (bones dark). "
    "The model read it with black and white swapped.",
    "rotated": "The film looks rotated. The model read it turned upright; check left and right.",
    "mirrored": "The film looks mirrored, or the patient's organs are reversed. "
    "The model read it as it is and gives no sides; check the side marker.",
    "child": "This looks like a child's film. The model learned almost wholly from adults.",
}


@pytest.fixture
def earlier(tmp_path, database):
    """A store of version 0004, with a signed study."""
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as connection:
        connection.executescript(
            Path(__file__).with_name("fixtures").joinpath("0004.sql").read_text("utf-8")
        )
    store = Store(tmp_path / "home", database, upgrade_to="0004")
    with (
        closing(Store(tmp_path, upgrade_to="")) as dump,
        dump.reading() as source,
        store.writing() as target,
    ):
        for table in stored_tables.tables_in(source):
            for rows in stored_tables.batches(source, table):
                stored_tables.add_batch(target, table, rows)
            store.backend.number_on_from_last(target.connection(), table)
    yield store
    store.close()


def contents(store):
    return [one for (one,) in sql(store, "SELECT CAST(content AS TEXT) FROM drafts ORDER BY id")]


def add_drafts(store, *texts):
    columns = "created_at, study_id, film_id, model_version, changes, content"
    statement = text(f"INSERT INTO drafts ({columns}) VALUES ('', 1, 1, '', '[]', :content)")
    with store.writing() as session:
        session.execute(statement, [{"content": one} for one in texts])


def test_every_sentence_becomes_its_code_and_nothing_else_changes(earlier, database):
    first, frame = json.loads(contents(earlier)[0]), [0.125, 0.25, 0.875, 0.75]
    assert "frame" not in first
    warned = first | {"warnings": list(SENTENCES.values()), "frame": frame, "quarter_turns": 1}
    odd = first | {"warnings": ["Some other words.", SENTENCES["child"]]}
    add_drafts(earlier, *map(json.dumps, [first | {"frame": frame}, odd, *[warned] * 201]))
    revisions, faults = sql(earlier, "SELECT * FROM revisions"), list(faults_of(earlier))

    with closing(Store(earlier.home, database)) as store:
        whole = first | {"frame": [0, 0, 1, 0, 0, 1]}
        turned = [0.125, 0.75, 0, -0.5, 0.75, 0]
        assert list(map(json.loads, contents(store))) == [
            whole,
            first | {"frame": [0.125, 0.25, 0.75, 0, 0, 0.5]},
            whole | {"warnings": ["child"], "unknown_warnings": ["Some other words."]},
            *[warned | {"warnings": list(SENTENCES), "frame": turned}] * 201,
        ]
        no_measurements = [] if database else "[]"
        upgraded = [(*row, no_measurements) for row in revisions]
        assert (sql(store, "SELECT * FROM revisions"), list(faults_of(store))) == (upgraded, faults)
        (study,) = all_studies(store)
        assert open_study(store, study.uid, 4).draft.warnings == list(map(FilmWarning, SENTENCES))
        with pytest.raises(StoreError, match="drafts_never_change"):
            sql(store, "UPDATE drafts SET model_version = 'x'")


@pytest.mark.parametrize("database_server", ["sqlite"], indirect=True)  # PostgreSQL checks JSON
def test_a_damaged_draft_does_not_stop_the_upgrade(earlier):
    add_drafts(earlier, '{"warnings": ["The fi')
    with closing(Store(earlier.home)) as store:
        assert contents(store)[1] == '{"warnings": ["The fi'
        assert any("a row of drafts is damaged" in fault for fault in faults_of(store))
