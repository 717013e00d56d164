"""Pictures in which the film does not fill the frame. Each case gives a file's bytes."""

from functools import partial

import cv2
import numpy as np
from PIL import Image

from ..films import image_bytes


def in_margins(film, shade, widths):
    """Top, bottom, left and right, in sides of the film."""
    top, bottom, left, right = (round(width * len(film)) for width in widths)
    shape = (top + len(film) + bottom, left + film.shape[1] + right)
    picture = shade + np.random.default_rng(1).normal(0, 3, shape) + np.linspace(-8, 8, shape[1])
    picture[top : top + len(film), left : left + film.shape[1]] = film
    return image_bytes(picture.clip(0, 255).astype(np.uint8))


def tilted(film, degrees, shade=0):
    turned = Image.fromarray(film).rotate(degrees, Image.BICUBIC, expand=True, fillcolor=shade)
    return image_bytes(turned)


def on_a_screen(film, shade):
    """A viewer with a list of series on the right, and the film left of the middle."""
    side, wide = len(film), film.shape[1]
    screen = np.full((round(1.3 * side), round(2.2 * side)), shade, np.uint8)
    screen[: side // 12], screen[:, -side // 2 :] = 90, 60
    small = cv2.resize(film, (side // 5, side // 5), interpolation=cv2.INTER_AREA)
    for row in range(1, 5):
        top = row * side // 4
        screen[top : top + len(small), -side // 3 :][:, : len(small)] = small
        cv2.putText(screen, f"Series {row}", (side // 40, top), 0, side / 1000, 170)
    screen[side // 5 : side // 5 + side, side // 3 : side // 3 + wide] = film
    return image_bytes(screen)


def photographed(film, glare=0):
    rows, columns = film.shape
    corners = np.float32([[0, 0], [columns, 0], [columns, rows], [0, rows]])
    seen = (
        corners * 1.05 + np.float32([[0.3, 0.14], [0.27, 0.1], [0.31, 0.17], [0.26, 0.13]]) * rows
    )
    size = (round(1.65 * columns), round(1.4 * rows))
    warp = cv2.getPerspectiveTransform(corners, seen)
    photo = cv2.warpPerspective(film, warp, size, flags=cv2.INTER_CUBIC, borderValue=245)
    y, x = np.ogrid[-0.5 : 0.5 : size[1] * 1j, -0.5 : 0.5 : size[0] * 1j]
    photo = (12 + 0.88 * photo) * (1 - 0.35 * (x**2 + y**2))
    photo += glare * np.exp(-((x - 0.12) ** 2 + (y + 0.06) ** 2) / 0.007)
    return image_bytes(
        (photo[..., None] * (1.03, 1, 0.9)).clip(0, 255).astype(np.uint8), "JPEG", quality=92
    )


def beside_another(film, axis, shade):
    other = np.uint8(255 * (film / 255) ** 1.3)[:, ::-1]
    padded = [np.pad(one, len(film) // 16, constant_values=shade) for one in (film, other)]
    return image_bytes(np.concatenate(padded, axis))


FRAMINGS = {
    "thin black border": partial(in_margins, shade=0, widths=(0.04,) * 4),
    "white margins": partial(in_margins, shade=245, widths=(0.3, 0.3, 0.35, 0.35)),
    "in the corner of a grey page": partial(in_margins, shade=130, widths=(0.05, 0.9, 0.1, 0.4)),
    "tilted 8 degrees": partial(tilted, degrees=-8),
    "tilted 22 degrees": partial(tilted, degrees=22),
    "tilted on white": partial(tilted, degrees=-15, shade=255),
    "dark screenshot": partial(on_a_screen, shade=10),
    "light screenshot": partial(on_a_screen, shade=235),
    "light box": photographed,
}
TO_REFUSE = {
    "light box with glare": partial(photographed, glare=100),
    "two films side by side": partial(beside_another, axis=1, shade=255),
    "one film above another": partial(beside_another, axis=0, shade=0),
}
