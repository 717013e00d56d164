"""Photographs of a film on a light box, where glare cannot be told from an opacity."""

import numpy as np
from PIL import Image

_SIDE = 32


def is_on_a_light_box(image: Image.Image) -> bool:
    """Lit all round and unevenly, with a lamp's tint or a lens's dark corners, as no margin is."""
    if image.mode not in ("L", "RGB"):
        return False
    small = image.resize((4 * _SIDE,) * 2, Image.Resampling.NEAREST).reduce(4)
    colours = np.asarray(small.convert("RGB")) / 255
    sides = np.stack([colours[0], colours[-1], colours[:, 0], colours[:, -1]])  # (4, _SIDE, 3)
    light = sides.mean(axis=2)
    dim, bright = np.percentile(light, [5, 95])
    is_lit = dim > 0.5 and dim > 1.3 * np.percentile(colours.mean(axis=2), 3)
    is_tinted = np.median(np.ptp(sides, axis=2)) > 0.02
    has_dark_corners = (light[:, [0, -1]].mean(axis=1) < 0.98 * light[:, _SIDE // 2]).all()
    is_gradual = bright - dim > 0.02 and np.abs(np.diff(light)).max() < 0.03
    return bool(is_lit and is_gradual and (is_tinted or has_dark_corners))
