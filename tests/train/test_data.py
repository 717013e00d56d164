import pytest

from cxrcap.language.concepts import Detail
from cxrcap.language.labeller import Mention
from train.data.mesh import concepts_of
from train.data.studies import DataError, read_studies, read_table
from train.metrics.overlap import word_overlap
from train.text.reports import prepare_report

from ..films import SHARED, needs_shared


def test_mesh_codes_become_findings_and_details():
    assert concepts_of("Pleural Effusion/right/small;Hernia, Hiatal") == {
        *("abnormal", "effusion", "hernia_hiatal"),
        *(
            Detail("effusion", "pleural_effusion"),
            Detail("effusion", "right"),
            Detail("effusion", "small"),
        ),
    }
    assert concepts_of("normal") == set()


def test_a_report_gives_its_labels_and_the_sentences_that_a_draft_could_write():
    findings = "No PTX. The XXXX are fine. Stable small lt effusion, 2 cm deep. Call the ward."
    report = prepare_report(findings, "Effusion as before.")
    assert report.stated == [Mention("effusion", "present", "small", "left")]
    assert report.routine == ["no pneumothorax"]


HEADER = "study,split,frontal,findings,impression,mesh\n"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("study,split\n", "line 1: no column frontal"),
        (HEADER + "a,holdout,,,,\n", "line 2: split is 'holdout'"),
        (HEADER + "\na,val,gone.png,,,\n", "line 3: there is no file"),
    ],
)
def test_a_bad_table_is_named_by_line_and_cause(tmp_path, text, problem):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=problem):
        read_studies(tmp_path / "t.csv")


@pytest.mark.parametrize("separator", ",;\t")
def test_a_table_from_a_spreadsheet_reads_like_a_clean_one(tmp_path, separator):
    (tmp_path / "clean.csv").write_text(HEADER + "a,val,,Clear.,,normal\n")
    saved = "\ufeff" + HEADER.title() + "a, Val ,,Clear.,,normal\n,,,,,\n"
    (tmp_path / "saved.csv").write_text(
        saved.replace(",", separator), newline="\r\n", encoding="utf-8"
    )
    assert read_studies(tmp_path / "saved.csv") == read_studies(tmp_path / "clean.csv")


@needs_shared
def test_the_scorer_reproduces_published_figures():
    references = {s.name: s.findings for s in read_studies(SHARED / "openi" / "studies.csv")}
    rows = [row for _, row in read_table(SHARED / "openi" / "peer_reports.csv", [])]
    scores = word_overlap(
        [references[r["study"]] for r in rows], [r["cvt2distilgpt2"] for r in rows]
    )
    published = pytest.approx([0.176, 0.375, 0.69], abs=0.005)
    assert [scores[name] for name in ("BLEU-4", "ROUGE-L", "CIDEr")] == published


def test_a_no_break_space_in_a_code_reads_as_a_space(tmp_path):
    table = "study,split,frontal,findings,impression,mesh\n1,val,,,,Pleural\xa0Effusion\n"
    (tmp_path / "studies.csv").write_text(table, encoding="utf-8")
    assert "effusion" in read_studies(tmp_path / "studies.csv")[0].concepts
