"""The rule at work in a store: studies, priors, links, corrections, late films and search."""

import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from pydicom import dcmread

from cxrcap.errors import ConflictError, CxrcapError
from cxrcap.imaging.read import decode_film
from cxrcap.service.export import render
from cxrcap.settings import Node, Settings
from cxrcap.store import audit, inbox, outbox, reports
from cxrcap.store.after_signing import mark_as_seen
from cxrcap.store.backup import back_up, restore
from cxrcap.store.database import DATABASE_NAME, Store
from cxrcap.store.details import undo_correction
from cxrcap.store.erasure import erase
from cxrcap.store.grouping import study_digest
from cxrcap.store.patients import link
from cxrcap.store.priors import choose_prior, other_studies
from cxrcap.store.signed import signed_reports
from cxrcap.store.studies import open_study
from cxrcap.store.worklist import page_of

from ..films import dicom_bytes, patient_film
from .helpers import Replay, add, draft_all, edit_of, sign, sql

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value for VR")

# For a test that asks nothing of the database that another does not.
on_sqlite = pytest.mark.parametrize("database_server", ["sqlite"], indirect=True)

PIXELS = np.arange(1, 257, dtype=np.uint16).reshape(16, 16)
ANN = {"PatientName": "Roe^Ann", "PatientID": "1042", "PatientBirthDate": "19500102"}
NOBODY = {"PatientName": "Anonymous", "PatientID": "ANON", "PatientBirthDate": ""}
WOMAN = NOBODY | {"PatientSex": "F", "PatientAge": "034Y"}
ONE_STUDY = {"StudyInstanceUID": "1.2"}
ONE_FILM = ONE_STUDY | {"SOPInstanceUID": "1.2.3", "AccessionNumber": "A1"}


def film(date="20260301", **tags):
    return dicom_bytes(PIXELS, **ANN | {"StudyDate": date} | tags)


def new(store, date="20260301", **tags):
    return add(store, film(date, **tags)).study


def priors(store, uid):
    study = open_study(store, uid)
    found = tuple(one and one.uid for one in (study.prior, study.possible_prior))
    assert study.defaults["comparison"] == ("" if any(found) else "None.")
    return found


def verdicts(store, uid):
    return {other.uid: other.verdict for other in other_studies(store, uid)}


def listed(store, show="unsigned", search=""):
    return [study.uid for study in page_of(store, show, search).studies]


def warnings(store, uid):
    return str(reports.review(store, uid, edit_of(store, uid)).checks)


def sign_clear(store, uid, **options):
    sign(store, uid, findings="The lungs are clear.", impression="Normal.", **options)


def logged(store, uid):
    events = [(one.action, one.detail) for one in audit.events(store, uid)]
    assert not any(word in str(events) for word in ("Roe", "1950", "A1", "A2"))
    return [action for action, _ in events]


@on_sqlite
def test_which_films_under_one_uid_are_one_study(store):
    for number, (first, second, is_one) in enumerate(
        [
            ({"PatientName": "Roe^Ann^^"}, {"PatientName": "ROE^ANN"}, True),
            ({}, {"PatientName": "Roe^Ann^B", "PatientBirthDate": ""}, True),
            ({}, {"PatientID": ""}, True),
            (WOMAN, WOMAN, True),
            (WOMAN, NOBODY, True),
            (WOMAN, WOMAN | {"PatientSex": "M"}, False),
            (WOMAN, WOMAN | {"PatientAge": "071Y"}, False),
            (WOMAN | {"date": ""}, WOMAN | {"date": "", "PatientAge": "071Y"}, False),
            (NOBODY, {}, False),
            ({"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"}, False),
            ({}, {"PatientBirthDate": "19800102"}, False),
            ({}, {"date": "20250301"}, False),
        ]
    ):
        one, other = (new(store, **x, StudyInstanceUID=f"1.{number}") for x in (first, second))
        assert (one == other) == is_one, (first, second)


@on_sqlite
def test_a_further_film_fills_in_what_the_first_left_blank(store):
    uid = new(store, **ONE_STUDY, PatientBirthDate="")
    assert new(store, **ONE_STUDY) == uid != new(store, **ONE_STUDY, PatientBirthDate="19800102")
    assert listed(store, search="1950-01-02") == [uid]


def test_the_demo_keeps_patients_under_one_uid_apart():
    headers = [{}, {"PatientName": "ROE^ANN^^"}, WOMAN, WOMAN | {"PatientAge": "071Y"}]
    first, *others = (study_digest(decode_film(film(**ONE_STUDY | x))) for x in headers)
    assert first == others[0] and len(set(others)) == 3


@on_sqlite
def test_a_prior_outlasts_a_spelling_but_placeholders_never_match(store):
    earlier = new(store, "20250101", PatientName="Müller^Eva", PatientBirthDate="")
    assert priors(store, new(store, PatientName="MULLER^EVA^M")) == (earlier, None)
    new(store, "20250101", **WOMAN)
    for tags in (WOMAN, NOBODY | {"PatientSex": "M", "PatientAge": "071Y"}):
        assert priors(store, new(store, **tags)) == (None, None)


@on_sqlite
def test_an_age_or_an_issuer_separates_under_one_id(store):
    new(store, "20240101", PatientBirthDate="", IssuerOfPatientID="NORTH")
    new(store, "20250101", PatientBirthDate="", PatientAge="034Y")
    assert priors(store, new(store, IssuerOfPatientID="SOUTH")) == (None, None)


@on_sqlite
def test_priors_go_by_date_and_time_and_an_unknown_order_is_a_doubt(store):
    march, december = new(store, "20240301"), new(store, "2024.12.01")
    evening, morning = new(store, StudyTime="1830"), new(store, StudyTime="09:30:00")
    assert [priors(store, x)[0] for x in (march, december, morning, evening)] == [
        *(None, march, december, morning)
    ]
    assert open_study(store, evening).prior.taken == "2026-03-01 09:30"
    untimed = new(store)
    assert priors(store, untimed) == (december, evening)
    choose_prior(store, untimed, morning, "Ann")
    assert (priors(store, untimed), priors(store, morning)) == ((morning, None), (december, None))
    undated = new(store, "20241301")
    assert priors(store, march) == (None, undated)


@on_sqlite
def test_only_a_frontal_chest_is_a_prior(store, engine):
    new(store, "20250101", ViewPosition="LL", BodyPartExamined="LEG")
    new(store, ViewPosition="LL", BodyPartExamined="KNEE", StudyTime="0931")
    new(store, "20250102", Modality="CT")
    lateral = new(store, ViewPosition="LL", StudyTime="0929")
    uid = new(store, StudyTime="0930")
    assert priors(store, uid) == (None, None)  # before the gate has seen them, and after
    draft_all(store, engine)
    assert priors(store, uid) == (None, None)
    assert open_study(store, uid).lateral_study.uid == lateral


@on_sqlite
def test_a_reader_settles_a_doubt_either_way(store):
    older, outside = (new(store, day, PatientID="77") for day in ("20230101", "20250101"))
    own, uid = new(store, "20240101"), new(store)
    assert priors(store, uid) == (own, outside)
    assert "may be this patient's prior" in warnings(store, uid)
    with pytest.raises(CxrcapError, match="Link it first"):
        choose_prior(store, uid, older, "Ann")

    for _ in range(2):  # a request that is sent again changes nothing
        link(store, uid, outside, True, "Ann")
    following = new(store, "20270101")
    assert set(verdicts(store, following).values()) == {"same"}
    assert (priors(store, uid), priors(store, own)) == ((outside, None), (older, None))
    choose_prior(store, uid, older, "Ann")
    assert priors(store, uid) == (older, None)

    link(store, uid, outside, False, "Ann")
    assert priors(store, uid) == (own, None)
    assert [verdicts(store, following)[x] for x in (older, outside)] == ["different"] * 2
    assert "may be" not in warnings(store, uid)
    link(store, outside, uid, None, "Ann")
    assert priors(store, uid) == (own, outside)
    assert logged(store, uid) == ["import", "link", "prior", "unlink", "link"]
    assert logged(store, outside) == ["import", "link", "unlink", "link"]


def test_studies_with_no_details_can_be_linked_backed_up_and_erased(store, tmp_path):
    first, second, third = (new(store, f"202{x}0101", **NOBODY) for x in range(3))
    link(store, first, second, True, "Ann")
    link(store, third, second, True, "Ann")
    choose_prior(store, third, first, "Ann")
    assert back_up(store, tmp_path / "backup", "admin") == []
    with closing(Store(tmp_path / "backup")) as copy:
        assert priors(copy, third) == (first, None)
    erase(store, [first], "admin")
    assert priors(store, third) == (second, None)
    with pytest.raises(CxrcapError, match="another study"):
        link(store, third, third, True, "Ann")


@on_sqlite
def test_a_study_that_agrees_with_two_patients_joins_neither(store):
    mother, daughter = new(store, "20240101"), new(store, "20250101", PatientBirthDate="19800102")
    uid = new(store, PatientBirthDate="")
    assert priors(store, uid) == (None, daughter)
    assert verdicts(store, mother) == {uid: "doubt", daughter: "different"}
    link(store, uid, daughter, False, "Ann")
    assert priors(store, uid) == (mother, None)
    assert verdicts(store, mother)[uid] == "same"


@on_sqlite
def test_a_misfiled_study_that_was_unlinked_is_not_the_next_ones_prior(store):
    misfiled, uid = new(store, "20250101"), new(store)
    link(store, uid, misfiled, False, "Ann")
    assert priors(store, uid) == (None, None)
    following = new(store, "20270101")
    assert priors(store, following) == (None, uid)
    link(store, following, uid, True, "Ann")
    assert verdicts(store, new(store, "20280101"))[misfiled] == "different"


def test_a_film_after_signing_returns_the_study_until_it_is_seen(store, chest_draft):
    uid, routine = new(store, **ONE_STUDY), new(store, PatientID="2")
    sign_clear(store, uid)
    assert listed(store) == [routine]
    new(store, **ONE_STUDY)
    assert (listed(store), listed(store, "signed")) == ([uid, routine], [uid])
    study = open_study(store, uid)
    assert (study.status, study.returned) == ("signed", "film")
    assert [one.is_late for one in study.films] == [False, True]
    with pytest.raises(ConflictError):
        mark_as_seen(store, uid, 1, 0, "Ann")
    mark_as_seen(store, uid, 2, 0, "Ann")
    draft_all(store, Replay(chest_draft))
    assert listed(store) == [routine]

    new(store, **ONE_STUDY)
    reports.add_addendum(store, uid, 1, "Written before it came.", "Ann")
    draft_all(store, Replay(chest_draft))
    ranks = dict(sql(store, "SELECT uid, rank FROM studies"))
    assert ranks[uid] == ranks[routine] >= 0  # its draft ranks it
    reports.add_addendum(store, uid, 2, "The new film is no different.", "Ann")
    assert listed(store) == [routine]
    assert logged(store, uid).count("settle") == 2


@on_sqlite
def test_a_film_that_comes_just_before_the_signature_is_asked_about(store):
    uid = new(store, **ONE_STUDY)
    edit = edit_of(store, uid, findings="The lungs are clear.", impression="Normal.")
    confirmed = [check.message for check in reports.review(store, uid, edit).checks]
    new(store, **ONE_STUDY)
    with pytest.raises(CxrcapError, match="just arrived"):
        reports.sign(store, uid, edit, "Ann", confirmed)


def report_of(store, uid):
    return dcmread(BytesIO(render(store, uid, "sr")[0].content))


CORRECTED = ONE_FILM | {"AccessionNumber": "A2", "PatientBirthDate": "19610304"}


@on_sqlite
def test_a_resend_corrects_the_details(store):
    uid = new(store, **ONE_FILM)
    arrival = add(store, film(**CORRECTED))
    assert (arrival.study, arrival.outcome) == (uid, "duplicate")
    assert "birth date and accession" in arrival.reason and arrival.reason in warnings(store, uid)
    # None of these is news: the former header, the same again, and one that says less.
    stripped = ONE_FILM | NOBODY | {"PatientID": "1042", "AccessionNumber": ""}
    for tags in (ONE_FILM, CORRECTED, stripped):
        arrival = add(store, film(**tags, StationName="PACS"))
        assert (arrival.study, arrival.reason) == (uid, None)
    assert new(store, **ONE_STUDY) == uid  # a further film, with the former birth date
    sign_clear(store, uid)
    report = report_of(store, uid)
    assert (report.AccessionNumber, report.PatientBirthDate) == ("A2", "19610304")
    assert listed(store, "all", "a2") == listed(store, "all", "A1") == [uid]
    assert logged(store, uid).count("correct") == 1


def test_a_correction_after_signing_sends_the_report_again_and_can_be_undone(store):
    uid = new(store, **ONE_FILM)
    pacs = Settings(store.home, "reader", pacs=Node("PACS", "127.0.0.1", 1), auto_send="all")
    sign_clear(store, uid, settings=pacs)
    under_way, first = outbox.take_due(store), render(store, uid, "sr")[0].content
    assert new(store, **ONE_FILM | {"PatientID": "2042", "IssuerOfPatientID": "NORTH"}) == uid
    outbox.record(store, under_way, "PACS", "sent")
    (again,) = outbox.take_due(store)
    outbox.record(store, [again], "PACS", "sent")
    assert (outbox.unsent(store), listed(store)) == ([], [uid])
    report = report_of(store, uid)
    assert (report.PatientID, report.IssuerOfPatientID) == ("2042", "NORTH")
    assert report.SOPInstanceUID != dcmread(BytesIO(first)).SOPInstanceUID

    undo_correction(store, uid, 1, "Ann")
    with pytest.raises(ConflictError):
        undo_correction(store, uid, 1, "Ann")
    assert (report_of(store, uid).PatientID, len(outbox.unsent(store))) == ("1042", 1)
    new(store, **ONE_FILM | {"PatientID": "3042"})
    erase(store, [uid], "admin")
    inbox.keep_other_object(store, first, "PACS")
    assert store.archive.others() == []


@on_sqlite
def test_anonymous_films_that_share_uids_and_pixels_correct_nothing(store):
    man = NOBODY | {"PatientSex": "M", "PatientAge": "071Y"}
    assert len({new(store, **ONE_FILM | tags) for tags in (WOMAN, man, {})}) == 3


def test_search(store):
    names = ["Sørensen^Åse", "Wałęsa^Lech", "O\u2019Brien^Pat", "Müller^Eva", "MULLER^HANS"]
    names += ["Smith^John", "Smith^Sue", "van der Berg^Jo", "Yamada^Tarou=山田^太郎", "Sutton^Al"]
    uids = [
        new(store, PatientName=name, PatientID=f"P-{number}", PatientBirthDate=f"196{number}0304")
        for number, name in enumerate(names)
    ]
    for search, expected in {
        "Sorensen": [0],
        "soerensen aase": [0],
        "Walesa": [1],
        "OBrien": [2],
        "o'brien": [2],
        "O Brien": [2],
        "mueller": [3, 4],
        "MÜLLER": [3, 4],
        "muell": [3],
        "Smith, John A.": [5],
        "smith s": [5, 6],
        "Smith, J": [5],
        "sue": [6],
        "vanderberg": [7],
        "山田太郎": [8],
        "p-9": [9],
        "19610304": [1],
        "1961-03-04": [1],
        "04.03.1961": [1],
        "3/4/1961": [1],
        "walesa 4 March 1961": [1],
        "Mar 4, 1961": [1],
        "smith 1961-03-04": [],
        "_": [],
    }.items():
        assert sorted(map(uids.index, listed(store, search=search))) == expected, search


def test_an_exact_id_comes_first_even_if_it_is_signed(store):
    inside, longer = new(store, PatientID="88310425"), new(store, PatientID="10425")
    accession = new(store, PatientID="5", AccessionNumber="1042")
    sign_clear(store, exact := new(store, PatientID="001042"))
    assert listed(store, "all", "1042") == [exact, accession, inside, longer]
    assert listed(store, "all", "00001042") == [exact, accession]
    is_partial = [page_of(store, "all", x).is_partial for x in ("1042", "8831", "ro", "")]
    assert is_partial == [False, True, False, False]


def test_training_groups_by_the_rule_and_keeps_each_split(store):
    uids = [new(store, **x) for x in ({"PatientID": "77"}, {}, {}, WOMAN, WOMAN)]
    uids.append(new(store, PatientName="Someone^Else"))
    link(store, uids[0], uids[2], True, "Ann")
    for uid in (*uids[1:], uids[0]):
        sign_clear(store, uid)
    found = {one.study: (uids.index(one.person), one.patient) for one in signed_reports(store)}
    assert [found[uid] for uid in uids] == [
        *[(1, "1042")] * 3,
        (3, "ANON"),
        (4, "ANON"),
        (5, "1042"),
    ]


@pytest.mark.parametrize("version", ["0001", "0003"])
def test_an_older_stores_studies_are_found_joined_and_priors(version, tmp_path, database):
    with closing(sqlite3.connect(tmp_path / DATABASE_NAME)) as connection:
        connection.executescript((Path(__file__).parent / f"fixtures/{version}.sql").read_text())
    if database:
        restore(tmp_path, tmp_path / "moved", database, "admin")
    with closing(Store(tmp_path / "moved" if database else tmp_path, database)) as store:
        (uid,) = listed(store, "all", "Test, Patient001 A. 02.01.1950 film.dcm")
        later = patient_film(
            1, stored=PIXELS, PatientName="TEST^PATIENT001^^", StudyDate="20270101"
        )
        assert priors(store, add(store, later).study) == (uid, None)
        study_uid = open_study(store, uid).identity.study_uid
        assert add(store, patient_film(1, stored=PIXELS, StudyInstanceUID=study_uid)).study == uid


def test_an_upgrade_in_place_fills_the_keys_and_returns_a_late_film(tmp_path, database):
    with closing(Store(tmp_path, database, upgrade_to="0003")) as old:
        identity = '{"patient_name": "S\\u00f8rensen^Ann", "patient_id": "7", "birth_date": "", '
        identity += (
            '"sex": "", "study_date": "", "study_time": "", "accession": "", "study_uid": ""}'
        )
        for statement in (
            "studies (id, created_at, uid, grouping_key, name, patient_id, identity, search_text, "
            f"status, rank, summary) VALUES (1, '1', 'u', 'k', '', '7', '{identity}', '', "
            "'signed', -1, '')",
            "revisions (created_at, study_id, number, kind, author, sections, confirmed, "
            "communication) VALUES ('2', 1, 1, 'signature', '', '{}', '[]', '{}')",
            "films (created_at, study_id, digest, file_name, display, state, reason) "
            "VALUES ('3', 1, 'd', 'late.dcm', '{}', 'spare', '')",
        ):
            sql(old, f"INSERT INTO {statement}")
    with closing(Store(tmp_path, database)) as store:
        assert listed(store, "unsigned", "sorensen late") == ["u"]
