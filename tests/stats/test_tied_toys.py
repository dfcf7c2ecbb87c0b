"""Toys of few counts tie, so that p jumps along the tested value and a quantile jumps with the seed."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import xlogy

import likespec
from stats.counting_models import events


def outermost_accepted(count, background):
    """The upper end of Feldman and Cousins at 90%, by sums on a grid."""
    signals, counts = np.arange(0, 8, 0.001), np.arange(60)
    tested, best = signals[:, None] + background, np.maximum(counts, background)
    ratios = xlogy(counts, best / tested) - best + tested
    p_values = (stats.poisson.pmf(counts, tested) * (ratios >= ratios[:, [count]])).sum(axis=1)
    return signals[p_values > 0.1].max()


@pytest.mark.parametrize(("count", "background"), [(0, 3.5), (2, 6)])
def test_an_interval_reaches_an_island_beyond_a_gap(count, background):
    found = events([0.5] * count, background).interval(cl=0.9)
    assert found.upper == pytest.approx(outermost_accepted(count, background), abs=0.003)


def test_a_limit_lies_on_the_jump_of_p():
    found = events([0.5], 4).limit(cl=0.9, criterion="feldman_cousins", toys=3000)
    assert found.observed == pytest.approx(outermost_accepted(1, 4), abs=0.003)


def test_the_error_of_a_median_between_two_counts_covers_both():
    background = float(np.log(2))  # half of the toys are empty
    both = stats.poisson.cdf([0, 1], background + 2) / stats.poisson.cdf([0, 1], background)
    for seed in range(1, 11):
        found = events([], background).cls(at=2, seed=seed)
        assert np.abs(found.expected[2] - both).max() < 4 * found.expected_error[2]


def test_too_few_toys_for_an_error_are_refused():
    with pytest.raises(likespec.InferenceError, match="at least 10"):
        events([0.5] * 3, 3).interval(toys=1)
    with pytest.raises(likespec.InferenceError, match="at least 10"):
        events([0.5] * 3, 3).cls(toys=1)
