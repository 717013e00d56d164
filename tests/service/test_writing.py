import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.drafting.impression import _NOTHING_ACUTE
from cxrcap.language.abnormal import Weight, weight_of
from cxrcap.language.summary import as_sentence
from cxrcap.service import writing

from ..store.helpers import context_of, edit_of

CLEAR = "The lungs are clear. The heart is enlarged."


@pytest.mark.parametrize("database_server", ["sqlite"], indirect=True)
def test_the_impression_denies_nothing_that_is_still_open(store, engine, uid):
    def concluded(findings):
        edit = edit_of(store, uid, findings=findings, impression="No acute disease.")
        return writing.write_impression(context_of(store), engine, uid, edit)["impression"]

    assert concluded(CLEAR).endswith(". No definite acute finding.")
    assert concluded("There is a left rib fracture. It is not displaced.").endswith("displaced.")
    firm = concluded(f"{CLEAR} No pneumothorax.")
    assert "acute" in firm.replace("active", "acute") and "definite" not in firm


@settings(max_examples=30)
@given(st.from_regex(_NOTHING_ACUTE, fullmatch=True))
def test_every_conclusion_that_gpt_may_write_is_known_as_one(sentence):
    assert weight_of(as_sentence(sentence)) == Weight.NORMAL
