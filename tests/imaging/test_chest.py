"""Crops and measurements, on a drawn chest whose sizes are known."""

import math

import cv2
import numpy as np
import pytest

from cxrcap.imaging.chest import Organ, Segmentation, crop_of, find_chest
from cxrcap.imaging.crop import WHOLE_IMAGE, Picture, cut_out
from cxrcap.imaging.measurements import anatomy_of, zone_map

SHADES = {Organ.RIGHT_LUNG: 0.2, Organ.LEFT_LUNG: 0.35, Organ.HEART: 0.8}
BODY = 0.6


def drawn(heart=90):
    """400 pixels a side. The lungs span 60 to 340, and 60 to 300 down."""
    film = np.full((400, 400), BODY, np.float32)
    cv2.ellipse(film, (130, 180), (70, 120), 0, 0, 360, SHADES[Organ.RIGHT_LUNG], -1)
    cv2.ellipse(film, (270, 180), (70, 120), 0, 0, 360, SHADES[Organ.LEFT_LUNG], -1)
    return cv2.ellipse(film, (205, 220), (heart, 50), 0, 0, 360, SHADES[Organ.HEART], -1)


def by_shade(square):
    """Stands in for the network. The tilt is that of the line between the lungs."""
    labels = np.zeros(square.shape, np.uint8)
    for organ, shade in SHADES.items():
        near = (abs(square - shade) < 0.07).view(np.uint8)
        labels[cv2.morphologyEx(near, cv2.MORPH_OPEN, np.ones((3, 3))) > 0] = organ
    right, left = (np.argwhere(labels == lung) for lung in (Organ.RIGHT_LUNG, Organ.LEFT_LUNG))
    tilt = math.atan2(*(left.mean(axis=0) - right.mean(axis=0))) if len(right) * len(left) else 0
    return Segmentation(labels, np.full(square.shape, tilt), np.zeros(square.shape, bool))


def picture(pixels):
    return Picture(pixels, pixels.shape[0] / pixels.shape[1])


def measured(pixels, shown=None):
    chest = find_chest(picture(pixels), by_shade)
    square = cut_out(pixels if shown is None else shown, chest.crop, 256)
    return anatomy_of(chest, picture(pixels), square, magnified=False)


def tilted_in_margins(pixels, degrees):
    wide = np.pad(pixels, ((60, 140), (400, 100)), constant_values=BODY)
    turn = cv2.getRotationMatrix2D((600, 260), degrees, 1)
    return cv2.warpAffine(wide, turn, wide.shape[::-1], borderValue=BODY)


@pytest.mark.parametrize("degrees", [0, 20, -12])
def test_the_crop_is_the_same_however_the_film_lies(degrees):
    plain, moved = (
        cut_out(pixels, crop_of(picture(pixels), by_shade)[0], 128, BODY)
        for pixels in (drawn(), tilted_in_margins(drawn(), degrees))
    )
    assert np.abs(plain - moved).mean() < 0.005
    assert np.allclose([plain[0], plain[-1], plain[:, 0], plain[:, -1]], BODY, atol=0.01)


@pytest.mark.parametrize(("heart", "degrees"), [(60, 0), (90, 0), (90, 20)])
def test_the_ratio_is_the_hearts_width_over_the_lungs(heart, degrees):
    ratio = measured(tilted_in_margins(drawn(heart), degrees)).ctr
    assert ratio.value == pytest.approx(heart / 140, abs=0.015)
    lengths = [math.dist(*np.multiply(line, (900, 600))) for line in (ratio.heart, ratio.chest)]
    assert lengths == pytest.approx([2 * heart, 280], abs=5)


@pytest.mark.parametrize("columns", [slice(0, 200), slice(200, 400)])
def test_the_ratio_is_withheld_when_fluid_hides_a_border(columns):
    shown = drawn()
    shown[150:, columns] = SHADES[Organ.HEART]
    anatomy = measured(drawn(), shown)
    assert anatomy.ctr is None
    assert anatomy.heart


def test_the_ratio_is_withheld_when_the_film_cuts_a_lung_off():
    assert measured(drawn()[:, 90:].copy()).ctr is None


def test_two_films_are_told_from_a_film_and_its_thumbnail():
    thumbnail = np.pad(drawn()[::4, ::4], (0, 300), constant_values=BODY)
    two, one = (
        find_chest(picture(np.hstack([other, drawn()])), by_shade) for other in (drawn(), thumbnail)
    )
    assert two.is_one_of_several
    assert not one.is_one_of_several
    assert one.crop.x > 0.5


def test_one_lung_alone_is_never_cropped_to():
    film = drawn()
    film[film == np.float32(SHADES[Organ.LEFT_LUNG])] = BODY
    assert find_chest(picture(film), by_shade) is None


def test_zones_run_down_each_lung_and_end_at_the_chest_wall():
    zones = zone_map(measured(drawn()), WHOLE_IMAGE, 20)
    assert zones[[4, 9, 13], 6].tolist() == [0, 1, 2]
    assert zones[[4, 9, 13], 13].tolist() == [3, 4, 5]
    assert {zones[0, 0], zones[19, 10], zones[9, 19]} == {-1}
