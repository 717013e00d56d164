from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread, uid
from pypdf import PdfReader

from cxrcap import CxrcapError
from cxrcap.service.export import render
from cxrcap.store.studies import open_study

from ..films import SHARED, chest_png, needs_shared, patient_film
from ..peers import needs, run
from ..store.helpers import add, draft_all, sign

KINDS = ("sr", "dicom-pdf", "overlay")
BY_HAND = {"findings": "Read by hand.", "impression": "Normal chest."}


def first(store, study, kind, revision=None):
    return dcmread(BytesIO(render(store, study, kind, revision, "St Élise")[0].content))


def check_with_other_programs(file, tmp_path):
    """Returns the SR as dsrdump reads it."""
    (path := tmp_path / file.name).write_bytes(file.content)
    verdict = run("dciodvfy", path, check=False)
    assert any(
        iod in verdict for iod in ("BasicTextSR", "EnhancedSR", "EncapsulatedPDF", "SCImage")
    ), verdict
    assert "Error" not in verdict, verdict
    if not file.name.endswith(".sr.dcm"):
        return ""
    dump = run("dsrdump", "+Pl", "+U8", "+Pt", path)
    complaints = [line for line in dump.splitlines() if line.startswith(("W:", "E:", "F:"))]
    assert [line for line in complaints if "VR checker does not support" not in line] == []
    return dump


@needs("dciodvfy", "dsrdump")
def test_every_object_is_valid_and_the_sr_reads_in_dsrdump(store, signed, tmp_path):
    for kind in reversed(KINDS):
        for revision in (1, 2):
            for file in render(store, signed, kind, revision, "St Élise"):
                dump = check_with_other_programs(file, tmp_path)
    impression = open_study(store, signed).sections["impression"]
    for words in (
        impression,
        "山田",
        "5 µm",
        "rib fracture",
        "Ward doctor",
        "Second Reader",
        "2000",
    ):
        assert words in dump


@needs("dciodvfy", "dsrdump")
@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize(
    "film",
    [
        chest_png,
        lambda: patient_film(
            1, PatientBirthDate="1950.01.02", StudyDate="00000000", StudyTime="9:5", PatientSex="U"
        ),
        lambda: patient_film(1, SeriesInstanceUID="", PatientName="Müller^Zoë"),
    ],
    ids=["png", "sloppy tags", "no series"],
)
def test_an_irregular_film_still_gives_valid_objects(store, film, tmp_path):
    sign(store, study := add(store, film()).study, **BY_HAND)
    for kind in ("dicom-pdf", "sr"):
        dump = check_with_other_programs(render(store, study, kind)[0], tmp_path)
    assert "Read by hand." in dump


@needs_shared
@needs("dciodvfy", "dsrdump")
@pytest.mark.parametrize(
    "name", ["CXR_NO_PREAMBLE", "derived/multiwindow_utf8_name.dcm", "ot_russian_name.dcm"]
)
def test_real_films_keep_their_patient_and_study(store, name, tmp_path):
    film = dcmread(path := SHARED / "dicom" / name, force=True)
    sign(store, study := add(store, path.read_bytes()).study, **BY_HAND)
    check_with_other_programs(render(store, study, "sr")[0], tmp_path)
    report = first(store, study, "sr")
    for keyword in ("PatientName", "PatientID", "StudyInstanceUID"):
        assert str(report.get(keyword)) == str(film.get(keyword, ""))


def test_objects_are_filed_under_the_film_and_come_out_the_same_each_time(store, signed):
    film = dcmread(store.archive.path(open_study(store, signed).films[0].digest))
    for kind in KINDS:
        assert render(store, signed, kind) == render(store, signed, kind)
        made = first(store, signed, kind)
        for keyword in (
            "PatientName",
            "PatientID",
            "StudyInstanceUID",
            "AccessionNumber",
            "StudyID",
        ):
            assert made.get(keyword) == film.get(keyword)
        assert made.SeriesInstanceUID != film.SeriesInstanceUID
        assert film.SOPInstanceUID in str(made)
    report = first(store, signed, "sr")
    assert (report.SOPClassUID, report.VerificationFlag) == (uid.EnhancedSRStorage, "VERIFIED")
    assert report.VerifyingObserverSequence[0].VerifyingOrganization == "St Élise"


@pytest.mark.parametrize("kind", ["sr", "dicom-pdf"])
def test_an_addendum_refers_to_what_it_amends(store, signed, kind):
    original, addendum = (first(store, signed, kind, revision) for revision in (1, 2))
    (series,) = addendum.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == original.SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == original.SOPInstanceUID
    assert addendum.SOPInstanceUID != original.SOPInstanceUID
    assert "PredecessorDocumentsSequence" not in original

    def text(made):
        if kind == "sr":
            return " ".join(x.value for x in made.iterall() if x.keyword == "TextValue")
        return PdfReader(BytesIO(made.EncapsulatedDocument)).pages[0].extract_text()

    assert ["rib fracture" in text(made) for made in (original, addendum)] == [False, True]


def test_overlays_show_only_what_the_reader_kept_and_are_never_read_as_films(store, signed, engine):
    files, study = render(store, signed, "overlay"), open_study(store, signed)
    assert len(files) == len(study.agreed_findings) > 0
    pictures = [dcmread(BytesIO(file.content)) for file in files]
    assert len({picture.SOPInstanceUID for picture in pictures}) == len(files)
    assert np.ptp(pictures[0].pixel_array, axis=2).max() > 60  # some of it is coloured
    assert "heat map that cxrcap made" in add(store, files[0].content).reason

    overruled = add(store, patient_film(2)).study
    draft_all(store, engine)
    sign(store, overruled, **BY_HAND)
    with pytest.raises(CxrcapError, match="no overlay"):
        render(store, overruled, "overlay")


@pytest.mark.parametrize("form", [*KINDS, "fhir"])
def test_an_unsigned_report_does_not_leave_as_dicom_or_fhir(store, form):
    with pytest.raises(CxrcapError, match="Sign it first"):
        render(store, add(store, patient_film(1)).study, form)
