"""A site's table is read as its author meant it, and what it leaves out stays unknown."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from train.data.cases import LABELS, read_cases
from train.data.rows import DataError


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    (folder / "films").mkdir()
    for name in (*"abcdef", "films/g"):
        (folder / name).touch()

    def cases_of(content, **options):
        (folder / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cases(folder / "t.csv", **options)

    return cases_of


SPELLINGS = {
    True: ["1", "1.0", "1,0", "TRUE", "Yes", " y", "WAHR"],
    False: ["0", "0.00", "FALSE", "no ", "N", "absent"],
    None: ["", " ", "NA", "#N/A", "?"],
}


@settings(max_examples=40)
@given(st.data(), st.sampled_from(",;\t"), st.sampled_from(["", "\ufeff", "Audit, May\r\n\r\n"]))
def test_labels_read_back_however_a_spreadsheet_saves_them(read, data, mark, start):
    names = data.draw(st.lists(st.sampled_from(LABELS), min_size=1, max_size=3, unique=True))
    rows = [[True] * len(names)] + [
        [data.draw(st.sampled_from(list(SPELLINGS))) for _ in names] for _ in range(3)
    ]
    writer = csv.writer(stream := io.StringIO(), delimiter=mark)
    writer.writerow(["File name", *(f"{name.replace('_', ' ').title()} (0/1)" for name in names)])
    for image, row in zip("abcd", rows, strict=True):
        writer.writerow([image, *(data.draw(st.sampled_from(SPELLINGS[x])) for x in row)])
    meant = [{n: x for n, x in zip(names, row, strict=True) if x is not None} for row in rows]
    assert [case.labels for case in read(start + stream.getvalue()).cases] == [*filter(None, meant)]


@settings(max_examples=60)
@given(st.text(',;"\n\r\0 a01-é', max_size=16))
def test_any_text_gives_cases_or_a_plain_error(read, text):
    try:
        assert read(f"image,abnormal,age\n{text}").cases
    except DataError as error:
        assert "t.csv" in str(error)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("image,abnormal\na,-1\n", "line 2: abnormal is '-1'. Give 1 or 0"),
        ("Title\n\nimage,effusion\na,1\nb,maybe\n", "line 5: effusion is 'maybe'"),
        ("image,device\na,Siemens\n", "X-ray unit under machine"),
        ("image,abnormal\na,1\n./a,0\n", "line 3: this image is also at line 2"),
        ("image,abnormal,age\na,1,old\n", "line 2: age is 'old'"),
        ("image,abnormal\na,\n", "no film with a label"),
        ("image,abnormal\n", "no film with a label"),
        ("image,diagnosis\na,1\n", "no header row with the column image and any of abnormal"),
        ("image,abnormal\nSmith,1\n", "there is no file for line 2. Give"),
        ("image,report\na,Kein Erguss.\nb,Unauffällig.\n", "Only English"),
        ("image,abnormal,note\na,1,é\n".encode("cp1252"), "Excel calls that CSV UTF-8"),
    ],
)
def test_a_fault_is_named(read, content, problem):
    with pytest.raises(DataError, match=problem):
        read(content)


def test_other_columns_give_groups_and_the_rest_are_named(read):
    found = read(
        "Image,Path,Abnormal,Gender,Age,View,Scanner,Cardiomegally\n"
        "films\\g,x,1,female,90+,ap erect,R 1,1\n"
    )
    (case,) = found.cases
    assert case.path.is_file()
    assert case.groups == {"sex": "F", "age": "60 and over", "view": "AP", "machine": "R 1"}
    assert found.notes == ["These columns were not used: path, cardiomegally."]


def test_reports_label_only_what_some_report_speaks_of(read):
    found = read(
        "image,report,cardiomegaly\n"
        "a,HISTORY: Pacemaker. FINDINGS: Small left effusion. No pneumothorax.,\n"
        "b,Normal study.,0\n"
        "c,See the CT report.,\n"
    )
    ill, well = (case.labels for case in found.cases)
    assert (ill["abnormal"], ill["effusion"], ill["pneumothorax"]) == (True, True, False)
    assert not any(well.values())
    assert "device" not in ill | well
    assert ("cardiomegaly" in ill, "cardiomegaly" in well) == (False, True)
    assert "call the film normal: line 4." in found.notes[0]


def test_a_finding_that_no_study_is_coded_for_is_unknown(read):
    rows = "1,val,a,,,Cardiomegaly\n2,val,b,,,normal\n3,train,c,,,Pleural Effusion\n"
    _, normal = read(f"study,split,frontal,findings,impression,mesh\n{rows}").cases
    assert normal.labels == {"abnormal": False, "effusion": False, "cardiomegaly": False}
