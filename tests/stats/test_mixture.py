"""Toys that are spread evenly keep their distribution, and their errors say how far they scatter."""

import numpy as np
import pytest
from scipy import stats

from likespec.stats.study import Setting
from likespec.stats.toys.mixture import Mixture, Strata
from stats.counting_models import counting, events, normal


def objective_of(analysis):
    return Setting(analysis.spec, analysis.likelihood(), {}).objective


@pytest.mark.parametrize("favours_tail", [False, True])
def test_a_run_of_toys_follows_the_mixture_more_closely_than_chance_would(favours_tail):
    objective = objective_of(counting(3, 3))
    mixture = Mixture(np.array([[9.0], [0.0]]), np.array([1.0, 3.0]), (0, 1), favours_tail)
    chunks = (mixture(objective, 256, np.random.default_rng(seed)) for seed in range(300))
    shares = np.array([np.average(d[0].counts[40:168, 0] <= 4, weights=labels[40:168, 1]) for d, labels in chunks])
    expected = (stats.poisson.cdf(4, 12) + 3 * stats.poisson.cdf(4, 3)) / 4
    assert shares.mean() == pytest.approx(expected, abs=0.003)
    assert shares.std() < 0.4 * np.sqrt(expected * (1 - expected) / 128)


@pytest.mark.parametrize("size", [1, 2, 64])
def test_events_of_several_truths_are_joined_even_if_one_has_none(size):
    objective = objective_of(events([0.5], 0))
    mixture, generator = Mixture(np.array([[6.0], [0.0]]), np.ones(2), contrast=(0, 1)), np.random.default_rng(0)
    counts = np.concatenate([mixture(objective, size, generator)[0][0].count for _ in range(640 // size)])
    assert (counts == 0).mean() == pytest.approx((1 + np.exp(-6)) / 2, abs=0.07)
    assert counts[counts > 0].mean() == pytest.approx(6, abs=0.45)


def test_limits_scatter_around_the_closed_form_as_their_errors_say():
    measured = np.array([0.4, -2, -1, 0, 1, 2])  # the observed value, and those of the band
    exact = measured + stats.norm.isf(0.05 * stats.norm.cdf(measured))
    found = [normal(0.4, min=0).limit(method="toys", toys=1500, seed=seed) for seed in range(25)]
    values = np.array([[r.observed, *r.expected] for r in found])
    errors = np.array([[r.observed_error, *r.expected_error] for r in found])
    assert np.abs(values.mean(axis=0) / exact - 1).max() < 0.007
    assert 0.6 < np.sqrt(np.mean(((values - exact) / errors) ** 2)) < 1.25


def test_a_ratio_that_says_nothing_leaves_the_error_of_plain_toys():
    generator, numbers = np.random.default_rng(1), np.arange(4000)
    strata = Strata(numbers // 256, numbers % 256, np.full(4000, 8))
    assert strata.error(generator.normal(size=4000)) == pytest.approx(np.sqrt(4000), rel=0.05)
