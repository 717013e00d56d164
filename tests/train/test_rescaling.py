"""A site's calibration, on made-up films whose true probabilities are known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from cxrcap.language.concepts import Detail
from cxrcap.language.findings import SCORED
from cxrcap.models.checkpoint import ModelSettings
from cxrcap.models.site import Scale, rescaled
from train.concepts.rescaling import Column, cases_to_loosen, fit_scale, fit_site

SHIPPED = ModelSettings([], 0, *(dict.fromkeys(SCORED, x) for x in (0.5, 0.2, 0.03)), {})


def site(count, shift, seed=0, centre=0.0):
    generator = np.random.default_rng(seed)
    logits = generator.normal(centre, 1.5, count)
    truth = generator.random(count) < expit(logits + shift)
    return Column(expit(logits).round(4), truth, np.arange(count))


@pytest.mark.parametrize("shift", [-3, -1, 0, 2])
def test_150_labels_bring_the_mean_probability_to_the_sites_rate(shift):
    others = site(20_000, shift, seed=99)
    means = [fit_scale(site(150, shift, seed))(others.probabilities).mean() for seed in range(20)]
    assert np.mean(abs(np.array(means) - others.truth.mean()) < 0.06) >= 0.85
    assert np.mean(means) == pytest.approx(others.truth.mean(), abs=0.03)


def test_few_labels_move_the_probabilities_little():
    few, many = (np.mean([fit_scale(site(n, -2, s)).offset for s in range(10)]) for n in (5, 800))
    assert -1 < few < 0
    assert many == pytest.approx(-2, abs=0.2)


@settings(max_examples=30)
@given(st.integers(1, 48), st.floats(-4, 4), st.integers(0, 999))
def test_few_cases_never_rule_out_a_film_that_was_not_ruled_out(count, shift, seed):
    assert count < cases_to_loosen(0.94)
    fitted = fit_site(SHIPPED, {"effusion": site(count, shift, seed, centre=-2)})
    level = fitted.ruled_out_below["effusion"]
    assert 0 < level <= min(0.03, Scale(*fitted.scales.get("effusion", ()))(0.03))
    assert level <= fitted.suggested_from["effusion"] <= fitted.present_from["effusion"]
    assert fitted.ruled_out_below | {"effusion": 0.03} == SHIPPED.ruled_out_below


@pytest.mark.parametrize("sensitivity", [0.9, 0.995])
def test_enough_cases_set_the_level_to_the_chosen_sensitivity(sensitivity):
    fitted = fit_site(SHIPPED, {"effusion": site(3000, 0, centre=-2)}, sensitivity)
    others, level = site(50_000, 0, seed=1, centre=-2), fitted.ruled_out_below["effusion"]
    kept = Scale(*fitted.scales["effusion"])(others.probabilities[others.truth]) >= level
    assert (level > 0.03) == (sensitivity == 0.9)
    assert sensitivity - 0.005 <= kept.mean() <= sensitivity + 0.05


def test_many_films_of_one_patient_prove_nothing():
    column = site(3000, 0, centre=-2)._replace(patients=np.zeros(3000))
    assert fit_site(SHIPPED, {"effusion": column}, 0.9).ruled_out_below["effusion"] <= 0.03


def test_ones_and_blanks_calibrate_nothing():
    column = Column.of(np.full(40, 0.1), np.tile([1, np.nan], 20), np.arange(40))
    assert fit_site(SHIPPED, {"effusion": column}) == SHIPPED


def test_a_second_calibration_follows_the_first():
    first, column = Scale(1.5, -1), site(300, 1)
    both = fit_site(replace(SHIPPED, scales={"abnormal": first}), {"abnormal": column}).scales
    assert Scale(*both["abnormal"])(0.3) == pytest.approx(fit_scale(column)(first(0.3)))
    assert first.inverse()(first(0.3)) == pytest.approx(0.3)


def test_a_side_keeps_its_share_and_an_unlabelled_abnormal_follows_the_findings():
    film = dict.fromkeys(SCORED, 0.2) | {
        "abnormal": 0.3,
        (left := Detail("effusion", "left")): 0.15,
    }
    moved = rescaled(film, {"effusion": (1, np.log(4))})
    assert (moved["effusion"], moved[left], moved["abnormal"]) == pytest.approx((0.5, 0.375, 0.5))
    assert moved["device"] == 0.2
