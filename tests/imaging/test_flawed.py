"""An ordinary file reads like a clean one, or is refused with its cause."""

from io import BytesIO

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid

from cxrcap import FilmError, RefusedFilmError
from cxrcap.imaging.anonymous import anonymous_dicom
from cxrcap.imaging.crop import Frame, picture_of
from cxrcap.imaging.parsing import numbers_of
from cxrcap.imaging.radiograph import WHITE, to_levels
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import SCORED

from ..films import chest, dicom_bytes, image_bytes, prepare
from ..peers import needs, run
from . import flawed
from .flawed import INVERSE, as_shown, deep, dicom, lut, rewritten, shuttered, window

FILM = cv2.normalize(chest(), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
CLEAN = decode_film(image_bytes(FILM))
CASES = flawed.TAGS | flawed.GREY_SCALES | flawed.SHUTTERS


def assert_alike(content):
    assert np.abs(as_shown(content) - CLEAN.pixels).mean() < 0.02
    assert np.abs(prepare(decode_film(content)).square - CLEAN.square()).mean() < 0.02


@pytest.mark.parametrize("case", CASES)
def test_a_flawed_file_looks_like_the_clean_one_on_screen_and_to_the_model(case):
    assert_alike(CASES[case](FILM))


@pytest.mark.parametrize("case", ["odd EXIF", "bright marker", "rectangle"])
def test_the_probabilities_follow(engine, case):
    clean, other = (
        [concept.probability for concept in engine.draft(film).concepts[: len(SCORED)]]
        for film in (CLEAN, decode_film(CASES[case](FILM)))
    )
    assert other == pytest.approx(clean, abs=0.1)


@pytest.mark.parametrize("case", ["bright marker", "16-bit window on 12 bits", "polygon"])
def test_the_demos_copy_reads_like_the_file(case):
    film = decode_film(CASES[case](FILM))
    copy = decode_film(anonymous_dicom(film, "Study 1", "1.2", "1.3"))
    np.testing.assert_allclose(prepare(copy).square, prepare(film).square, atol=1e-3)


@needs("dcmcjpeg")
@pytest.mark.parametrize("encoder", [["dcmcjpeg", "+e1"], ["dcmcjpls", "+el"]], ids=str)
@pytest.mark.parametrize(
    ("shift", "tags"),
    [(0, {"BitsStored": 11, "HighBit": 10}), (4, {"BitsStored": 12, "HighBit": 15}), (0, {})],
)
def test_misplaced_bits_in_compressed_pixels(encoder, shift, tags, tmp_path):
    (plain := tmp_path / "in").write_bytes(dicom(deep(FILM) << shift, 16, **window(0, 4095)))
    run(*encoder, plain, path := tmp_path / "out")
    assert_alike(rewritten(path.read_bytes(), without=["SamplesPerPixel"], **tags))


@pytest.mark.parametrize("edges", [(0, 4095), (-800, 4900), (1200, 3900), (0, 3500)])
def test_a_makers_window_is_kept(edges):
    shown = decode_film(dicom(deep(FILM), **window(*edges))).pixels
    assert np.abs(shown - to_levels(deep(FILM), *edges) / WHITE).max() < 0.001


def test_a_ct_keeps_its_narrow_window():
    shown = decode_film(dicom(deep(FILM), Modality="CT", **window(1800, 2300))).pixels
    assert np.mean((shown == 0) | (shown == 1)) > 0.5


@pytest.mark.parametrize("case", ["16-bit window on 12 bits", "marker and no window", "rectangle"])
def test_a_repair_keeps_the_scale_that_stored_windows_refer_to(case):
    content = CASES[case](FILM)
    film, stored = decode_film(content), dcmread(BytesIO(content)).pixel_array
    earlier = to_levels(stored, float(stored.min()), float(stored.max()))
    assert np.all((film.levels == earlier) | (film.levels == 0))


def test_a_negative_first_value_in_implicit_vr_keeps_the_tables_curve():
    curve = np.rint(np.linspace(0, 1, 4096) ** 2 * 4095)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -1024, "VOILUTSequence": lut(curve, -1024)}
    content = rewritten(dicom(deep(FILM), **tags), uid.ImplicitVRLittleEndian)
    assert np.abs(decode_film(content).pixels - (FILM / 255) ** 2).max() < 0.002


def test_a_white_marker_on_black_is_not_taken_for_a_negative_value():
    stored = flawed.marked(np.pad(deep(FILM), 60), 65535)
    assert decode_film(dicom(stored, 16, **window(0, 4095))).pixels[stored == 65535].min() == 1


def test_a_shutter_is_black_and_the_maps_refer_to_the_whole_image():
    film = decode_film(shuttered(FILM, (10, 50, 80, 0)))
    assert film.levels.shape == (400, 400)
    assert not film.levels[:10].any() and not film.levels[:, :80].any()
    assert picture_of(film).frame == pytest.approx(Frame.between(0.2, 0.025, 1, 0.875))


@pytest.mark.parametrize(("ratio", "top"), [([1, 1], 70), ([2, 1], 120)])
def test_a_circular_shutter_is_round_as_shown(ratio, top):
    circle = {"CenterOfCircularShutter": [171, 151], "RadiusOfCircularShutter": 100}
    film = decode_film(dicom(deep(FILM), ShutterShape="CIRCULAR", PixelAspectRatio=ratio, **circle))
    assert film.shutter == [50, top, 251, 341 - top]
    assert film.levels[top + 5, 55] == 0 < film.levels[170, 150]


@pytest.mark.parametrize(
    ("tags", "pixel_aspect", "spacing"),
    [
        ({"PixelAspectRatio": [2, 1]}, 2, None),
        ({"PixelAspectRatio": [0, 0]}, 1, None),
        ({"PixelAspectRatio": [2, 1], "PixelSpacing": [0, 0]}, 2, None),
        ({"PixelAspectRatio": [1, 1], "ImagerPixelSpacing": [0.2, 0.1]}, 2, (0.2, 0.1)),
        ({"NominalScannedPixelSpacing": [0.2, 0.1]}, 2, (0.2, 0.1)),
    ],
)
def test_pixels_that_are_not_square(tags, pixel_aspect, spacing):
    film = decode_film(dicom(deep(cv2.resize(FILM, (320, 170))), **tags))
    for one in (film, decode_film(anonymous_dicom(film, "Study 1", "1.2", "1.3"))):
        assert (one.pixel_aspect, one.spacing_mm) == (pixel_aspect, spacing)
        assert one.aspect == pixel_aspect * 170 / 320
    assert np.abs(prepare(film).square - CLEAN.square()).mean() < 0.01


def test_a_decimal_comma_in_the_spacing():
    content = dicom_bytes(PixelSpacing=["0.143", "0.143"]).replace(b"0.143", b"0,143")
    assert decode_film(content).spacing_mm == (0.143, 0.143)


NUMBERS = (
    *("WindowCenter", "WindowWidth", "RescaleSlope", "RescaleIntercept", "PixelSpacing"),
    *("PixelAspectRatio", "ShutterLeftVerticalEdge", "RadiusOfCircularShutter"),
    *("CenterOfCircularShutter", "VerticesOfThePolygonalShutter"),
)
SMALL = cv2.resize(FILM, (80, 80))


@settings(max_examples=150)
@given(st.sampled_from(NUMBERS), st.text("0123456789.,-e\\ nNaif", max_size=10))
def test_no_text_in_a_numeric_tag_loses_the_film(keyword, text):
    shapes = ["RECTANGULAR", "CIRCULAR", "POLYGONAL"]
    content = shuttered(SMALL, (4, 4, 4, 4), shapes=shapes, **{keyword: "1876543219"})
    content = content.replace(b"1876543219", text.ljust(10).encode())
    assert np.isfinite(numbers_of(dcmread(BytesIO(content)), keyword)).all()
    film = decode_film(content)
    assert np.isfinite(film.window).all() and film.pixels.std() > 0.01


@pytest.mark.parametrize(
    "tags",
    [{}, {"PresentationIntentType": None}, {"SOPClassUID": uid.ComputedRadiographyImageStorage}],
)
def test_a_raw_detector_image_is_refused(tags):
    film = decode_film(flawed.for_processing(FILM, **tags))
    for use in (prepare, lambda film: anonymous_dicom(film, "Study 1", "1.2", "1.3")):
        with pytest.raises(RefusedFilmError, match="FOR PROCESSING"):
            use(film)


@pytest.mark.parametrize("tint", [(0.86, 0.97, 1.06), (1, 1, 1)])
def test_a_photograph_with_glare_is_refused(engine, tint):
    with pytest.raises(RefusedFilmError, match="glare"):
        engine.read(decode_film(flawed.on_a_light_box(FILM, glare=110, tint=tint)))


def test_a_white_margin_a_tint_or_a_negative_is_no_photograph():
    tinted = np.uint8(FILM[..., None] * (0.8, 0.9, 1))
    margin = dcmread(BytesIO(shuttered(FILM, shade=240))).pixel_array // 16
    cream = np.uint8(np.pad(FILM, 50, constant_values=250)[..., None] * (1, 1, 0.9))
    for pixels in (tinted, 255 - tinted, np.uint8(margin), cream):
        assert not decode_film(image_bytes(pixels)).is_photograph


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("gap", [0, 12])
def test_two_films_in_one_image_are_refused(engine, axis, gap):
    between = np.full_like(FILM, 255).take(range(gap), axis)
    both = np.concatenate([FILM, between, np.uint8(FILM**1.2 / 255**0.2)], axis)
    with pytest.raises(RefusedFilmError, match="two films"):
        engine.read(decode_film(image_bytes(both)))


@pytest.mark.parametrize(
    "pixels",
    [cv2.resize(FILM, (640, 300)), cv2.resize(FILM, (300, 640)), np.pad(FILM, ((0,), (200,)))],
    ids=["wide", "tall", "between bars"],
)
def test_one_film_in_a_long_image_is_read(engine, pixels):
    assert engine.read(decode_film(image_bytes(pixels))).warnings == []


def test_a_blank_film_is_not_stretched_into_a_picture():
    grain = np.random.default_rng(0).integers(2, size=FILM.shape)
    for content in (image_bytes(np.uint8(100 + grain)), dicom(np.uint16(900 + grain), **INVERSE)):
        with pytest.raises(FilmError, match="blank"):
            prepare(decode_film(content))
