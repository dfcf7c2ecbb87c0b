import math

import numpy as np
import pytest
from scipy import special, stats

from likespec import InferenceError
from measurements import counted, measured
from small_specs import one_channel


def test_normal_data_give_the_ellipse_and_by_default_need_no_toys():
    analysis = measured({"a": 0, "b": 0}, ("a", 1, 1), ("a + b", 2, 0.1))
    assert analysis.contour(pois=["a", "b"]).method == "asymptotic"
    for region in analysis.contour(pois=["a", "b"], cl=[0.5, 0.9], method="toys").regions:
        assert region.area == pytest.approx(0.1 * math.pi * stats.chi2.ppf(region.cl, 2), abs=4 * region.area_error)
        assert 0 < region.area_error < 0.02 * region.area


def test_at_a_bound_the_region_is_that_of_a_direct_construction():
    result = measured({"a": {"value": 1, "min": 0}, "b": 0}, ("a", -1.5, 1), ("b", 0, 1)).contour(
        pois=["a", "b"], cl=0.9
    )
    a, (u, v) = np.arange(0.005, 2, 0.01), np.random.default_rng(3).standard_normal((2, 40000))
    critical = np.array([np.quantile(u**2 - np.minimum(own + u, 0) ** 2 + v**2, 0.9) for own in a])
    area = 0.01 * 2 * np.sqrt(np.maximum(critical - (a + 1.5) ** 2 + 1.5**2, 0)).sum()
    (region,) = result.regions
    assert result.method == "toys"
    assert region.area == pytest.approx(area, rel=0.05)  # the χ² level gives a sixth more


def test_each_toy_searches_the_grid_and_islands_stay_apart():
    x = np.array([1.0, 2.05, 2.95, 4.1, 5.0])
    y = np.sin(1.2 * x)
    channel = {"kind": "gaussian", "data": {"columns": {"x": x.tolist(), "y": y.tolist()}}, "measured": "y"}
    bounds = {"a": {"value": 1, "min": 0, "max": 3}, "b": {"value": 1, "min": 0.5, "max": 9}}
    analysis = one_channel({**channel, "model": "a * sin(b * x)", "sigma": 0.3}, bounds)
    grid = {"b": {"range": [0.5, 9], "points": 40}}
    (region,) = analysis.contour(pois=["a", "b"], cl=0.8, grid=grid, toys=300).regions

    waves = np.sin(np.linspace(0.5, 9, 500)[:, None] * x)

    def delta(data, a, b):
        overlap, norm = data @ waves.T, (waves**2).sum(axis=1)
        height = np.clip(overlap / norm, 0, 3)
        lowest = (data**2).sum(axis=1) - (2 * height * overlap - height**2 * norm).max(axis=1)
        return (((data - a * np.sin(b * x)) ** 2).sum(axis=1) - lowest) / 0.3**2

    noise = 0.3 * np.random.default_rng(5).standard_normal((2000, len(x)))
    edge = np.concatenate(region.paths)[::15]
    shares = [(delta(a * np.sin(b * x) + noise, a, b) < delta(y[None], a, b)).mean() for a, b in edge]
    assert len(region.paths) == 2
    assert shares == pytest.approx([0.8] * len(shares), abs=0.06)


def test_few_counts_call_for_toys_and_too_few_toys_are_refused():
    analysis = counted({"a": 3, "b": 3}, ("a", 4), ("b", 6))
    assert analysis.contour(pois=["a", "b"], cl=0.68, toys=200).method == "toys"
    with pytest.raises(InferenceError, match="cannot resolve"):
        analysis.contour(pois=["a", "b"], cl=0.99, toys=200)


def test_a_bound_that_the_region_does_not_reach_still_lowers_the_level():
    analysis = measured({"a": {"value": 1, "min": 0}, "b": 0}, ("a", 2.2, 1), ("b", 0, 1))
    result = analysis.contour(pois=["a", "b"], cl=0.9, toys=20000)
    a, (u, v) = np.arange(0.005, 0.6, 0.01), np.random.default_rng(3).standard_normal((2, 40000))
    critical = np.array([np.quantile(u**2 - np.minimum(own + u, 0) ** 2 + v**2, 0.9) for own in a])
    lowest = np.concatenate(result.regions[0].paths)[:, 0].min()
    assert lowest == pytest.approx(a[(a - 2.2) ** 2 < critical].min(), abs=0.05)  # the χ² level gives 0.054


@pytest.mark.parametrize(("counts", "cl"), [((0, 0), 0.9), ((0, 0), 0.6827), ((1, 0), 0.6827)])
def test_the_region_of_few_counts_is_that_of_an_exact_sum(counts, cl):
    step, n = 0.025, np.arange(18)
    means = np.arange(step / 2, 4, step)[:, None]
    deltas, chances, cells = 2 * (means - n + special.xlogy(n, n / means)), stats.poisson.pmf(n, means), 0
    for delta, chance in zip(deltas, chances, strict=True):
        both = delta[:, None] + deltas[:, None]
        reaches = both >= both[:, *counts, None, None] - 1e-9
        cells += np.count_nonzero((chance[:, None] * chances[:, None] * reaches).sum(axis=(1, 2)) > 1 - cl)
    positive = {"value": 1, "min": 0}
    analysis = counted({"a": positive, "b": positive}, *zip("ab", counts, strict=True))
    (region,) = analysis.contour(pois=["a", "b"], cl=cl).regions
    assert region.area == pytest.approx(cells * step**2, abs=4 * region.area_error)
