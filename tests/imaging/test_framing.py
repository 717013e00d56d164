import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.imaging.crop import WHOLE_IMAGE, Frame
from cxrcap.imaging.framing import inside_borders

from ..films import chest


@settings(max_examples=25)
@given(st.lists(st.integers(30, 200), min_size=4, max_size=4), st.floats(0, 1))
def test_a_wide_border_is_found(widths, shade):
    top, bottom, left, right = widths
    padded = np.pad(chest(), ((top, bottom), (left, right)), constant_values=shade)
    rows, columns = padded.shape
    expected = Frame.between(left / columns, top / rows, 1 - right / columns, 1 - bottom / rows)
    assert inside_borders(padded) == pytest.approx(expected, abs=0.03)


def test_a_bare_or_blank_film_stays_whole():
    assert (
        inside_borders(chest()) == inside_borders(np.zeros((200, 200), np.float32)) == WHOLE_IMAGE
    )
