"""A copy in progress has its full size, and zeros where the rest will be."""

from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from cxrcap import FilmError
from cxrcap.imaging.read import decode_film

from ..films import SAMPLES, chest, image_bytes, prepare, with_codestream
from .flawed import INVERSE, deep, dicom, rewritten, signed

FILM = np.rint(chest() * 255).astype(np.uint8)
CAUSE = "cut short|incomplete|header is damaged"
FORMS = {
    "DICOM": lambda: dicom(deep(FILM)),
    "MONOCHROME1": lambda: dicom(4095 - deep(FILM), **INVERSE),
    "signed": lambda: dicom(signed(FILM), WindowCenter=0),
    "8-bit DICOM": lambda: dicom(FILM, 8),
    "colour DICOM": lambda: dicom(np.dstack([FILM] * 3), 8, photometric="RGB"),
    "padded with zeros": lambda: dicom(np.pad(deep(FILM), ((0,), (30,))), PixelPaddingValue=0),
    "deflated": lambda: rewritten(dicom(deep(FILM)), uid.DeflatedExplicitVRLittleEndian),
    "RLE": lambda: rewritten(dicom(deep(FILM)), uid.RLELossless),
    "JPEG 2000": (SAMPLES / "RG1_J2KI.dcm").read_bytes,
    **{kind: lambda kind=kind: image_bytes(FILM, kind) for kind in ("PNG", "JPEG", "TIFF", "BMP")},
    "WebP": lambda: image_bytes(FILM, "WEBP", quality=95),
    "lossless WebP": lambda: image_bytes(FILM, "WEBP", lossless=True),
    "progressive JPEG": lambda: image_bytes(FILM, "JPEG", progressive=True),
    "16-bit PNG": lambda: image_bytes(deep(FILM)),
    "16-bit TIFF": lambda: image_bytes(deep(FILM), "TIFF"),
    "LZW TIFF": lambda: image_bytes(FILM, "TIFF", compression="tiff_lzw"),
    "colour BMP": lambda: image_bytes(np.dstack([FILM] * 3), "BMP"),
}


@cache
def whole(form):
    return FORMS[form]()


def zeroed(content, start, end=None):
    return content[:start] + bytes(len(content[start:end])) + (content[end:] if end else b"")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0.05, 0.3, 0.5, 0.75, 0.97])
def test_a_copy_in_progress_is_refused(form, share):
    kept = int(len(whole(form)) * share)
    for content in (zeroed(whole(form), kept), whole(form)[:kept]):
        with pytest.raises(FilmError, match=CAUSE):
            prepare(decode_film(content))


@settings(max_examples=60)
@given(
    st.sampled_from(["DICOM", "MONOCHROME1", "signed"]), st.integers(2, 335), st.integers(1, 300)
)
def test_a_copy_that_stops_within_any_row_is_refused(form, rows_missing, columns_kept):
    start = len(whole(form)) - 2 * (FILM.shape[1] * rows_missing - columns_kept)
    with pytest.raises(FilmError, match="incomplete"):
        prepare(decode_film(zeroed(whole(form), start)))


@pytest.mark.parametrize("form", ["DICOM", "MONOCHROME1"])
@pytest.mark.parametrize("rows_missing", [340, 338, 255, 170, 136, 90])
def test_a_copy_that_stops_at_the_end_of_a_row_is_refused(form, rows_missing):
    with pytest.raises(FilmError, match="incomplete"):
        prepare(decode_film(zeroed(whole(form), -2 * FILM.shape[1] * rows_missing)))


def test_padding_that_the_file_declares_may_be_deeper():
    wide = np.pad(deep(cv2.resize(FILM, (400, 300))), ((0, 100), (0, 0)))
    assert decode_film(dicom(wide, PixelPaddingValue=0)).flaw == ""


def test_a_hole_in_the_middle_is_refused():
    with pytest.raises(FilmError, match="incomplete"):
        decode_film(zeroed(whole("DICOM"), 20 * 4096, 22 * 4096))


@pytest.mark.parametrize(
    ("kind", "syntax"), [("JPEG", uid.JPEGBaseline8Bit), ("JPEG2000", uid.JPEG2000Lossless)]
)
def test_a_whole_file_around_a_codestream_that_ends_in_zeros(kind, syntax):
    codestream = image_bytes(FILM, kind, no_jp2=True)
    assert decode_film(with_codestream(dicom(FILM, 8), codestream + bytes(512), syntax)).flaw == ""
    with pytest.raises(FilmError, match="cut short"):
        decode_film(with_codestream(dicom(FILM, 8), zeroed(codestream, 3000), syntax))


@pytest.mark.parametrize("form", ["DICOM", "PNG", "JPEG", "TIFF", "BMP", "WebP"])
def test_zeros_after_a_whole_file_do_no_harm(form):
    film = decode_film(whole(form) + bytes(2048))
    assert film.flaw == "" and np.array_equal(film.levels, decode_film(whole(form)).levels)


def tilted(degrees):
    return np.asarray(Image.fromarray(np.pad(FILM, 40)).rotate(degrees, Image.BILINEAR))


def captioned():
    return cv2.putText(np.pad(FILM, ((0, 90), (0, 0))), "Oblique AP", (9, 390), 0, 1.6, 255, 5)


BORDERED = {
    "padded below": lambda: np.pad(FILM, ((0, 300), (0, 0))),
    "padded all round": lambda: np.pad(FILM, 200),
    "wide, padded to a square": lambda: np.pad(cv2.resize(FILM, (430, 350)), ((0, 80), (0, 0))),
    "round field": lambda: FILM * cv2.circle(np.zeros_like(FILM), (160, 160), 150, 1, -1),
    "captioned": captioned,
    **{f"tilted {by}": lambda by=by: tilted(by) for by in (-12, -1, -0.3, 0.3, 1, 5)},
}


@pytest.mark.parametrize("border", BORDERED)
def test_a_collimated_or_padded_film_is_admitted(border):
    pixels = BORDERED[border]()
    white_surround = np.where(pixels, 4095 - deep(pixels), 0).astype(np.uint16)
    for content in (
        dicom(deep(pixels)),
        dicom(white_surround, **INVERSE),
        *(image_bytes(pixels, kind) for kind in ("TIFF", "BMP", "PNG", "JPEG", "WEBP")),
    ):
        prepare(decode_film(content))
