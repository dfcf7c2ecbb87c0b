"""Models at the ends of what is usual: huge and zero counts, starts beside a bound, kinks and small samples."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import likespec
from likespec.problems import InferenceError
from measurements import counted
from small_specs import one_channel, search

RANGE = {"observables": {"x": {"range": [0, 10]}}}


def peak_over_flat(events, mu, flat):
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": events,
        "signal": {"peak": {"yield": "mu", "shape": {"normal": {"mean": 5, "sigma": 0.3}}}},
        "background": {"flat": {"yield": "flat", "shape": "uniform"}},
    }
    return one_channel(channel, {"mu": mu, "flat": flat}, poi="mu", **RANGE)


@pytest.mark.parametrize("root", [10**6, 10**8, 10**9])
def test_huge_counts_follow_the_normal_distribution(root):
    analysis = search([root], [root**2], [root**2 + 2 * root])
    interval = analysis.interval()
    assert (interval.lower, interval.upper, analysis.significance().z) == pytest.approx((1, 3, 2), rel=1e-5)
    assert analysis.limit().observed == pytest.approx(2 + stats.norm.isf(0.05 * stats.norm.cdf(2)), rel=1e-5)
    assert analysis.fit().nll == pytest.approx(-stats.norm.logpdf(0, 0, root), abs=1e-5)


@pytest.mark.parametrize("start", [1e-17, 1e-300])
def test_a_start_just_above_a_bound(start):
    bounded = {"value": start, "min": 0}
    for analysis in (
        search([1], [3], [0], bounded),
        search([1], [3], [1], bounded),
        peak_over_flat([], *[bounded] * 2),
    ):
        best = analysis.fit().parameters["mu"]
        assert (best.value, best.at_bound) == (0, True)


@pytest.mark.filterwarnings("error")
def test_the_search_for_a_valid_start_does_not_overflow():
    with pytest.raises(likespec.InputError, match="negative"):
        counted({"mu": 1e149}, ("-1 - abs(mu)", 3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "change",
    [
        {"signal": {"s": {"template": [-1e308, 5], "scale": "mu"}}},
        {"signal": {"s": {"template": {"columns": {"n": [1e308, 5]}, "counts": "n"}, "scale": "mu"}}},
        {"signal": {"s": {"template": [1, 5], "scale": "mu", "response": [[1, 0], [1e308, 1]]}}},
        {"signal": {"s": {"yield": -1e308, "scale": "mu", "shape": "uniform"}}},
        {"data": [1e308, 5]},
        {"data": {"columns": {"x": [1], "w": [1e160]}, "weight": "w"}},
    ],
)
def test_a_number_whose_square_overflows_is_refused(change):
    channel = {"kind": "binned", "observable": "x", "bins": 2, "data": [50, 60]}
    channel["signal"] = {"s": {"template": [5, 5], "scale": "mu"}}
    with pytest.raises(likespec.InputError, match=r"limit of 1e\+150"):
        one_channel(channel | change, {"mu": {"value": 1, "min": -1e308, "max": 1e308}}, **RANGE)


@pytest.mark.parametrize("kind", ["significance", "limit", "cls"])
@pytest.mark.parametrize(("least", "has_note"), [(0.9, True), (0.01, False)])
def test_a_test_that_rests_on_a_nuisance_at_its_bound_says_so(kind, least, has_note):
    """The second bin asks for b = 0.7."""
    parameters = {"b": {"value": 1, "min": least}}
    analysis = search([20, 0], {"template": [100, 100], "scale": "b"}, [110, 70], parameters=parameters)
    notes = analysis.infer(kind, method="asymptotic").notes
    assert any("at a bound" in note and "'b'" in note for note in notes) == has_note


def test_a_yield_without_bounds_stops_at_zero_where_nothing_else_is_expected():
    analysis = peak_over_flat([5.1], 1, 50)
    best, interval = analysis.fit(), analysis.interval(method="asymptotic")
    assert [own.value for own in best.parameters.values()] == pytest.approx([1, 0], abs=1e-6)
    assert any("edge" in note for note in best.notes)
    assert interval.upper == pytest.approx(optimize.brentq(lambda mu: 2 * (mu - 1 - np.log(mu)) - 1, 1, 5), rel=1e-4)


def test_a_far_background_with_several_minima_gives_no_limit():
    # Either sign of the nuisance stands in for the signal, one a little better than the other.
    shape = {"up": [130, 100], "down": [129.99, 100]}
    background = {"template": [100, 100], "systematics": {"k": {"shape": shape}}}
    analysis = search([600, 0], background, [700, 100], nuisances={"k": "normal"})
    for test in (analysis.cls, analysis.limit):
        with pytest.raises(InferenceError, match="standard deviations from the data and has several minima"):
            test()
    assert any("rest on it" in note for note in search([600], [100], [700]).limit().notes)


@pytest.mark.parametrize("extended", [True, False])
def test_a_minimum_on_the_kink_of_a_floor(extended):
    shape = {"up": [7, 20, 10], "down": [-3, 30, 10]}  # the first bin reaches 0 at k = −0.4
    channel = {
        "kind": "binned",
        "extended": extended,
        "data": [0, 24, 12],
        "background": {
            "floored": {"template": [2, 25, 10], "floor": 0, "systematics": {"k": {"shape": shape}}},
            "rest": {"template": [1, 1, 1], "scale": "a"},
        },
    }
    analysis = one_channel(channel, {"a": {"value": 1, "fixed": True}}, nuisances={"k": "normal"})
    assert min(analysis.nll({"k": -0.4 + step}) for step in (-1e-3, 1e-3)) > analysis.nll({"k": -0.4})
    best = analysis.fit()
    assert (best.parameters["k"].value, best.nll) == pytest.approx((-0.4, analysis.nll({"k": -0.4})), abs=1e-6)
    assert best.parameters["k"].error is None  # the slope jumps by 5, so no parabola describes it
    assert any("kink" in note for note in best.notes)


def test_a_shape_whose_integral_has_a_kink_that_moves_with_both_variables():
    formula = "integral(min(x / 20, where(t < 0.5, t, 1 - t)), t, 0, 1)"  # y − y², with y = x/20
    channel = {"kind": "unbinned", "observable": "x", "extended": False, "data": [4]}
    analysis = one_channel(channel | {"signal": {"all": {"shape": {"formula": formula}}}}, {"unused": 1}, **RANGE)
    area = integrate.quad(lambda x: x / 20 - (x / 20) ** 2, 0, 10)[0]
    assert analysis.nll() == pytest.approx(-np.log(0.16 / area), abs=1e-5)


def test_a_toy_limit_whose_nuisance_moves_fast_along_the_scan():
    values = [0.6, 1, 0.4, 0.9, 0.7, 1.2, 0.5, 0.8]
    channel = {"kind": "gaussian", "data": {"columns": {"y": values}}, "measured": "y", "model": "mu"}
    channel |= {"sigma": "s", "method": "likelihood"}
    found = one_channel(channel, {"mu": 1, "s": {"value": 1, "min": 0}}, poi="mu").limit(toys=4000)
    assert found.method == "toys"
    assert found.observed == pytest.approx(stats.t.ppf(0.95, 7, np.mean(values), stats.sem(values)), abs=0.03)


@pytest.mark.parametrize("kind", ["gaussian", "unbinned"])
def test_a_spread_fitted_to_few_values_gives_students_interval_by_default(kind):
    values = [4.1, 5.3, 4.6, 5.9, 5.2]
    normal = {"signal": {"all": {"shape": {"normal": {"mean": "m", "sigma": "s"}}}}}
    channel = {
        "gaussian": {"measured": "x", "model": "m", "sigma": "s", "method": "likelihood"},
        "unbinned": {"observable": "x", "extended": False, **normal},
    }[kind] | {"kind": kind, "data": {"columns": {"x": values}}}
    found = one_channel(channel, {"m": 5, "s": {"value": 1, "min": 0}}, **RANGE if kind == "unbinned" else {})
    interval = found.interval(poi="m", toys=3000)
    expected = stats.t.interval(0.6827, 4, np.mean(values), stats.sem(values))
    assert (interval.lower, interval.upper) == pytest.approx(expected, abs=0.025)  # the formulas are 0.06 too narrow


@pytest.mark.parametrize(
    "effect", ["1e200%", {"norm": {"up": 1e308, "down": 0.5}}, {"shape": {"up": [1e308, 1], "down": [1, 1]}}]
)
def test_a_huge_systematic_is_refused(effect):
    signal = {"s": {"template": [5, 6], "scale": "mu", "systematics": {"t": effect}}}
    channels = {"c": {"kind": "binned", "data": [5, 7], "signal": signal}}
    with pytest.raises(likespec.InputError, match="the size of a number has a limit"):
        likespec.load({"likespec": 1, "parameters": {"mu": 1}, "nuisances": {"t": "normal"}, "channels": channels})
