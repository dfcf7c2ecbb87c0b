"""Sixteen ways in which likelihood fits go wrong, each on the smallest input that shows it."""

import math

import numpy as np
import pytest
from scipy import stats

import likespec
from small_specs import one_channel, search

ASYMPTOTIC = {"method": "asymptotic"}
POSITIVE = {"value": 1, "min": 0}


def load_text(tmp_path, text):
    (tmp_path / "spec.yaml").write_text(text)
    return likespec.load(tmp_path / "spec.yaml")


@pytest.mark.parametrize(("signal", "limit"), [(5, 2.2826), (0.5, 22.826)])
def test_no_default_bound_stops_a_limit(signal, limit):
    known = {"template": [20], "scale": "side"}
    analysis = search([signal], known, [20], nuisances={"side": {"poisson": {"count": (20 / 3) ** 2}}})
    assert analysis.limit(**ASYMPTOTIC).observed == pytest.approx(limit, rel=1e-4)
    assert analysis.cls(at=5 / signal, **ASYMPTOTIC).observed == pytest.approx(0.369126, rel=1e-5)


def test_no_default_bound_holds_the_best_fit_and_a_stated_one_is_flagged():
    analysis = search([1], [100], [150])
    mu, interval = analysis.fit().parameters["mu"], analysis.interval(**ASYMPTOTIC)
    assert (mu.value, mu.error) == pytest.approx((50, math.sqrt(150)))
    assert (interval.lower, interval.upper) == pytest.approx((50 - 11.92, 50 + 12.58), abs=0.01)
    assert analysis.significance(**ASYMPTOTIC).z == pytest.approx(math.sqrt(2 * (150 * math.log(1.5) - 50)))

    capped = search([1], [100], [150], mu={"value": 1, "max": 10})
    assert capped.fit().parameters["mu"].at_bound
    assert any("bound" in note for note in capped.significance(**ASYMPTOTIC).notes)
    with pytest.raises(likespec.InferenceError, match="upper bound of 'mu', 10"):
        capped.limit(**ASYMPTOTIC)


def test_the_default_limit_is_exact_at_low_counts():
    analysis = search([1], [1e-9], [0], mu=POSITIVE)
    assert analysis.limit().observed == pytest.approx(-math.log(0.05), rel=0.01)
    assert analysis.limit(**ASYMPTOTIC).observed == pytest.approx(1.921, abs=0.001)


def test_cls_survives_tails_that_underflow():
    analysis = search([10], [10_000], [6000])
    assert analysis.cls(**ASYMPTOTIC).observed == pytest.approx(0.018215, rel=1e-4)
    assert analysis.limit(**ASYMPTOTIC).observed == pytest.approx(0.7480, rel=1e-3)


@pytest.mark.parametrize("kind", [{"kind": "unbinned"}, {"kind": "binned", "bins": 4}])
@pytest.mark.parametrize("weight", [1, 2])
def test_weights_enter_the_error(kind, weight):
    data = {"columns": {"x": np.linspace(0.001, 0.999, 1000), "w": np.full(1000, weight)}, "weight": "w"}
    channel = {**kind, "observable": "x", "data": data, "signal": {"all": {"yield": "n", "shape": "uniform"}}}
    n = one_channel(channel, {"n": 500}, observables={"x": {"range": [0, 1]}}).fit().parameters["n"]
    assert (n.value, n.error) == pytest.approx((1000 * weight, weight * math.sqrt(1000)), rel=1e-4)


def test_a_shape_is_integrated_over_its_bins():
    counts = 10_000 * np.diff(stats.norm.cdf(np.arange(-6, 7)))
    peak = {"yield": "n", "shape": {"normal": {"mean": 0, "sigma": "sigma"}}}
    channel = {"kind": "binned", "observable": "x", "bins": 12, "data": counts, "signal": {"all": peak}}
    best = one_channel(channel, {"n": 5000, "sigma": 2}, observables={"x": {"range": [-6, 6]}}).fit()
    assert best.parameters["sigma"].value == pytest.approx(1, abs=1e-6)


def test_a_sideband_fit_gives_the_yield_of_the_whole_range():
    events = np.concatenate([np.linspace(0.01, 2.99, 300), np.linspace(7.01, 9.99, 300), [5.0]])
    flat = {"yield": "n", "shape": "uniform"}
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "fit_ranges": [[0, 3], [7, 10]],
        "data": events,
        "signal": {"all": flat},
    }
    best = one_channel(channel, {"n": 500}, observables={"x": {"range": [0, 10]}}).fit()
    assert (best.parameters["n"].value, best.parameters["n"].error) == pytest.approx(
        (1000, 1000 / math.sqrt(600)), rel=1e-4
    )
    assert any("yields refer to all" in note for note in best.notes)


def test_scalars_follow_yaml_1_2(tmp_path):
    text = "likespec: 1\ntitle: 1:30\nparameters: {on: 1.0e3}\n"
    text += "channels:\n  NO: {kind: counting, data: 010, signal: {yes: {yield: 1e-3 * on}}}\n"
    analysis = load_text(tmp_path, text)
    assert (analysis.spec.title, list(analysis.spec.channels)) == ("1:30", ["NO"])
    assert analysis.fit().parameters["on"].value == pytest.approx(10_000)


def test_a_repeated_name_is_an_error(tmp_path):
    text = "likespec: 1\nnuisances: {a: normal}\nchannels:\n  c:\n    kind: counting\n    data: 20\n"
    text += "    background:\n      b: {yield: 20, systematics: {a: 10%, a: 50%}}\n"
    with pytest.raises(likespec.InputError, match=r"spec.yaml:8:44: .*'a'"):
        load_text(tmp_path, text)


def test_an_empty_bin_changes_nothing_unless_it_holds_an_event():
    analysis = search([4, 0, 2], [10, 0, 5], [13, 0, 8])
    interval = analysis.interval(**ASYMPTOTIC)
    assert (interval.lower, interval.value, interval.upper) == pytest.approx((0.2908, 1, 1.8203), abs=1e-4)
    assert analysis.cls(**ASYMPTOTIC).observed == pytest.approx(0.545681, rel=1e-5)
    assert analysis.limit(**ASYMPTOTIC).observed == pytest.approx(2.4578, rel=1e-4)
    assert analysis.gof(**ASYMPTOTIC).dof == 1
    with pytest.raises(likespec.InputError, match=r"bin 1 .* of channel 'search'"):
        search([4, 0, 2], [10, 0, 5], [13, 1, 8])


def test_a_factor_of_zero_is_refused_on_loading():
    known = {"template": [20], "systematics": {"xsec": {"norm": {"up": 2, "down": 0}}}}
    with pytest.raises(likespec.InputError, match=r"known.*xsec.*down"):
        search([1], known, [20], nuisances={"xsec": "normal"})


@pytest.mark.parametrize("minimizer", [{}, {"minimizer": "minuit"}])
def test_a_fit_stops_where_a_rate_reaches_zero(minimizer):
    best = search([3, 1], [2, 10], [0, 8], mu={"value": 1, "min": -5, "max": 5}, **minimizer).fit()
    assert best.parameters["mu"].value == pytest.approx(-2 / 3, abs=1e-5)
    assert best.parameters["mu"].error is None
    assert any("edge" in note and "bin 0" in note for note in best.notes)


def test_a_variation_stops_where_its_bin_reaches_zero():
    varied = {"template": [2], "systematics": {"a": {"shape": {"up": [3.5], "down": [0.5]}}}}
    best = one_channel(
        {"kind": "binned", "data": [0], "background": {"b": varied}}, {}, nuisances={"a": "normal"}
    ).fit()
    assert best.parameters["a"].value == pytest.approx(-4 / 3, abs=1e-5)


@pytest.mark.parametrize(("theta", "expected"), [(-1, 40), (1, 55)])
def test_the_sides_of_an_asymmetric_uncertainty_stay_apart(theta, expected):
    known = {"template": [50], "systematics": {"a": {"norm": {"up": 1.1, "down": 0.8}}}}
    best = search([1], known, [60], nuisances={"a": "normal"}).fit(fix={"a": theta})
    assert best.yields["search"]["known"].postfit.value == pytest.approx(expected)


def test_sigma_is_not_taken_for_a_variance():
    channel = {
        "kind": "gaussian",
        "data": {"columns": {"y": [10, 16], "s": [2, 4]}},
        "measured": "y",
        "model": "m",
        "sigma": "s",
    }
    best = one_channel(channel, {"m": 0}).fit()
    assert (best.parameters["m"].value, best.parameters["m"].error, best.deviance) == pytest.approx(
        (11.2, math.sqrt(3.2), 1.8)
    )


def test_fixed_parameters_use_no_degree_of_freedom():
    known = {"template": [40, 30, 20], "scale": "k"}
    test = search([5, 10, 5], known, [52, 35, 31], parameters={"k": {"value": 1, "fixed": True}}).gof(**ASYMPTOTIC)
    assert (test.statistic, test.dof, test.p_value) == pytest.approx((2.8926, 2, 0.2354), abs=1e-4)


def test_a_parameter_at_its_bound_gets_an_interval_and_no_error():
    bounded = search([5], [20], [15], mu=POSITIVE)
    mu, interval = bounded.fit().parameters["mu"], bounded.interval(**ASYMPTOTIC)
    assert (mu.value, mu.error, mu.at_bound) == (0, None, True)
    assert (interval.lower, interval.upper) == pytest.approx((0, 0.3553), abs=1e-4)
    free = search([5], [20], [15]).fit().parameters["mu"]
    assert (free.value, free.error) == pytest.approx((-1, math.sqrt(15) / 5), rel=1e-4)
