import re
from io import BytesIO

from pypdf import PdfReader

from cxrcap.service.export import render
from cxrcap.store import reports

from ..films import patient_film
from ..peers import needs, run
from ..store.helpers import add, edit_of

# A name in each script that DICOM has a character set for.
NAMES = [
    "Nguyễn",
    "Иванов",
    "Διονυσιος",
    "שרון",
    "قباني",
    "สมชาย",
    "山田",
    "やまだ",
    "小东",
    "홍길동",
]


def pdf_of(store, name="Test^Patient", **sections):
    study = add(store, patient_film(1, PatientName=name)).study
    reports.save(store, study, edit_of(store, study, **sections), "reader")
    return render(store, study, "pdf")[0].content


@needs("pdftotext")
def test_names_in_every_script_are_kept_with_their_fonts(store, tmp_path):
    (path := tmp_path / "report.pdf").write_bytes(
        pdf_of(store, "^".join(NAMES[:5]) + "=" + "^".join(NAMES[5:]))
    )
    text = run("pdftotext", path, "-")
    assert [name for name in NAMES if name not in text] == []
    fonts = run("pdffonts", path).splitlines()[2:]
    assert all(re.search(r"yes +yes +yes", font) for font in fonts), fonts  # embedded


def test_text_stays_as_typed_over_many_pages(store):
    typed = "{nb} **bold** <b>x</b> [a](http://b) \u0b95"
    pages = PdfReader(BytesIO(pdf_of(store, findings="A line.\n" * 99, impression=typed))).pages
    texts = [page.extract_text() for page in pages]
    assert typed.replace("\u0b95", "[U+0B95]") in texts[-1]
    assert "".join(texts).count("A line.") == 99
    assert len(texts) > 1
    assert all("Test, Patient" in text and "NOT SIGNED" in text for text in texts)
