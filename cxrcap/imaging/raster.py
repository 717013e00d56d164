"""PNG, JPEG and the other ordinary image formats."""

from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from .radiograph import Radiograph, check_pixel_count, to_levels, too_many_pixels

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")


def read_raster(stream: BinaryIO) -> Radiograph:
    try:
        stored = Image.open(stream, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise too_many_pixels() from error
    check_pixel_count(stored.height, stored.width)
    image = ImageOps.exif_transpose(stored)
    if image.mode.startswith(("I", "F")):
        # Pillow's `convert` clips these to white, and the file does not say how many bits it uses.
        values = np.asarray(image)
        return Radiograph(to_levels(values, float(values.min()), float(values.max())))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(black, image.convert("RGBA"))
    return Radiograph(to_levels(np.asarray(image.convert("L")), 0, 255))
