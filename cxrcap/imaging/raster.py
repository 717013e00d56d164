"""PNG, JPEG and the other ordinary image formats."""

import struct
import warnings
import zlib
from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageSequence
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

from .contrast import AnatomyRange, Window, sample_of
from .limits import check_pixel_count, too_many_pixels
from .photograph import is_on_a_light_box
from .radiograph import WHITE, Levels, Radiograph, in_levels, to_levels
from .zeros import ends_in_zeros, flaw_of_zeros, unfinished_copy

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")

_USUAL_WHITES = [2**bits - 1 for bits in (8, 10, 12, 14, 16)]
_PAGES_COUNTED = 1000
_FAINT = 77  # levels of 255 from darkest to brightest; the faintest training film has 91
_SCAN, _END = b"\xff\xda", b"\xff\xd9"  # JPEG markers

# A flawed EXIF tag does the pixels no harm.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")


def read_raster(content: bytes) -> Radiograph:
    try:
        stored = Image.open(BytesIO(content), formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    check_pixel_count(stored.height, stored.width)
    frames = _count_frames(stored)
    _check_is_whole(stored, content)
    levels, window = _levels(stored, content)
    flaw = _flaw_of_zeros(stored, content, levels)
    return Radiograph(
        levels, window, frames=frames, flaw=flaw, is_photograph=is_on_a_light_box(stored)
    )


def _flaw_of_zeros(stored: ImageFile, content: bytes, levels: Levels) -> str:
    """In an uncompressed file, zeros at the end are pixels. A BMP's end is the picture's top."""
    if stored.format not in ("TIFF", "BMP") or not ends_in_zeros(content):
        return ""
    rows = slice(None, None, -1 if stored.format == "BMP" else 1)
    # What zero decodes to depends on the palette and the polarity, but the last pixel is one.
    return flaw_of_zeros(levels[rows] != levels[rows][-1, -1], levels[rows])


def _count_frames(stored: ImageFile) -> int:
    """A TIFF's thumbnails, and the previews in a camera's JPEG, are not further films."""
    if not isinstance(stored, TiffImageFile):
        return 1 if stored.format == "MPO" else getattr(stored, "n_frames", 1)
    sizes = [page.size for page in islice(ImageSequence.Iterator(stored), _PAGES_COUNTED)]
    stored.seek(0)
    return sum(2 * width > sizes[0][0] for width, _ in sizes)


def _check_is_whole(stored: ImageFile, content: bytes) -> None:
    """Pillow decodes zeros in place of compressed data to a picture, without an error."""
    if stored.format == "PNG":
        is_whole = _has_valid_chunks(content)
    elif stored.format in ("JPEG", "MPO"):  # the end marker follows the last scan
        is_whole = not ends_in_zeros(content) or content.rfind(_END) > content.rfind(_SCAN)
    else:
        size = 8 + int.from_bytes(content[4:8], "little")
        is_whole = stored.format != "WEBP" or not ends_in_zeros(content[:size])
    if not is_whole:
        raise unfinished_copy() if ends_in_zeros(content) else ValueError("A checksum is wrong.")


def _has_valid_chunks(png: bytes) -> bool:
    """Only those with pixels count: Pillow's `verify` would turn a film away for a bad caption."""
    at, view = 8, memoryview(png)
    while at + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, at)
        if not kind.isalpha():
            return False
        if kind == b"IEND":
            break
        end = at + 8 + length
        if kind == b"IDAT" and zlib.crc32(view[at + 4 : end]).to_bytes(4, "big") != view[end:][:4]:
            return False
        at = end + 4
    return True


def _turn_upright(image: ImageFile) -> None:
    image.load()
    # Pillow turns the pixels and then rewrites the other EXIF tags, which fails on odd ones.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)


def _levels(stored: ImageFile, content: bytes) -> tuple[Levels, Window]:
    if stored.mode.startswith(("I", "F")):  # Pillow's `convert` would clip these to white
        is_negative = getattr(stored, "tag_v2", {}).get(PHOTOMETRIC_INTERPRETATION) == 0
        _turn_upright(stored)
        levels, (black, white) = _deep_levels(np.asarray(stored))
        if is_negative:
            return np.invert(levels), (WHITE - white, WHITE - black)
        return levels, (black, white)
    if stored.format in ("PNG", "TIFF") and any(";16" in str(tile.args) for tile in stored.tile):
        # Of 16-bit colour Pillow keeps the top 8 bits, which is 4 bits of a 12-bit film.
        grey = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH)
        if grey is None:
            raise ValueError("OpenCV cannot decode the image.")
        return _deep_levels(grey)
    _turn_upright(stored)
    image: Image.Image = stored
    if image.has_transparency_data:
        black_ground = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black_ground, image.convert("RGBA"))
    return _byte_levels(np.asarray(image.convert("L")))


def _byte_levels(values: NDArray[np.uint8]) -> tuple[Levels, Window]:
    """Whoever made an 8-bit picture has chosen its window, so only a very faint one is refitted."""
    sample = sample_of(values)
    is_faint = np.ptp(sample) < _FAINT and np.ptp(values) < _FAINT
    anatomy = AnatomyRange.of(sample) if is_faint else None
    return to_levels(values, 0, 255), in_levels(anatomy.window() if anatomy else (0, 255), 0, 255)


def _deep_levels(values: NDArray[Any]) -> tuple[Levels, Window]:
    """The file does not say how many bits it uses. If it fills no usual depth, it is stretched."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = float(values.min()), float(values.max())
    white = next((white for white in _USUAL_WHITES if high <= white), np.inf)
    anatomy = AnatomyRange.of(sample_of(values))
    has_marker = anatomy and anatomy.has_low_contrast_in((low, high))
    if low >= 0 and high - low > white / 2:
        low, high = 0, white
    if not (anatomy and has_marker):
        return to_levels(values, low, high), (0, WHITE)
    window = anatomy.window()
    if (window[1] - window[0]) * WHITE < 254 * (high - low):  # 16 bits cannot hold both
        low, high = window
    return to_levels(values, low, high), in_levels(window, low, high)
