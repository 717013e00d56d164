"""What reading decides must outlast the store, which rebuilds a film from its row."""

from io import BytesIO

import numpy as np
import pytest

from cxrcap import FilmError
from cxrcap.imaging.read import decode_film
from cxrcap.service.importing import import_stream
from cxrcap.store.schema import Film
from cxrcap.store.studies import open_study

from ..films import chest_png, prepare, zipped
from ..imaging.flawed import deep, dicom, for_processing, rewritten, shuttered
from ..imaging.test_flawed import CASES, FILM
from ..store.helpers import SOURCE, add, draft_all


@pytest.mark.parametrize("is_raw_first", [True, False])
@pytest.mark.parametrize("drafts_between", [True, False])
def test_a_raw_image_never_displaces_its_twin(store, engine, is_raw_first, drafts_between):
    study = {"StudyInstanceUID": "1.2"}
    twins = {
        "raw": for_processing(FILM, **study),
        "shown": dicom(deep(FILM), PresentationIntentType="FOR PRESENTATION", **study),
    }
    for name in sorted(twins, reverse=not is_raw_first):
        uid = add(store, twins[name], name).study
        if drafts_between:
            draft_all(store, engine)
    draft_all(store, engine)
    opened = open_study(store, uid)
    shown, raw = opened.films
    assert (opened.status, shown.file_name, shown.state) == ("drafted", "shown", "drafted")
    assert raw.state == "refused" and "FOR PROCESSING" in raw.reason


@pytest.mark.parametrize("case", ["thin rectangle", "bright marker", "8-bit window on 12 bits"])
@pytest.mark.parametrize("is_old_row", [False, True])
def test_the_queue_shows_the_model_what_the_file_does(store, engine, monkeypatch, case, is_old_row):
    add(store, content := CASES[case](FILM))
    if is_old_row:
        with store.writing() as session:
            film = session.get(Film, 1)
            film.display = {key: film.display[key] for key in ("rows", "columns", "window", "view")}
    draft, seen = engine.draft, []
    monkeypatch.setattr(engine, "draft", lambda film: seen.append(film) or draft(film))
    draft_all(store, engine)
    queued, direct = prepare(*seen), prepare(decode_film(content))
    assert np.array_equal(queued.square, direct.square) and queued.frame == direct.frame


def test_a_shuttered_film_sent_again_with_another_header_is_a_duplicate(store):
    add(store, content := shuttered(FILM))
    assert add(store, rewritten(content, StationName="PACS")).outcome == "duplicate"


OFFICE = ["[Content_Types].xml", "_rels/.rels", "docProps/app.xml"]
PACKAGES = {
    "Word": [*OFFICE, "word/document.xml", "word/media/image1.png"],
    "Excel": [*OFFICE, "xl/workbook.xml"],
    "PowerPoint": [*OFFICE, "ppt/presentation.xml"],
    "OpenDocument": ["mimetype", "content.xml", "META-INF/manifest.xml"],
    "e-book": ["mimetype", "META-INF/container.xml", "OEBPS/1.xhtml"],
    "program": ["META-INF/MANIFEST.MF", "viewer/Main.class"],
}


@pytest.mark.parametrize("kind", PACKAGES)
def test_a_document_is_one_refusal(store, kind):
    content = zipped(**dict.fromkeys(PACKAGES[kind], chest_png()))
    for arrival in (add(store, content), add(store, zipped(inner=content))):
        assert arrival.outcome == "turned away" and kind in arrival.reason
    with pytest.raises(FilmError, match=kind):
        decode_film(content)


@pytest.mark.parametrize("extra", ["META-INF/MANIFEST.MF", "[Content_Types].xml", "mimetype"])
def test_an_archivers_own_file_does_not_hide_the_films(store, extra):
    content = zipped(**{"film.png": chest_png(), extra: "x"})
    assert next(import_stream(store, "z", BytesIO(content), SOURCE)).outcome == "stored"
