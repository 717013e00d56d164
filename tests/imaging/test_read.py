import logging
import os
import random
import struct
import warnings
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cxrcap import FilmError, UnreadableFilmError
from cxrcap.imaging.read import MAX_FILE_BYTES, decode_film, read_film, walk

from ..films import SAMPLES, chest, chest_png, dicom_bytes, image_bytes

GREY = Image.fromarray(np.rint(chest() * 255).astype(np.uint8))


def turned_with_exif():
    exif = Image.Exif()
    exif[0x0112] = 6
    return image_bytes(GREY.rotate(90, expand=True), "JPEG", quality=98, exif=exif)


FORMS = {
    "16-bit": lambda: image_bytes((chest() * 65535).astype(np.uint16)),
    "12 in 16": lambda: image_bytes((chest() * 4095).astype(np.uint16)),
    "16-bit TIFF": lambda: image_bytes((chest() * 65535).astype(np.uint16), "TIFF"),
    "alpha": lambda: image_bytes(GREY.convert("RGBA")),
    "palette": lambda: image_bytes(GREY.convert("P")),
    "CMYK": lambda: image_bytes(GREY.convert("CMYK"), "JPEG", quality=98),
    "EXIF": turned_with_exif,
    "BMP": lambda: image_bytes(GREY, "BMP"),
    "WebP": lambda: image_bytes(GREY, "WEBP", lossless=True),
    "DICOM": dicom_bytes,
    "DICOM, no preamble": lambda: dicom_bytes()[132:],
}


@pytest.mark.parametrize("form", FORMS)
def test_one_film_in_any_form_under_a_wrong_name(form, tmp_path):
    path = tmp_path / "thorax é.JPG"
    path.write_bytes(FORMS[form]())
    assert np.corrcoef(read_film(path).pixels.ravel(), chest().ravel())[0, 1] > 0.9995


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"a shopping list", "not a DICOM, PNG"),
        (chest_png()[:9000], "cut short"),
        (image_bytes(GREY, "JPEG")[:3000], "cut short"),
        (dicom_bytes()[:9000], "cut short"),
        (dicom_bytes(Rows=20_000, Columns=20_000), "80 million"),
    ],
    ids=["empty", "text", "png", "jpeg", "dicom", "huge"],
)
def test_unreadable_files_say_why(content, reason):
    with pytest.raises(UnreadableFilmError, match=reason):
        decode_film(content)


def test_limits_are_checked_before_reading(tmp_path):
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + chest_png()[24:29]
    bomb = chest_png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + chest_png()[33:]
    with pytest.raises(UnreadableFilmError, match="80 million"):
        decode_film(bomb)
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", MAX_FILE_BYTES + 1)
    with pytest.raises(UnreadableFilmError, match="larger than 256 MB"):
        read_film(tmp_path / "big")
    with pytest.raises(UnreadableFilmError, match="No such file"):
        read_film(tmp_path / "missing")


SMALL = (chest(24, 24) * 255).astype(np.uint8)
WHOLE = [
    image_bytes(SMALL),
    image_bytes(SMALL, "JPEG"),
    dicom_bytes(
        SMALL, WindowCenter=99, WindowWidth=99, StudyInstanceUID="1.2", SOPInstanceUID="1.3"
    ),
]


@given(
    st.sampled_from(WHOLE),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255))),
    st.integers(0, 900),
)
def test_a_damaged_file_gives_a_film_or_a_reason(whole, damage, cut):
    content = bytearray(whole)
    for position, value in damage:
        content[position % len(content)] = value
    with suppress(FilmError):
        pixels = decode_film(bytes(content[: len(content) - cut])).pixels
        assert 0 <= pixels.min() <= pixels.max() <= 1


@pytest.mark.parametrize("name", ["JPEG-LL.dcm", "693_J2KR.dcm"])
def test_damaged_compressed_pixels_never_crash_the_process(name):
    whole, chooser = (SAMPLES / name).read_bytes(), random.Random(0)
    assert decode_film(whole).pixels.std() > 0
    codestream = whole.rindex(b"\xe0\x7f\x10\x00") + 32
    for _ in range(10):
        content = bytearray(whole)
        for _ in range(3):
            content[codestream + chooser.randrange(60)] = chooser.randrange(256)
        with suppress(UnreadableFilmError):
            decode_film(bytes(content))


def test_identity_is_read_but_stays_out_of_logs(caplog):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        content = dicom_bytes(PatientName="Secret^Name", PatientID="Secret" * 20)
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        film = decode_film(content)
    assert film.identity.patient_name == "Secret^Name"
    assert "Secret" not in f"{film!r} {film.identity!r} {caplog.text}"


def test_walking_skips_what_operating_systems_leave(tmp_path):
    for name in ("b/2.png", "a.png", ".DS_Store", "b/Thumbs.db", "__MACOSX/._a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(walk([str(tmp_path), "x"])) == [f"{tmp_path}/a.png", f"{tmp_path}/b/2.png", "x"]
