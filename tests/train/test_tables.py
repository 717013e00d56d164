"""A table is read as its author meant it, or refused by line and cause."""

import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from train.__main__ import main
from train.data.films import nih_films, single_label_films
from train.data.studies import DataError, read_studies, read_table
from train.scoring.nih import evaluate_nih

from ..films import chest_png

STUDIES = "study,split,frontal,findings,impression,mesh\n"
NIH = "image,split,pixels,age,sex,view,labels\n"


def six_studies(**findings):
    return STUDIES + "".join(f"{n},train,,{findings.get(n, 'Clear.')},,normal\n" for n in "abcdef")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (six_studies(a='"Clear.'), "line 2: a quote is not closed"),
        (six_studies(b='"Clear.', e='"Big, round."'), "line 3: a quote is not closed"),
        (six_studies(b='"Clear.', e='Nodule of 1"'), "line 3: a quote is not closed"),
        (six_studies(a='"Two\nlines."', c="Big, round."), "line 5: 7 cells under 6 columns"),
        (six_studies() + "g,train,,Big, round.,,\n", "line 8: 7 cells"),
        (six_studies() + "g,train,,The copy stopp", "line 8: 4 cells"),
        (six_studies() + "a,train,,,,normal\n", "line 8: study a is also at .* line 2"),
        (STUDIES + ",train,,,,normal\n", "line 2: study is empty"),
        (STUDIES.replace("mesh", "mesh,Mesh"), "two columns are named mesh"),
        (STUDIES + "a,train,,,,C0032227;C0817096\n", "line 2: mesh is .* by name"),
        (STUDIES + "a,train,,,,1\n", "line 2: mesh is"),
        (STUDIES + "a,train,,,,None\n", "line 2: mesh is"),
        (STUDIES + "a,train,,,,Cardiomegaly|Nodule\n", "line 2: mesh is"),
    ],
)
def test_a_row_is_never_dropped_shifted_or_made_normal(tmp_path, text, problem):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=problem):
        read_studies(tmp_path / "t.csv")


@pytest.mark.parametrize("mark", ["NO INDEXING", "NaN", "NA", "#N/A", "NULL"])
def test_a_mark_for_a_missing_value_is_not_a_normal_study(tmp_path, mark):
    (tmp_path / "t.csv").write_text(f"{STUDIES}a,train,,,,{mark}\n")
    assert read_studies(tmp_path / "t.csv")[0].concepts is None


def test_a_compressed_table_that_was_cut_short_is_refused(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(six_studies().encode())[:-12])
    with pytest.raises(DataError, match="cut short"):
        read_studies(tmp_path / "t.csv.gz")


PROSE = st.lists(st.sampled_from(["No", "effusion,", "edema;", '1"', '"a"', "\n", "é"])).map(
    " ".join
)


@given(st.lists(PROSE, max_size=4), st.sampled_from(",;\t"), st.sampled_from([0, csv.QUOTE_ALL]))
def test_any_report_that_was_written_properly_reads_back(tmp_path_factory, texts, mark, quoting):
    stream, path = io.StringIO(), tmp_path_factory.getbasetemp() / "reports.csv"
    rows = [["image", "report"], *([f"{n}.png", text] for n, text in enumerate(texts))]
    csv.writer(stream, delimiter=mark, quoting=quoting).writerows(rows)
    path.write_bytes(stream.getvalue().encode())
    assert [row["report"] for _, row in read_table(path, ["report"])] == [t.strip() for t in texts]


@given(st.lists(st.integers(0, 400), min_size=1, max_size=3))
@settings(max_examples=500)
def test_stray_quotes_never_lose_a_row(tmp_path_factory, strays):
    rows, path = six_studies().removeprefix(STUDIES), tmp_path_factory.getbasetemp() / "stray.csv"
    for place in strays:
        place %= len(rows)
        rows = rows[:place] + '"' + rows[place:]
    path.write_text(STUDIES + rows)
    try:
        assert len(list(read_table(path, ["mesh"]))) == 6
    except DataError as error:
        assert " line " in str(error)


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("a.png,train,512,,,,Mass;Nodule", "line 2: 'Mass;Nodule' is not"),
        ("a.png,train,512,,,,Pleural Effusion", "line 2: .* They are atelectasis"),
        ("a.png,train,512,,,,", "line 2: '' is not"),
        ('a.png,train,"1,024",,,,Mass', "line 2: pixels is '1,024'"),
        ("a.png,train,512,-1,,,Mass", "line 2: age is '-1'"),
        ("a.png,train,512,,,,Mass\na.png,train,512,,,,Edema", "line 3: image a.png is also at"),
    ],
)
def test_a_bad_nih_row_is_named(tmp_path, row, problem):
    (tmp_path / "images.csv").write_text(f"{NIH}{row}\n")
    with pytest.raises(DataError, match=problem):
        nih_films(tmp_path)


def test_an_nih_row_reads_alike_however_it_is_typed(tmp_path):
    rows = "a,train,512,2,F,AP,Mass|Pleural_Thickening\n"
    rows += "b,Train,512.0,024M,female,ap,mass | Pleural Thickening\nc,train,512,,U,LL,No Finding\n"
    (tmp_path / "images.csv").write_text(NIH + rows)
    clean, typed, unknown = nih_films(tmp_path)
    assert (typed.labels, typed.groups, typed.source) == (clean.labels, clean.groups, clean.source)
    assert not {"female", "portable", "age"} & unknown.labels.keys()


def test_boxes_in_pixels_are_refused(tmp_path):
    (tmp_path / "images.csv").write_text(f"{NIH}a.png,train,512,,,,Mass\n")
    (tmp_path / "boxes.csv").write_text("image,finding,x,y,w,h\na.png,Mass,10,20,30,40\n")
    with pytest.raises(DataError, match=r"line 2: .* fractions"):
        nih_films(tmp_path)


def test_only_a_film_labelled_normal_is_normal(tmp_path):
    table = tmp_path / "images.csv"
    table.write_text("image,source,label\na,s,Effusion\nb,s,Normal\nc,s,hernia\n")
    assert [film.labels["abnormal"] for film in single_label_films(tmp_path)] == [1, 0]
    table.write_text("image,source,label\na,s,efusion\n")
    with pytest.raises(DataError, match="line 2: 'efusion' is not"):
        single_label_films(tmp_path)


def test_evaluate_nih_scores_the_table_that_it_was_given(tmp_path, engine, capsys):
    (tmp_path / "a.png").write_bytes(chest_png())
    (tmp_path / "broken.png").write_text("not a film")
    (tmp_path / "images.csv").write_text(f"{NIH}a.png,val,512,,,,Mass\n")
    assert main(["evaluate-nih", "--data", str(tmp_path / "nonexistent.csv")]) == 1
    assert "Cannot read" in capsys.readouterr().err
    for film, problem in (("gone.png", "there is no file"), ("broken.png", "could be drafted")):
        (tmp_path / "other.csv").write_text(f"{NIH}{film},val,512,,,,Mass\n")
        with pytest.raises(DataError, match=problem):
            evaluate_nih(tmp_path / "other.csv", engine, "val", None)
