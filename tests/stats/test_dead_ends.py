"""Models whose expectations stop, turn back or return, with the default method."""

import numpy as np
import pytest
from scipy import optimize, stats

from likespec.problems import InferenceError
from measurements import measured
from small_specs import one_channel

ONE_SIGMA_TAILS = 2 * stats.norm.sf(1)


def unified_end(observed, low, high):
    """A mean, which cannot be negative, at which Feldman and Cousins reject the observed value."""

    def excess(mean):
        ratio = (observed - mean) ** 2 - min(observed, 0) ** 2
        below = np.sqrt(ratio) if ratio < mean**2 else (ratio + mean**2) / (2 * mean)
        return stats.norm.sf([np.sqrt(ratio), below]).sum() - ONE_SIGMA_TAILS

    return optimize.brentq(excess, low, high)


def test_a_square_stops_as_a_bound_does():
    found = measured({"g": 1}, ("g**2", -1.5, 1)).interval()
    assert found.upper == pytest.approx(np.sqrt(unified_end(-1.5, 1e-3, 2)), abs=4 * found.upper_error)


def test_toys_close_an_interval_that_levels_off():
    found = measured({"t": 1}, ("exp(t)", 0.9, 1)).interval()
    assert np.exp(found.lower) == pytest.approx(unified_end(0.9, 1e-3, 0.9), abs=0.03)


@pytest.mark.parametrize(("model", "bounds"), [("mu", {"max": 1}), ("tanh(mu)", {})])
def test_the_significance_of_more_than_the_largest_signal(model, bounds):
    found = measured({"mu": {"value": 0.5, "min": 0, **bounds}}, (model, 2.5, 1)).significance()
    assert found.z == pytest.approx(2.5, abs=0.06)


def test_a_squared_nuisance_is_one_with_a_bound():
    def q0(x, y):
        null, free = np.maximum((y - 2 * x) / 5, 0), np.maximum(y, 0)
        return np.where(x + 2 * free > 0, (x + 2 * null) ** 2 + (y - null) ** 2 - (y - free) ** 2, 0)

    expected = np.mean(q0(*np.random.default_rng(0).normal(size=(2, 10**6))) >= q0(2, -1))
    found = measured({"mu": 1, "b": 1}, ("mu - 2 * b**2", 2, 1), ("b**2", -1, 1), poi="mu").significance()
    assert found.p_value == pytest.approx(expected, abs=4 * found.p_value_error)


def test_goodness_of_fit_at_a_fold():
    found = measured({"a": 1}, ("a**2", -2, 1), ("0 * a", 1, 1)).gof()
    assert found.p_value == pytest.approx(stats.chi2.sf(5, [1, 2]).mean(), abs=4 * found.p_value_error)


def test_goodness_of_fit_on_a_small_circle():
    found = measured({"p": 1}, ("0.3 * cos(p)", 2, 1), ("0.3 * sin(p)", 1, 1)).gof()
    assert found.p_value == pytest.approx(stats.rice.sf(np.sqrt(5), 0.3), abs=4 * found.p_value_error)


def test_compare_close_to_a_bound():
    found = measured({"a": {"value": 1, "min": 0}}, ("a", -1.8, 1)).compare(h0={"a": 0.2})
    assert found.p_value == pytest.approx(stats.norm.sf([2, np.sqrt(0.76)]).sum(), abs=4 * found.p_value_error)


def test_compare_two_parameters_that_act_as_one():
    found = measured({"a": 1, "b": 1}, ("a + b", 2, 1), poi="a").compare(h0={"a": 0, "b": 0})
    assert found.p_value == pytest.approx(2 * stats.norm.sf(2), abs=4 * found.p_value_error)


def test_a_curved_definition_takes_toys():
    """The squared radius of two unit normals is a noncentral χ²."""

    def excess(radius):
        return 1 - np.diff(stats.rice.cdf([2.5, 2 * radius - 2.5], radius))[0] - ONE_SIGMA_TAILS

    analysis = measured({"a": 1, "b": 1}, ("a", 2, 1), ("b", 1.5, 1), poi="r", define={"r": "a**2 + b**2"})
    found = analysis.interval()
    assert found.method == "toys"
    assert found.upper == pytest.approx(optimize.brentq(excess, 2.5, 5) ** 2, abs=4 * found.upper_error)


def test_a_reciprocal_has_a_piece_beyond_infinity():
    (_, below), (above, _) = measured({"mu": 1}, ("1 / mu", 0.5, 1)).interval().pieces
    assert (below, above) == pytest.approx((-2, 2 / 3), rel=1e-4)


def test_a_factor_that_may_change_sign_gives_a_piece_beyond_infinity():
    analysis = measured({"mu": 1, "k": 1}, ("mu * k", 3, 1), ("k", 0.6, 1), poi="mu")
    (_, below), (above, _) = analysis.interval(method="asymptotic").pieces
    assert [below, above] == pytest.approx(sorted(np.roots([0.6**2 - 1, -3.6, 8])), rel=1e-4)


def test_a_signal_that_fades_at_large_values():
    analysis = measured({"mu": {"value": 0.1, "min": 0}}, ("20 * mu / (1 + mu**2)", 0, 1))
    (_, below), (above, end) = analysis.interval(method="asymptotic").pieces
    assert [below, above] == pytest.approx(sorted(np.roots([1, -20, 1])), rel=1e-4)
    assert end is None
    with pytest.raises(InferenceError, match="ask for an interval"):
        analysis.limit()


def test_a_ring_of_equally_good_fits():
    found = measured({"a": 1, "b": 1}, ("a**2 + b**2", 9, 1), poi="a").contour(
        pois=["a", "b"], cl=0.9, method="asymptotic"
    )
    assert found.regions[0].area == pytest.approx(2 * np.pi * np.sqrt(stats.chi2.ppf(0.9, 2)), rel=0.005)


def test_no_parabolic_error_against_a_jump():
    found = measured({"t": {"value": 2, "min": 0, "max": 10}}, ("where(t > 5, 7, 2) + 0.1 * t", 7.2, 1)).fit()
    assert (found.parameters["t"].value, found.parameters["t"].error) == (pytest.approx(5), None)


def test_no_parabolic_error_in_a_kink():
    """−ln L = (|t| + 0.5)²/2 has the curvature of an error of 1, but rises by 1/2 at |t| = 0.62."""
    found = measured({"t": 2}, ("abs(t)", -0.5, 1)).fit().parameters["t"]
    assert (found.value, found.error) == (pytest.approx(0, abs=1e-5), None)


def test_the_region_of_a_clear_peak_needs_no_toys():
    generator = np.random.default_rng(1)
    events = np.append(generator.normal(10, 1, 300), generator.exponential(10, 2500))
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": events[events < 20].tolist(),
        "signal": {"peak": {"yield": "n", "shape": {"normal": {"mean": "m", "sigma": "w"}}}},
        "background": {"rest": {"yield": "b", "shape": {"exponential": {"slope": -0.1}}}},
    }
    analysis = one_channel(channel, {"n": 200, "b": 2000, "m": 10, "w": 1}, observables={"x": {"range": [0, 20]}})
    assert analysis.contour(pois=["m", "w"]).method == "asymptotic"


def test_a_logarithm_does_not_level_off():
    found = measured({"mu": {"value": 1, "min": 0}}, ("log(mu)", 0, 8)).interval(cl=0.95, method="asymptotic")
    assert np.log(found.upper) == pytest.approx(8 * stats.norm.isf(0.025), rel=1e-3)


def test_a_second_solution_of_a_model_that_overflows_on_the_other_side():
    found = measured({"mu": 1}, ("5 * mu * exp(-mu / 100)", 3, 1)).interval()
    assert found.upper == pytest.approx(optimize.brentq(lambda mu: 5 * mu * np.exp(-mu / 100) - 2, 100, 1e3), rel=1e-4)


def test_a_slope_with_errors_on_x_that_may_be_vertical():
    x, y = np.array([-0.3, 0.4, 0.2, 0.5]), np.array([0, 0.1, 3, 4])
    table = {"columns": {"x": x.tolist(), "y": y.tolist()}}
    channel = {"kind": "gaussian", "data": table, "measured": "y", "model": "a * x", "sigma": 0.5}
    found = one_channel({**channel, "column_errors": {"x": 0.5}}, {"a": 1}).interval(cl=0.95, method="asymptotic")
    top = np.linalg.eigvalsh(np.array([x, y]) @ np.array([x, y]).T)[0] + 0.25 * stats.chi2.ppf(0.95, 1)
    below, above = sorted(np.roots([x @ x - top, -2 * x @ y, y @ y - top]))
    assert found.pieces == [(None, pytest.approx(below, rel=1e-3)), (pytest.approx(above, rel=1e-3), None)]


def test_toys_close_an_interval_that_levels_off_on_both_sides():
    """tanh is a mean between −1 and 1, so the statistic is (x − mean)² less that of the nearest allowed mean."""
    noise = np.random.default_rng(0).normal(0, 1.2, 10**5)

    def excess(mean):
        beyond = np.maximum(np.abs(mean + noise) - 1, 0)
        return np.mean(noise**2 - beyond**2 >= mean**2) - ONE_SIGMA_TAILS

    found, end = measured({"t": 0.1}, ("tanh(t)", 0, 1.2)).interval(), optimize.brentq(excess, 0.1, 1)
    assert np.tanh([found.lower, found.upper]) == pytest.approx([-end, end], abs=0.025)


def test_the_interval_of_a_radius_may_reach_its_cusp():
    analysis = measured({"a": 1, "b": 1}, ("a", 0.3, 1), ("b", 0.4, 1), poi="r", define={"r": "sqrt(a**2 + b**2)"})
    found = analysis.interval(method="asymptotic")
    assert 0 <= found.lower < 1e-9
    assert found.upper == pytest.approx(1.5, rel=1e-4)
