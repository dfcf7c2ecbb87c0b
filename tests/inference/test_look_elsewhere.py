import math

import numpy as np
import pytest
from scipy import stats

from likespec import InferenceError
from small_specs import one_channel

X = np.arange(40.0)
SEARCH = {"over": "centre", "range": [8, 32]}


def bump(height, width=1.5, extra="", **parameters):
    y = height * np.exp(-0.5 * ((X - 20.3) / width) ** 2)
    channel = {
        "kind": "gaussian",
        "data": {"columns": {"x": X.tolist(), "y": y.tolist()}},
        "measured": "y",
        "model": f"s * exp(-0.5 * ((x - centre) / {width})**2){extra}",
        "sigma": 1,
    }
    return one_channel(channel, {"s": 0, "centre": 10, **parameters}, poi="s"), np.linalg.norm(y)


def unit_signals(width, has_offset):
    shapes = np.exp(-0.5 * ((X - np.linspace(8, 32, 600)[:, None]) / width) ** 2)
    shapes -= has_offset * shapes.mean(axis=1, keepdims=True)
    return shapes / np.linalg.norm(shapes, axis=1, keepdims=True)


def test_the_formula_counts_the_upcrossings_of_a_normal_peak():
    analysis, z = bump(2.5)
    result = analysis.significance(search=SEARCH, trials=2)
    single = stats.norm.sf(z) + 24 / (1.5 * math.sqrt(2)) / (2 * math.pi) * math.exp(-(z**2) / 2)
    assert result.method == "asymptotic"
    assert (result.z, result.found_at, result.p_value) == pytest.approx((z, 20.3, stats.norm.sf(z)), rel=1e-4)
    assert result.global_p_value == pytest.approx(1 - (1 - single) ** 2, rel=0.01)


def test_the_formula_allows_for_what_the_background_absorbs():
    result = bump(2.5, 4, " + offset", offset=0)[0].significance(search=SEARCH, method="asymptotic")
    length = np.linalg.norm(np.diff(unit_signals(4, True), axis=0), axis=1).sum()
    expected = stats.norm.sf(result.z) + length / (2 * math.pi) * math.exp(-(result.z**2) / 2)
    assert result.global_p_value == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("width", [0.5, 3])
def test_toys_agree_with_a_direct_simulation(width):
    analysis, z = bump(1.9 / math.sqrt(width * math.sqrt(math.pi)), width)
    result = analysis.significance(search=SEARCH, toys=2000)
    largest = (np.random.default_rng(1).standard_normal((20000, len(X))) @ unit_signals(width, False).T).max(axis=1)
    assert result.method == "toys"
    assert result.global_p_value == pytest.approx((largest > z).mean(), abs=4 * result.global_p_value_error)


def test_a_narrow_peak_among_events_is_found():
    events = np.r_[np.linspace(0.5, 99.5, 100), 61.7 + np.linspace(-0.05, 0.05, 6)]
    channel = {
        "kind": "unbinned",
        "observable": "m",
        "data": events.tolist(),
        "signal": {"peak": {"yield": "s", "shape": {"normal": {"mean": "centre", "sigma": 0.1}}}},
        "background": {"flat": {"yield": "b", "shape": "uniform"}},
    }
    parameters = {"s": 1, "b": 100, "centre": {"value": 20, "fixed": True}}
    analysis = one_channel(channel, parameters, poi="s", observables={"m": {"range": [0, 100]}})
    result = analysis.significance(search={"over": "centre", "range": [60, 64]}, method="asymptotic")
    upcrossings = 4 / (0.1 * math.sqrt(2)) / (2 * math.pi) * math.exp(-(result.z**2) / 2)
    assert result.found_at == pytest.approx(61.7, abs=0.05)
    assert result.global_p_value == pytest.approx(result.p_value + upcrossings, rel=0.02)


def test_without_any_excess_the_global_p_value_is_one():
    result = bump(0)[0].significance(search=SEARCH, toys=100)
    assert (result.z, result.global_p_value, result.found_at) == (0, 1, None)


def test_a_position_that_matters_without_a_signal_is_refused():
    with pytest.raises(InferenceError, match="even without a signal"):
        bump(2, extra=" + 0.01 * centre")[0].significance(search=SEARCH)


def test_the_local_significance_of_few_events_is_their_poisson_tail():
    """Each place of the signal lies in one bin. √q₀ would give 3.38, where 4 events over 0.4 are 3.17."""
    channel = {
        "kind": "binned",
        "observable": "m",
        "bins": 3,
        "data": [0, 4, 0],
        "signal": {"peak": {"yield": "s", "shape": {"normal": {"mean": "centre", "sigma": 0.1}}}},
        "background": {"flat": {"yield": 1.2, "shape": "uniform"}},
    }
    parameters = {"s": 1, "centre": {"value": 1.5, "fixed": True}}
    analysis = one_channel(channel, parameters, poi="s", observables={"m": {"range": [0, 3]}})
    result = analysis.significance(search={"over": "centre", "range": [1.4, 1.6]}, toys=200)
    assert result.p_value == pytest.approx(stats.poisson.sf(3, 0.4), rel=0.06)  # three errors of the toys
    assert result.z == pytest.approx(stats.norm.isf(stats.poisson.sf(3, 0.4)), abs=0.018)
