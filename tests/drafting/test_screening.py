"""Finding and measuring the chest with the shipped model."""

import numpy as np
import pytest

from cxrcap import RefusedFilmError
from cxrcap.errors import ChildFilmError
from cxrcap.imaging.read import decode_film
from cxrcap.language.findings import SCORED
from train.scoring.anatomy import evaluate_anatomy

from ..films import SHARED, chest, dicom_bytes, image_bytes, needs_shared
from ..imaging.framings import FRAMINGS, TO_REFUSE

FILM = np.rint(chest(480, 510) * 255).astype(np.uint8)


@pytest.fixture(scope="module")
def clean(engine):
    return engine.draft(decode_film(image_bytes(FILM)))


def probabilities(draft):
    return np.array([concept.probability for concept in draft.concepts if concept.name in SCORED])


@pytest.mark.parametrize("name", FRAMINGS)
def test_a_framed_film_reads_like_the_clean_one(engine, clean, name):
    draft = engine.draft(decode_film(FRAMINGS[name](FILM)))
    assert abs(probabilities(draft) - probabilities(clean)).max() < 0.2
    assert draft.ctr.value == pytest.approx(clean.ctr.value, abs=0.03)


@pytest.mark.parametrize("name", TO_REFUSE)
def test_glare_and_two_films_are_refused_with_the_reason(engine, name):
    with pytest.raises(RefusedFilmError, match="glare" if "glare" in name else "two films"):
        engine.read(decode_film(TO_REFUSE[name](FILM)))


def test_outlines_and_lines_lie_on_the_picture_as_given(engine, clean):
    padded = np.pad(FILM, ((0, len(FILM)), (FILM.shape[1], 0)))  # the film is its top right quarter
    found, before = engine.read(decode_film(image_bytes(padded))).anatomy, clean.reading.anatomy
    for part in (lambda one: one.heart, lambda one: one.left_lung, lambda one: one.ctr.chest):
        moved = np.mean(part(before), axis=0) / 2 + (0.5, 0)
        assert np.mean(part(found), axis=0) == pytest.approx(moved, abs=0.02)


def test_the_ratio_is_withheld_when_fluid_hides_a_border_of_the_heart(engine, clean):
    (_, y), (x, _) = clean.ctr.heart
    rows, columns = np.ogrid[: len(FILM), : FILM.shape[1]]
    fluid = ((rows / len(FILM) - y + 0.25) * 12).clip(0, 1) * (columns / FILM.shape[1] > x - 0.15)
    heart = FILM[round(y * len(FILM)), round((x - 0.1) * FILM.shape[1])]
    hidden = np.uint8(FILM + fluid * (int(heart) - FILM.astype(int)).clip(0))
    assert engine.draft(decode_film(image_bytes(hidden))).ctr is None


@pytest.mark.parametrize("view", ["AP", "PA"])
def test_an_ap_film_says_that_its_ratio_is_magnified(engine, view):
    ratio = engine.draft(decode_film(dicom_bytes(ViewPosition=view))).ctr
    assert ("magnified" in ratio.wording) == (view == "AP")


@needs_shared
def test_outlines_and_ratios_agree_with_peoples(engine):
    scores = evaluate_anatomy(SHARED / "anatomy" / "images.csv", engine, "val", 10)
    assert min(scores["mean Dice"].values()) > 0.88
    assert scores["median error of the ratio"] < 0.02


@needs_shared
def test_small_children_without_an_age_are_noticed(engine):
    kept_back = sorted((SHARED / "children").glob("*.jpg"))[::12]
    assert sum(isinstance(one, ChildFilmError) for one in engine.draft_all(kept_back)) >= 16
