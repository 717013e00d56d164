"""Pictures that are not chest radiographs, made to stand beside the few real ones at hand."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from sklearn.datasets import load_sample_images

from cxrcap.imaging.chest import Labels, Organ
from cxrcap.imaging.crop import Frame, cut_out
from cxrcap.imaging.radiograph import Pixels

from .augment import blur, resize, smooth_noise

_SIDE = 256


def coronal_ct(labels: Labels, random: Generator) -> Pixels:
    """A slice has flat tissue, sharp lungs, vessels as dots and ribs only at the edge."""
    shape = (_SIDE, _SIDE)
    lungs = np.isin(labels, (Organ.RIGHT_LUNG, Organ.LEFT_LUNG)).astype(np.float32)
    lungs = blur(resize(lungs, _SIDE), 2.5) + 0.1 * smooth_noise(random, 12, shape)
    air = blur((lungs > 0.5).astype(np.float32), 0.6)
    near = blur(resize((labels > 0).astype(np.float32), _SIDE), random.uniform(12, 24))
    columns = near.max(axis=0) > random.uniform(0.02, 0.3)
    body = blur((columns & (np.maximum.accumulate(near) > 0.01)).astype(np.float32), 0.8)
    texture = smooth_noise(random, int(random.integers(10, 30)), shape)
    tissue = random.uniform(0.55, 0.95) + random.uniform(0.01, 0.07) * np.tanh(4 * texture)
    ribs = (abs(near - 0.3) < 0.05) & (np.sin(np.arange(_SIDE) / random.uniform(2, 3.5)) > 0.5)[
        :, None
    ]
    vessels = (smooth_noise(random, int(random.integers(60, 140)), shape) - 1.2).clip(0, 0.8)
    disease = (smooth_noise(random, 14, shape) - random.uniform(0, 3)).clip(0, 1)
    inside = random.uniform(0.02, 0.35) + random.uniform(0.1, 0.8) * vessels + 0.45 * disease
    tissue = tissue + 0.25 * blur(ribs.astype(np.float32), 0.8)
    sliced = body * (air * inside + (1 - air) * tissue) + (1 - body) * random.uniform(0, 0.25)
    return np.asarray(sliced.clip(0, 1), np.float32)


@cache
def _photographs() -> list[Pixels]:
    return [image.mean(axis=2, dtype=np.float32) / 255 for image in load_sample_images().images]


def _scrap(image: Pixels, least: float, most: float, random: Generator) -> Pixels:
    width, height = random.uniform(least, most, 2)
    x, y = random.random(2) * (1 - width, 1 - height)
    return cut_out(image, Frame(x, y, width, 0.0, 0.0, height), _SIDE)


def not_a_chest(film: Pixels, labels: Labels, random: Generator) -> Pixels:
    """A CT slice, a photograph, a pattern, or a scrap of the film that stands for another part."""
    kind = random.random()
    if kind < 0.3 and labels.any():
        return coronal_ct(labels, random)
    if kind < 0.5:
        return _scrap(_photographs()[random.integers(2)], 0.3, 1.0, random)
    if kind < 0.65:
        cells = random.random(2 ** random.integers(1, 9, 2), np.float32)
        method = (cv2.INTER_NEAREST, cv2.INTER_LINEAR)[random.integers(2)]
        return np.asarray(cv2.resize(cells, (_SIDE, _SIDE), interpolation=method))
    return _scrap(film, 0.15, 0.38, random)
