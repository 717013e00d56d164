from dataclasses import replace
from io import BytesIO

import pytest
from pydicom import dcmread
from pydicom.uid import BasicTextSRStorage, EnhancedSRStorage
from pypdf import PdfReader

from cxrcap.service.export import render
from cxrcap.store import reports

from ..films import anatomy, patient_film
from ..peers import needs
from ..store.helpers import Replay, add, draft_all, edit_of, sign
from .test_dicom import check_with_other_programs
from .test_fhir import valid_report

WORDS = "The cardiothoracic ratio is 0.45, magnified by the AP projection."


@pytest.fixture
def uid(store, chest_draft):
    uid = add(store, patient_film(1)).study
    draft_all(store, Replay(chest_draft, anatomy=anatomy(magnified=True)))
    return uid


@needs("dciodvfy", "dsrdump")
def test_every_export_has_the_signed_ratio(store, uid, tmp_path):
    sign(store, uid)
    assert WORDS in render(store, uid, "text")[0].content.decode()
    assert WORDS in PdfReader(BytesIO(render(store, uid, "pdf")[0].content)).pages[0].extract_text()
    report = valid_report(store, uid)
    assert report["result"] == [{"reference": "#ctr"}]
    observation = report["contained"][-1]
    assert (observation["valueQuantity"]["value"], observation["note"]) == (0.45, [{"text": WORDS}])

    coded, plain = (render(store, uid, "sr", is_text_only=x)[0] for x in (False, True))
    assert '"Cardiothoracic ratio")="0.45"' in check_with_other_programs(coded, tmp_path)
    assert WORDS in check_with_other_programs(plain, tmp_path)
    coded, plain = (dcmread(BytesIO(one.content)) for one in (coded, plain))
    assert (coded.SOPClassUID, plain.SOPClassUID) == (EnhancedSRStorage, BasicTextSRStorage)
    assert coded.SOPInstanceUID != plain.SOPInstanceUID


def test_the_models_ratio_is_not_exported_unless_it_was_signed(store, uid):
    edit = replace(edit_of(store, uid), measurements=[])
    confirmed = [check.message for check in reports.review(store, uid, edit).checks]
    reports.sign(store, uid, edit, "reader", confirmed)
    for form in ("text", "fhir", "sr"):
        assert b"ardiothoracic" not in render(store, uid, form)[0].content
