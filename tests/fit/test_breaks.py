"""Kinks and steps that move with a parameter, against closed forms and exhaustive searches."""

import numpy as np
import pytest
from scipy import optimize

from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.problems import InferenceError
from small_specs import one_channel

UNIFORM = np.random.default_rng(1).uniform(2, 6, 40)
X = np.linspace(0, 10, 30)
NOISE = np.random.default_rng(2).normal(0, 0.3, 30)


def load(shape, parameters, data, limits=(0, 10), events=None, **options):
    component = {"shape": {"formula": shape} if isinstance(shape, str) else shape} | (
        {"yield": events} if events else {}
    )
    channel = {"kind": "unbinned", "observable": "x", "data": list(data), "signal": {"s": component}}
    channel |= options if events else {"extended": False}
    observables = {"x": {"range": list(limits)}}
    return one_channel(channel, parameters, observables=observables)


def rows(model, parameters, y):
    channel = {"kind": "gaussian", "data": {"columns": {"x": X, "y": y}}, "measured": "y", "model": model, "sigma": 0.3}
    return one_channel(channel, parameters)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_laplace_law_has_the_median_and_the_mean_deviation(unit):
    x = np.random.default_rng(3).laplace(5, 0.7, 201) * unit
    fit = load("exp(-abs(x - c) / s)", {"c": 4 * unit, "s": unit}, x, (-50 * unit, 50 * unit)).fit()
    c, s, scale = fit.parameters["c"], fit.parameters["s"], np.abs(x - np.median(x)).mean()
    assert (c.value, s.value) == pytest.approx((np.median(x), scale), rel=1e-6)
    assert (c.error, s.error) == pytest.approx([scale / np.sqrt(201)] * 2, rel=1e-4)


def test_the_information_at_a_cusp_is_the_variance_of_the_score():
    forecast = load("exp(-abs(x - c) / 0.2)", {"c": 5}, [5], events=900).information(at={"c": 5})
    assert forecast.errors["c"] == pytest.approx(0.2 / 30, rel=1e-5)


def test_a_smooth_joint_is_no_kink():
    analysis = load({"crystal_ball": {"mean": "m", "sigma": "s", "alpha": 1, "n": 3}}, {"m": 4, "s": 1}, UNIFORM)
    assert not analysis.likelihood().moving_breaks.any()


@pytest.mark.parametrize(
    ("formula", "start", "ends"),
    [
        ("(x >= a) * (x <= b)", {"a": 1, "b": 8}, lambda a, b: (a, b)),
        ("(x >= a) * (x <= b)", {"a": 1, "b": 4}, lambda a, b: (a, b)),
        ("where(abs(x - a) < b, 1, 0)", {"a": 5, "b": 4}, lambda a, b: (a - b, a + b)),
        ("where(x > a, 1, 0) * where(x < a * exp(b), 1, 0)", {"a": 1, "b": 2}, lambda a, b: (a, a * np.exp(b))),
    ],
)
def test_both_ends_rest_on_the_outermost_events(formula, start, ends):
    a, b = load(formula, start, UNIFORM).fit().parameters.values()
    assert ends(a.value, b.value) == pytest.approx((UNIFORM.min(), UNIFORM.max()), rel=1e-6)
    assert a.error is b.error is None


def test_a_lower_end_leaves_the_other_errors_as_if_it_were_known():
    x = 2 + np.random.default_rng(4).exponential(1, 100)
    analysis = load("where(x >= start, exp(-x / tau), 0)", {"start": 1, "tau": 2}, x, (0, 60))
    tau = analysis.fit().parameters["tau"]
    assert (tau.value, tau.error) == pytest.approx((x.mean() - x.min()) * np.array([1, 0.1]), rel=1e-5)
    with pytest.raises(InferenceError, match="'start' is infinite"):
        analysis.information()


@pytest.mark.parametrize(("upper", "has_error"), [(7, False), (5.5, True)])
def test_an_end_point_beyond_the_range_is_regular(upper, has_error):
    x = 6 * np.sqrt(1 - np.random.default_rng(5).random(500) ** (2 / 3))
    fit = load({"argus": {"endpoint": "end", "slope": 0}}, {"end": 6.5}, x[x < upper], (0, upper)).fit()

    def nll(end):
        area = end**2 * (1 - max(1 - (upper / end) ** 2, 0) ** 1.5)
        return -np.log(np.sqrt(1 - (x[x < upper] / end) ** 2) / area).sum()

    best = optimize.minimize_scalar(nll, bounds=(x[x < upper].max(), 8), options={"xatol": 1e-9}).x
    assert fit.parameters["end"].value == pytest.approx(best, abs=1e-4)
    assert (fit.parameters["end"].error is not None) == has_error


def test_every_toy_of_a_step_reaches_the_best_of_all_events():
    likelihood = load(
        "where(x < k, h, 1)", {"k": {"value": 4, "min": 1, "max": 9}, "h": 3}, np.tile(UNIFORM, 4)
    ).likelihood()
    table = likelihood.parameters
    toys = likelihood.sample(table.start, 50, np.random.default_rng(6))
    fits = minimize(Objective(likelihood, toys, ~table.fixed, table.lower, table.upper), table.start, is_near=True)
    x = np.sort(toys[0].columns[0])
    depths = []
    for below in (np.arange(160.0), np.arange(1.0, 161)):  # the step just before each event, and just after it
        with np.errstate(all="ignore"):
            depth = -below * np.log(below / 160 / x) - (160 - below) * np.log((160 - below) / 160 / (10 - x))
        depths.append(np.where((x > 1) & (x < 9), depth, np.inf).min(axis=1))
    assert fits.converged.all()
    assert fits.values == pytest.approx(np.minimum(*depths), abs=1e-4)


@pytest.mark.parametrize(("last", "end"), [(40, 6.4), (130, 6.5)])
def test_a_binned_end_point_lies_within_a_bin_or_on_its_edge(last, end):
    counts = [50] * 12 + [last] + [0] * 7
    fit = load("where(x < end, 1, 0)", {"end": 8, "n": 500}, counts, events="n", kind="binned", bins=20).fit()
    assert fit.parameters["end"].value == pytest.approx(end, abs=1e-5)
    share = 1 - 6 / end  # of the events in the last bin, a binomial one
    error = end**2 / 6 * np.sqrt(share * (1 - share) / sum(counts))
    assert fit.parameters["end"].error == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_a_broken_line_has_the_best_knee(seed):
    y = 1 + 0.2 * X + 0.4 * np.maximum(X - 4.3, 0) + np.random.default_rng(seed).normal(0, 0.3, 30)
    fit = rows("a + b * x + c * max(x - k, 0)", {"a": 0, "b": 0, "c": 1, "k": 7}, y).fit()
    designs = (np.column_stack([X**0, X, np.maximum(X - k, 0)]) for k in np.linspace(0, 10, 2901)[1:-1])
    assert fit.deviance == pytest.approx(min(np.linalg.lstsq(d, y)[1][0] for d in designs) / 0.09, abs=1e-3)


def test_a_change_point_lies_between_two_rows():
    y = NOISE + 2 * (X > 4.3)
    a, _, k = rows("where(x < k, a, b)", {"a": 0, "b": 1, "k": 7}, y).fit().parameters.values()
    assert (a.value, a.error) == pytest.approx((y[:13].mean(), 0.3 / np.sqrt(13)))
    assert X[12] < k.value < X[13] and k.error is None


def test_the_interval_of_an_end_point_comes_from_toys():
    found = load("where(x <= end, 1, 0)", {"end": 8}, UNIFORM).interval(poi="end", cl=0.9, toys=2000)
    assert found.method == "toys"
    assert found.lower == pytest.approx(UNIFORM.max())
    assert found.upper == pytest.approx(UNIFORM.max() / 0.1 ** (1 / 40), abs=3 * found.upper_error)
    assert found.upper_error < 0.015


@pytest.mark.parametrize("poi", ["c", "s"])
def test_a_kink_needs_no_toys(poi):
    x = np.random.default_rng(3).laplace(5, 0.7, 201)
    assert load("exp(-abs(x - c) / s)", {"c": 4, "s": 1}, x, (-50, 50)).interval(poi=poi).method == "asymptotic"


def test_a_threshold_law_has_no_slope_below_its_threshold():
    k = rows("2 * sqrt(max(x - k, 0))", {"k": 3}, 2 * np.sqrt(np.maximum(X - 4.3, 0))).fit().parameters["k"]
    assert (k.value, k.error) == pytest.approx((4.3, 0.3 / np.sqrt((1 / (X[X > 4.3] - 4.3)).sum())), rel=1e-4)
