import pytest

from cxrcap.service import writing

from ..store.helpers import context_of, edit_of

CLEAR = "The lungs are clear. The heart is enlarged."


@pytest.mark.parametrize("database_server", ["sqlite"], indirect=True)
def test_the_impression_denies_nothing_that_is_still_open(store, engine, uid):
    def concluded(findings):
        edit = edit_of(store, uid, findings=findings, impression="No acute disease.")
        return writing.write_impression(context_of(store), engine, uid, edit)["impression"]

    assert concluded(CLEAR).endswith(". No definite acute finding.")
    firm = concluded(f"{CLEAR} No pneumothorax.")
    assert "acute" in firm.replace("active", "acute") and "definite" not in firm
