import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrcap.imaging.crop import WHOLE_IMAGE, Frame, Picture, cut_out, picture_of
from cxrcap.imaging.radiograph import Radiograph

SPOT = (0.45, 0.55)


def with_a_spot(rows, columns):
    y, x = (np.mgrid[:rows, :columns] + 0.5) / np.array([rows, columns])[:, None, None]
    return np.exp(-((x - SPOT[0]) ** 2 + (y - SPOT[1]) ** 2) / 0.0004).astype(np.float32)


def centre_of(square):
    y, x = (np.indices(square.shape) + 0.5) * square / square.sum()
    return x.sum() / square.shape[1], y.sum() / square.shape[0]


@settings(max_examples=30, deadline=None)
@given(st.integers(100, 700), st.integers(100, 700), st.floats(-0.3, 0.3), st.floats(0.6, 1.3))
def test_a_place_in_a_cut_out_leads_back_to_its_place_in_the_image(rows, columns, slant, size):
    frame = Frame(0.05, 0.1, size, slant, -slant / 2, size)
    square = cut_out(with_a_spot(rows, columns), frame, 128)
    assert frame.place(centre_of(square)) == pytest.approx(SPOT, abs=0.002)


@pytest.mark.parametrize("turns", range(5))
def test_a_turned_picture_knows_where_it_lies(turns):
    picture = Picture(with_a_spot(120, 200), 0.6)
    for _ in range(turns):
        picture = picture.turned_clockwise()
    assert picture.frame.place(centre_of(picture.pixels)) == pytest.approx(SPOT, abs=0.001)
    assert picture.aspect == pytest.approx(picture.pixels.shape[0] / picture.pixels.shape[1])


def test_grain_is_averaged_and_not_sampled():
    grain = np.random.default_rng(0).random((1024, 1024), np.float32)
    assert cut_out(grain, Frame(0.2, 0.1, 0.7, 0.1, -0.1, 0.7), 128).std() < grain.std() / 4


def test_what_lies_beyond_the_image_is_black():
    square = cut_out(np.ones((50, 50), np.float32), Frame.between(-1, 0, 1, 1), 20)
    assert (square[:, :8].max(), square[:, 12:].min()) == (0, pytest.approx(1))


def test_a_large_film_is_reduced_and_a_small_one_is_not():
    large, small = (
        picture_of(Radiograph(np.ones((n, 3001), np.uint16)[:, :n])) for n in (3001, 900)
    )
    assert large.pixels.shape == (1500, 1500)
    assert large.frame == pytest.approx(Frame.between(0, 0, 3000 / 3001, 3000 / 3001))
    assert (small.pixels.shape, small.frame) == ((900, 900), WHOLE_IMAGE)
