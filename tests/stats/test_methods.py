"""Inferences from toys and exact sums, against Poisson and normal distribution."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import likespec
from stats.counting_models import counting, events, normal

TINY = 1e-7
BAND = stats.norm.cdf([-2, -1, 0, 1, 2])


def poisson_cls(signal, count, background):
    return stats.poisson.cdf(count, signal + background) / stats.poisson.cdf(count, background)


def poisson_limit(count, background):
    return optimize.brentq(lambda signal: poisson_cls(signal, count, background) - 0.05, 0, 500)


def assert_within_errors(value, error, truth):
    assert 0 < error < 0.1 * truth
    assert abs(value - truth) < 4 * error


@pytest.mark.parametrize(("count", "background"), [(0, 0), (3, 0), (1, 3), (0, 15), (40, 2.5)])
def test_exact_limit_and_band(count, background):
    limit = counting(count, background).limit()
    band = [poisson_limit(n, background) for n in (stats.poisson.ppf(BAND, background) if background else [0] * 5)]
    assert (limit.method, limit.toys) == ("exact", None)
    assert limit.observed == pytest.approx(poisson_limit(count, background), rel=1e-5)
    assert limit.expected == pytest.approx(band, rel=1e-5)


@pytest.mark.parametrize(("count", "background"), [(0, 0), (3, 0), (4, 2.5), (0, 12), (40, 2.5)])
def test_toy_limit(count, background):
    limit = counting(count, background, nuisance=TINY).limit()
    assert (limit.method, limit.seed) == ("toys", 1)
    assert limit.observed_error <= 0.01 * limit.observed
    assert_within_errors(limit.observed, limit.observed_error, poisson_limit(count, background))


@pytest.mark.parametrize(("values", "background"), [([], 0), ([0.3, 1.2], 0), ([0.3], 3)])
def test_unbinned_limit(values, background):
    limit = events(values, background).limit(toys=6000)
    assert_within_errors(limit.observed, limit.observed_error, poisson_limit(len(values), background))


@pytest.mark.parametrize("criterion", ["cls", "feldman_cousins"])
def test_toys_meet_the_formulas_for_a_normal_measurement(criterion):
    analysis = normal(-0.7, min=0)
    formula, toys = (analysis.limit(method=method, criterion=criterion) for method in ("auto", "toys"))
    assert formula.method == "asymptotic"
    for own in zip(toys.expected, toys.expected_error, formula.expected, strict=True):
        assert_within_errors(*own)
    assert_within_errors(toys.observed, toys.observed_error, formula.observed)


def test_feldman_cousins_limit():
    # Tables IV and X of Phys. Rev. D 57 (1998) 3873.
    options = {"cl": 0.9, "criterion": "feldman_cousins"}
    assert counting(6, 3).limit(**options).observed == pytest.approx(8.47, abs=0.01)
    assert normal(-1, min=0).limit(**options).observed == pytest.approx(0.81, abs=0.01)


def test_monte_carlo_errors_match_the_scatter_between_seeds():
    analysis = normal(0.5, min=0)
    limits = [analysis.limit(method="toys", toys=2000, seed=seed) for seed in range(25)]
    scatter = np.std([[own.observed, *own.expected] for own in limits], axis=0, ddof=1)
    errors = np.mean([[own.observed_error, *own.expected_error] for own in limits], axis=0)
    assert scatter / errors == pytest.approx(1, abs=0.5)


def test_cls():
    exact, toys = counting(2, 3).cls(at=5), counting(2, 3, nuisance=TINY).cls(at=5)
    assert exact.observed == pytest.approx(poisson_cls(5, 2, 3))
    assert exact.expected == pytest.approx(poisson_cls(5, stats.poisson.ppf(BAND, 3), 3))
    assert_within_errors(toys.observed, toys.observed_error, poisson_cls(5, 2, 3))
    assert sum(toys.distributions.probabilities["background"]) == pytest.approx(1)


def test_exact_tails_do_not_underflow():
    log_sums = [np.logaddexp.reduce(stats.poisson.logpmf(np.arange(6001), rate)) for rate in (10010, 10000)]
    found = counting(6000, 10000).cls(at=10, method="toys")
    assert found.observed == pytest.approx(math.exp(log_sums[0] - log_sums[1]), rel=1e-5)


@pytest.mark.parametrize("count", [1, 3, 12])
def test_significance(count):
    p = stats.poisson.sf(count - 1, 0.5)
    exact, toys = counting(count, 0.5).significance(trials=10), counting(count, 0.5, nuisance=TINY).significance()
    assert exact.p_value == pytest.approx(p, rel=1e-5)
    assert exact.z == pytest.approx(stats.norm.isf(p), abs=1e-5)
    assert exact.global_p_value == pytest.approx(stats.binom.sf(0, 10, p), rel=1e-5)
    assert exact.expected_z == pytest.approx(stats.norm.isf(stats.poisson.sf(0, 0.5)))
    assert_within_errors(toys.p_value, toys.p_value_error, p)


def test_a_deficit_has_no_significance():
    found = counting(1, 3).significance()
    assert (found.z, found.p_value) == (0, 1)


def test_a_p_value_beyond_the_toys_is_a_bound():
    found = normal(6).significance(method="toys", toys=1000)
    assert found.p_value_is_bound
    assert found.p_value == pytest.approx(1 - 0.05**0.001)
    assert any("upper bound" in note for note in found.notes)


def test_interval_near_a_bound_takes_toys():
    found = normal(1.5, min=0).interval(cl=0.9)  # Table X of Feldman and Cousins: 0.22 to 3.14
    assert found.method == "toys"
    assert (found.lower, found.upper) == pytest.approx((0.22, 3.14), abs=0.08)
    assert normal(8, min=0).interval().method == "asymptotic"


def test_toy_interval_without_a_background():
    found = events([0.5], 0).interval(cl=0.9, toys=8000)  # Table IV: 0.11 to 4.36
    assert found.lower == pytest.approx(0.11, abs=0.03)
    assert found.upper == pytest.approx(4.36, abs=0.15)


@pytest.mark.parametrize("extra", [{}, {"nuisances": {"idle": {"normal": {"mean": 0, "sigma": 1}, "fixed": True}}}])
def test_goodness_of_fit(extra):
    rates, counts = np.array([0.5, 2.0]), np.array([2, 0])
    channel = {"kind": "binned", "data": counts.tolist(), "background": {"known": {"template": rates.tolist()}}}
    found = likespec.load({"likespec": 1, "channels": {"sparse": channel}, **extra}).gof()
    grid = np.indices((30, 30)).reshape(2, -1).T
    log_p = stats.poisson.logpmf(grid, rates).sum(axis=1)
    deviance = 2 * (stats.poisson.logpmf(grid, grid).sum(axis=1) - log_p)
    p = np.exp(log_p[deviance >= deviance[60] - 1e-9]).sum()
    assert found.method == ("toys" if extra else "exact")
    assert found.p_value == pytest.approx(p, abs=4 * found.p_value_error + 1e-7)


def test_auto_takes_the_formulas_for_many_events_and_says_why():
    limit = counting(1000, 1000).limit()
    assert limit.method == "asymptotic"
    assert any("1000 events" in note for note in limit.notes)


def test_a_bound_that_stops_the_toy_limit_is_named():
    analysis = counting(0, 0, parameters={"mu": {"value": 1, "min": 0, "max": 2.5}})
    with pytest.raises(likespec.InferenceError, match="upper bound"):
        analysis.limit()


def test_a_limit_needs_only_the_bounds_that_the_toys_need():
    analysis = counting(0, 0, parameters={"mu": {"value": 1, "min": 0, "max": 4}})
    assert analysis.limit().observed == pytest.approx(-math.log(0.05))
