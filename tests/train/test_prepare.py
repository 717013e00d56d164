"""Each layout, on small files made as its publisher describes them."""

import gzip
import json

import h5py
import numpy as np
import pytest

from cxrcap.language.concepts import Detail
from train.__main__ import main
from train.data.films import nih_films
from train.data.image_cache import ImageCache, read_picture
from train.data.prepare.sections import findings_and_impression
from train.data.studies import DataError, read_studies

from ..films import chest_png, dicom_bytes


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)


@pytest.fixture
def prepare(tmp_path, capsys):
    def run(layout, files, *options, source=""):
        lay_out(tmp_path / "in", files)
        places = [str(tmp_path / "in" / source), "--out", str(tmp_path / "out")]
        if main(["prepare", layout, *places, *options]):
            raise DataError(capsys.readouterr().err)
        return read_studies(table) if (table := tmp_path / "out" / "studies.csv").exists() else None

    return run


def test_open_i_from_nlm_and_from_kaggle_agree(prepare):
    xml = """<eCitation><MedlineCitation><Article><Abstract>
        <AbstractText Label="COMPARISON"/><AbstractText Label="FINDINGS">Big heart.</AbstractText>
        <AbstractText Label="IMPRESSION">Cardiomegaly.</AbstractText></Abstract></Article>
        </MedlineCitation><MeSH><major>Cardiomegaly/mild</major><automatic>Edema</automatic></MeSH>
        <parentImage id="CXR7_IM-1"/><parentImage id="CXR7_IM-2"/></eCitation>"""
    films = {"CXR7_IM-1.png": dicom_bytes(ViewPosition="LL"), "CXR7_IM-2.png": chest_png()}
    (nlm,) = prepare("openi", {"ecgen-radiology/7.xml": xml} | films)
    assert (nlm.frontal.name, nlm.lateral.name) == ("CXR7_IM-2.png", "CXR7_IM-1.png")
    assert nlm.concepts == {"abnormal", "cardiomegaly", Detail("cardiomegaly", "mild")}
    kaggle = {
        "indiana_reports.csv": "uid,MeSH,Problems,image,indication,comparison,findings,impression\n"
        "7,Cardiomegaly/mild,Cardiomegaly,PA and lateral,,,Big heart.,Cardiomegaly.\n",
        "indiana_projections.csv": "uid,filename,projection\n"
        "7,CXR7_IM-1.png,Lateral\n7,CXR7_IM-2.png,Frontal\n",
    }
    assert prepare("openi", kaggle) == [nlm]


MIMIC_REPORT = {
    "files/p10/p1001/s51.txt": """ WET READ: ___ Findings: pneumothorax.\n   FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)\n\n INDICATION:  ___ with edema\n\n FINDINGS:\n
 There is no\n pneumothorax.  Small left\n effusion. The aorta is tortuous.\n
 IMPRESSION:  Effusion.\n"""
}
MIMIC_LABELS = (
    "subject_id,study_id,Atelectasis,Cardiomegaly,Consolidation,Edema,Enlarged Cardiomediastinum,"
    "Fracture,Lung Lesion,Lung Opacity,No Finding,Pleural Effusion,Pleural Other,Pneumonia,"
    "Pneumothorax,Support Devices\n1001,51,{},,,,,,,,,1.0,,,0.0,\n"
)


@pytest.mark.parametrize(("labels", "more"), [("chexpert", set()), ("negbio", {"atelectasis"})])
def test_mimic_cxr_jpg(prepare, tmp_path, labels, more):
    files = {
        "mimic-cxr-2.0.0-split.csv.gz": "dicom_id,study_id,subject_id,split\n"
        "a-1,51,1001,validate\nb-2,51,1001,validate\n",
        "mimic-cxr-2.0.0-metadata.csv.gz": "dicom_id,ViewPosition\na-1,LATERAL\nb-2,PA\n",
        "mimic-cxr-2.0.0-chexpert.csv.gz": MIMIC_LABELS.format(""),
        "mimic-cxr-2.0.0-negbio.csv.gz": MIMIC_LABELS.format("-1.0"),
    } | {f"files/p10/p1001/s51/{name}.jpg": chest_png() for name in ("a-1", "b-2")}
    with pytest.raises(DataError, match=r"line 2: cannot read .*--reports"):
        prepare("mimic", files)
    lay_out(tmp_path / "reports", MIMIC_REPORT)
    (study,) = prepare("mimic", files, "--reports", str(tmp_path / "reports"), "--labels", labels)
    assert (study.split, study.frontal.name, study.lateral.name) == ("val", "b-2.jpg", "a-1.jpg")
    assert study.findings == "There is no pneumothorax. Small left effusion. The aorta is tortuous."
    effusion = {"effusion", Detail("effusion", "left"), Detail("effusion", "small")}
    assert study.concepts == {"abnormal", "aorta"} | effusion | more


def test_mimic_cxr_alone(prepare):
    files = {
        "cxr-record-list.csv.gz": "subject_id,study_id,dicom_id,path\n1001,51,a-1,x\n",
        "files/p10/p1001/s51/a-1.dcm": dicom_bytes(),
    }
    (study,) = prepare("mimic", files | MIMIC_REPORT)
    assert (study.frontal.name, study.impression) == ("a-1.dcm", "Effusion.")
    assert Detail("effusion", "left") in study.concepts


@pytest.mark.parametrize(
    ("report", "findings", "impression"),
    [
        (
            "FINDINGS: Clear.\n IMPRESSION: Well.\n \n RECOMMENDATION(S): CT for a nodule.\n"
            " \n NOTIFICATION: Told of a pneumothorax at 9:15.",
            "Clear.",
            "Well.",
        ),
        ("HISTORY: Edema.\n \n FINDINGS AND IMPRESSION: Big heart.", "", "Big heart."),
        ("FINDINGS/IMPRESSION: Big heart.", "", "Big heart."),
        ("CHEST, TWO VIEWS: Clear.\n IMPRESSON: Well.", "Clear.", "Well."),
        ("PORTABLE CHEST:\n \n CLINICAL INFORMATION: Edema.\n FINDINGS: Clear.", "Clear.", ""),
        ("FINDINGS:\n LUNGS: Clear.\n PICC: In place.", "LUNGS: Clear. PICC: In place.", ""),
        (
            "CHEST FILM\n \n COMPARISON: None.\n \n Big\n heart.\n \n Clear.",
            "Big heart. Clear.",
            "",
        ),
        ("INDICATION: Edema.", "", ""),
    ],
)
def test_mimic_s_headings(report, findings, impression):
    assert findings_and_impression(f"\n {report}\n", titled=True) == (findings, impression)


def test_a_plain_report_s_recommendation_is_not_its_impression():
    report = "Clear. Impression: Well. Recommendation: CT for a nodule."
    assert findings_and_impression(report) == ("Clear.", "Well.")


def test_mimic_s_labels_are_not_passed_over(prepare):
    files = MIMIC_REPORT | {
        "cxr-record-list.csv": "subject_id,study_id,dicom_id\n1001,51,a-1\n",
        "mimic-cxr-2.0.0-chexpert.csv": MIMIC_LABELS.format("2"),
    }
    with pytest.raises(DataError, match="line 2: atelectasis is '2'"):
        prepare("mimic", files)
    with pytest.raises(DataError, match=r"no file .*negbio"):
        prepare("mimic", files, "--labels", "negbio")


def test_chestxray14_s_ages_in_months_and_days(prepare, tmp_path):
    ages = {"058Y": False, "013M": True, "155M": True, "001D": True, "411Y": None}
    rows = "".join(f"{age}.png,No Finding,{age},{age},PA\n" for age in ages)
    files = {f"{age}.png": chest_png() for age in ages} | {
        "Data_Entry_2017.csv": "Image Index,Finding Labels,Patient ID,Patient Age,View Position\n"
        + rows
    }
    with pytest.raises(DataError, match="not a list of PNG films"):
        prepare("chestxray14", files | {"test_list.txt": ""})
    prepare("chestxray14", files | {"test_list.txt": "\n".join(f"{age}.png" for age in ages)})
    films = nih_films(tmp_path / "out", "test")
    assert {film.path.stem: film.labels.get("child") for film in films} == ages


def test_chestxray14(prepare, tmp_path):
    files = {
        "Data_Entry_2017_v2020.csv": "Image Index,Finding Labels,Follow-up #,Patient ID,"
        "Patient Age,Patient Gender,View Position,OriginalImage[Width,Height],\n"
        "1_0.png,Mass|Hernia,0,1,58,F,AP,2682,2749\n1_1.png,No Finding,1,1,58,F,PA,2682,2749\n",
        "BBox_List_2017.csv": "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "1_0.png,Infiltrate,512,256,128.0,64\n",
        "images_001/images/1_0.png": chest_png(),
        "images_002/images/1_1.png": chest_png(),
    }
    with pytest.raises(DataError, match=r"line 3: this patient is in \w+ here and in test"):
        prepare("chestxray14", files | {"test_list.txt": "1_0.png\n"})
    prepare("chestxray14", files | {"test_list.txt": "1_0.png\n1_1.png"})
    sick, well = nih_films(tmp_path / "out", "test")
    assert sick.boxes == [("opacity", 0.5, 0.25, 0.125, 0.0625)]
    assert (sick.labels["nodule_or_mass"], well.labels["abnormal"]) == (1, 0)
    assert sick.groups == {"sex": "F", "view": "AP", "age": "40 to 59"}


@pytest.mark.parametrize(
    ("captions", "concepts", "between"),
    [
        ("X_2023_caption_prediction_{}_labels", "X_2023_concept_detection_{}_labels", "\t"),
        ("{}_captions", "{}_concepts", ","),
    ],
)
def test_imageclef(prepare, captions, concepts, between):
    files = {}
    for part in ("train", "valid"):
        files[f"{captions.format(part)}.csv"] = (
            f"ID{between}Caption\n{part}1{between}A CT; axial.\n"
        )
        files[f"{concepts.format(part)}.csv"] = (
            f"ID{between}CUIs\n{part}1{between}C0040405;C0817096\n"
        )
        files[f"{part}/{part}1.jpg"] = chest_png()
    first, second = prepare("imageclef", files)
    assert (first.split, second.split, first.findings) == ("train", "val", "A CT; axial.")
    assert first.concepts == {"c0040405", "c0817096"}


def test_imageclef_s_findings_come_from_its_captions_and_the_names_of_its_ids(prepare):
    files = {
        "cui_mapping.csv": "CUI,Name\nC1,Pleural effusion disorder\nC2,Pneumothorax\n",
        "train_captions.csv": "ID,Caption\na,Left atelectasis without pneumothorax.\n",
        "train_concepts.csv": "ID,CUIs\na,C1;C2\n",
        "valid_captions.csv": "ID,Caption\nb,\n",
        "valid_concepts.csv": "ID,CUIs\nb,C3\n",
    }
    first, second = prepare("imageclef", files | {"a.jpg": chest_png(), "b.jpg": chest_png()})
    assert first.concepts == {
        "abnormal",
        "atelectasis",
        Detail("atelectasis", "left"),
        "effusion",
        "c1",
        "c2",
    }
    assert second.concepts is None


def test_coco(prepare, tmp_path):
    files = {}
    for number, part in enumerate(("train2017", "val2017")):
        notes = [{"id": 2 * number + n, "image_id": number, "caption": "A cat."} for n in (0, 1)]
        content = {"images": [{"id": number, "file_name": "1.jpg"}], "annotations": notes}
        files[f"annotations/captions_{part}.json"] = json.dumps(content)
        files[f"{part}/1.jpg"] = chest_png()
    assert [study.split for study in prepare("coco", files)] == ["train", "train", "val", "val"]
    with h5py.File(tmp_path / "out" / "pictures.h5") as cache:
        assert len(cache["keys"]) == 2


def test_a_plain_table_is_labelled_and_split_by_patient(prepare, tmp_path):
    rows = [f"{n}.png;p{n // 2};=Left effusion. Impression: No edema." for n in range(20)]
    table = "\ufeffImage;Patient;Report\r\n" + "\r\n".join(rows) + "\r\n;;\r\n"
    files = {f"{n}.png": chest_png() for n in range(20)} | {"t.csv": table}
    studies = prepare("table", files, source="t.csv")
    assert [s.split for s in studies[::2]] == [s.split for s in studies[1::2]]
    assert len({study.split for study in studies}) > 1
    assert studies[0].concepts == {"abnormal", "effusion", Detail("effusion", "left")}
    assert (studies[0].findings, studies[0].impression) == ("=Left effusion.", "No edema.")
    assert ",=" not in (tmp_path / "out" / "studies.csv").read_text()


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ("a.png,1,train,x\nb.png,1,test,x", "line 3: this patient is in test here and in train"),
        ("a.png,1,train,x\n./a.png,2,val,x", "line 3: this film is in val here and in train"),
        ("gone.png,1,train,x", "line 2: there is no file"),
        ("t.csv,1,train,x", "line 2: .* not a DICOM"),
        ("a.png,,train,x", "line 2: patient is empty"),
        ("", "no study"),
    ],
)
def test_a_bad_row_is_named_and_leaves_no_table(prepare, tmp_path, rows, problem):
    table = f"image,patient,split,report\n{rows}\n"
    with pytest.raises(DataError, match=problem):
        prepare(
            "table", {"t.csv": table, "a.png": chest_png(), "b.png": chest_png()}, source="t.csv"
        )
    assert not any((tmp_path / "out").iterdir())


def test_the_cache_keeps_what_was_read_before_a_bad_film_and_sees_a_changed_one(tmp_path):
    lay_out(tmp_path, {"a": chest_png(), "b": "not a film"})
    films, cache = [tmp_path / "a", tmp_path / "b"], tmp_path / "pictures.h5"
    with pytest.raises(DataError, match="b: This is not a DICOM"):
        ImageCache(films, [cache])
    for photometric in ("MONOCHROME2", "MONOCHROME1"):
        films[1].write_bytes(dicom_bytes(photometric=photometric))
        with ImageCache(films, [cache]) as pictures:
            for film in films:
                assert np.array_equal(pictures[film].pixels, read_picture(film).pixels)
                assert pictures[film][1:] == read_picture(film)[1:]
    with h5py.File(cache) as file:
        assert len(file["keys"]) == 3
