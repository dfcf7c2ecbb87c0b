"""The search for other minima, against closed forms and scans in NumPy."""

from dataclasses import replace

import numpy as np
import pytest

import likespec
from likespec.fit.minimize import minimize
from likespec.fit.objective import Objective
from likespec.fit.solvers.rough import rough_fits
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset
from small_specs import one_channel, search

X = np.linspace(0, 10, 101)


def curve(y, model, parameters, x=X, sigma=1.0, **more):
    table = {"columns": {"x": x.tolist(), "y": y.tolist()}}
    errors = {"sigma": sigma} if sigma else {}
    return one_channel(
        {"kind": "gaussian", "data": table, "measured": "y", "model": model, **errors}, parameters, **more
    )


def values(analysis):
    return {name: estimate.value for name, estimate in analysis.fit().parameters.items()}


def bump(place, width):
    return np.exp(-0.5 * ((X - place) / width) ** 2)


def toys_of(analysis, count):
    likelihood = analysis.likelihood()
    table = likelihood.parameters
    data = likelihood.sample(table.start, count, np.random.default_rng(1))
    return Objective(likelihood, data, ~table.fixed, table.lower, table.upper), table.start


@pytest.mark.parametrize("is_bounded", [True, False])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_far_peak_is_found_in_any_units(unit, is_bounded):
    place = {"value": 2 * unit} | ({"min": 0, "max": 10 * unit} if is_bounded else {})
    model, y = f"height * exp(-0.5 * ((x - place) / {0.2 * unit})**2)", 2 * bump(2, 0.2) + 5 * bump(8.03, 0.2)
    best = values(curve(y / unit, model, {"height": 1 / unit, "place": place}, X * unit, 1 / unit))
    assert (best["height"] * unit, best["place"] / unit) == pytest.approx((5, 8.03), rel=1e-4)


@pytest.mark.parametrize(
    ("sigma", "options"),
    [(1.0, {}), (None, {}), (1.0, {"minimizer": "minuit"})],
    ids=["weighted", "ordinary", "minuit"],
)
def test_a_frequency_without_bounds_is_found_many_valleys_away(sigma, options):
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 80))
    y = np.random.default_rng(1).normal(4 * np.sin(9 * x + 1))
    frequencies = np.linspace(8.9, 9.1, 2001)
    squares = [np.linalg.lstsq(np.column_stack([np.sin(w * x), np.cos(w * x)]), y)[1][0] for w in frequencies]
    best = values(curve(y, "a * sin(w * x + phase)", {"a": 1, "w": 2, "phase": 0}, x, sigma, **options))
    assert abs(best["w"]) == pytest.approx(frequencies[np.argmin(squares)], abs=2e-4)


def test_two_clear_peaks_change_places():
    model = "a * exp(-0.5 * ((x - p) / 0.4)**2) + b * exp(-0.5 * ((x - q) / 0.42)**2)"
    best = values(curve(30 * bump(3, 0.4) + 20 * bump(7, 0.42), model, {"a": 20, "b": 30, "p": 7, "q": 3}))
    assert best == pytest.approx({"a": 30, "b": 20, "p": 3, "q": 7}, rel=1e-4)


def test_the_second_root_of_a_quadratic_is_reported():
    analysis = curve(np.array([3.0]), "c**2 + 2 * c", {"c": 0}, np.zeros(1), 0.1)
    ends = np.ravel(analysis.infer("interval", poi="c", method="asymptotic").pieces)
    assert ends == pytest.approx(-1 + np.sqrt([4.1, 3.9, 3.9, 4.1]) * [-1, -1, 1, 1], abs=1e-4)


def peak_on_flat(events, width, **changes):
    channel = {
        "kind": "unbinned",
        "observable": "x",
        "data": events.tolist(),
        "signal": {"peak": {"yield": "n", "shape": {"normal": {"mean": "place", "sigma": "width"}}}},
        "background": {"flat": {"yield": "b", "shape": "uniform"}},
    }
    parameters = {"n": {"value": 5, "min": 0}, "b": 50, "place": {"value": 2, "min": 0, "max": 10}, "width": width}
    return one_channel(channel, parameters | changes, observables={"x": {"range": [0, 10]}})


def test_a_spike_on_two_events_is_not_a_peak():
    """Its minimum is the lower one, by about 5."""
    events = np.concatenate([np.linspace(0.1, 9.9, 50), np.linspace(6.5, 7.5, 12), [4.0, 4.0001]])
    best = values(peak_on_flat(events, {"value": 0.5, "min": 0}))
    assert best["place"] == pytest.approx(7, abs=0.01)


def test_a_peak_a_thousand_times_narrower_than_the_range():
    events = np.concatenate([np.linspace(0.01, 9.99, 500), 7.777 + np.linspace(-0.01, 0.01, 15)])
    assert values(peak_on_flat(events, {"value": 0.01, "fixed": True}))["place"] == pytest.approx(7.777, abs=1e-3)


def test_toys_find_the_largest_fluctuation():
    parameters = {"height": {"value": 0.5, "min": 0}, "place": {"value": 5, "min": 1, "max": 9}}
    toys, start = toys_of(curve(0 * X, "height * exp(-0.5 * ((x - place) / 0.3)**2)", parameters), 200)
    shapes, y = bump(np.linspace(1, 9, 4001)[:, None], 0.3), toys.data[0].measured
    gains = np.maximum(y @ shapes.T, 0) ** 2 / (shapes**2).sum(axis=1)
    assert 2 * minimize(toys, start).values == pytest.approx((y**2).sum(axis=1) - gains.max(axis=1), abs=1e-3)


def test_toys_find_the_other_side_of_a_lopsided_nuisance():
    shape = {"up": [130, 100], "down": [120, 100]}
    background = {"template": [100, 100], "systematics": {"s": {"shape": shape}}}
    analysis = search([0, 10], background, [100, 110], nuisances={"s": "normal"})
    toys, start = toys_of(analysis, 200)
    scanned = analysis.likelihood().parameters.index["s"]
    profile = [
        minimize(toys.holding(scanned), np.where(np.arange(2) == scanned, s, start)).values
        for s in np.linspace(-4, 4, 161)
    ]
    assert (minimize(toys, start + 0.5).values < np.min(profile, axis=0) + 1e-3).all()


def test_a_peak_is_pulled_in_from_outside_of_the_data():
    model, pull = "height * exp(-0.5 * ((x - place) / 0.3)**2)", {"place": {"normal": {"mean": 12.5, "sigma": 1.5}}}
    best = values(curve(50 * bump(8, 0.3), model, {"height": {"value": 1, "min": 0}}, nuisances=pull))
    assert best["place"] == pytest.approx(8, abs=1e-3)


def test_two_decays_that_have_changed_roles_change_back():
    """From this start the fast part takes the slow decay, and the slow one stops at its bound."""
    parameters = {
        "a": {"value": 10, "min": 0},
        "b": {"value": 200, "min": 0},
        "fast": {"value": 4, "min": 0.02, "max": 5},
        "slow": {"value": 0.6, "min": 0.5, "max": 20},
    }
    y = 300 * np.exp(-X / 0.3) + 100 * np.exp(-X / 2.5)
    found = values(curve(y, "a * exp(-x / fast) + b * exp(-x / slow)", parameters))
    assert found == pytest.approx({"a": 300, "b": 100, "fast": 0.3, "slow": 2.5}, rel=1e-4)


def test_a_line_with_side_lobes_is_found_from_any_start():
    def line(centre, rabi):
        return 100 * rabi**2 * np.sinc(np.hypot(rabi, X - centre)) ** 2 * np.pi**2

    model = "100 * rabi**2 * sin(pi * sqrt(rabi**2 + (x - centre)**2))**2 / (rabi**2 + (x - centre)**2)"
    parameters = {"centre": {"value": 5, "min": 0, "max": 10}, "rabi": {"value": 1.3, "min": 0.1, "max": 3}}
    for centre, rabi in np.random.default_rng(2).uniform([1, 0.3], [9, 2.5], (8, 2)):
        assert values(curve(line(centre, rabi), model, parameters)) == pytest.approx({"centre": centre, "rabi": rabi})


@pytest.mark.parametrize("edge", ["1 / (1 + exp((x - place) / 0.05))", "(1 - tanh((x - place) / 0.1)) / 2"])
def test_an_edge_is_found_however_it_is_written(edge):
    """From this start the edge settles on the smaller of two steps."""
    y = 3.0 * (X < 2.05) + 8.0 * (X < 7.05) - 4.0 * (X < 4.05)
    parameters = {"height": 1, "level": 0, "place": {"value": 2, "min": 0, "max": 10}}
    assert values(curve(y, f"level + height * {edge}", parameters))["place"] == pytest.approx(7.05, abs=0.05)


@pytest.mark.parametrize("first", [2.0, 7.0])
def test_toys_find_the_larger_of_two_clear_peaks_from_either(first):
    parameters = {"height": 6, "place": {"value": first, "min": 1, "max": 9}}
    toys, start = toys_of(curve(0 * X, "height * exp(-0.5 * ((x - place) / 0.3)**2)", parameters), 50)
    y = toys.data[0].measured + 5.9 * bump(9 - first, 0.3)
    toys = toys.on(Dataset([replace(toys.data[0], measured=y)]))
    shapes = bump(np.linspace(1, 9, 16001)[:, None], 0.3)
    gains = (y @ shapes.T) ** 2 / (shapes**2).sum(axis=1)
    assert 2 * minimize(toys, start).values == pytest.approx((y**2).sum(axis=1) - gains.max(axis=1), abs=1e-3)


def test_rough_fits_follow_a_valley_that_an_amplitude_bends():
    """The data fix a·exp(−5k) well and k poorly, so that a changes by a factor of e¹⁰ along the valley."""
    x = np.linspace(4.99, 5.01, 9)
    analysis = curve(1e4 * np.exp(3 * (5 - x)), "a * exp(-k * x)", {"a": 1e4 * np.exp(5), "k": 1}, x)
    toys, start = toys_of(analysis, 1)
    fits, _ = rough_fits(toys.on(toys.likelihood.observed), start[None].copy(), 12)
    assert fits.points[0] == pytest.approx([1e4 * np.exp(15), 3], rel=1e-2)


def test_a_peak_that_runs_away_is_given_up(monkeypatch):
    """With a yield of 1 most starts lead out of the range, where the peak's normalisation loses its digits."""
    generator, evaluate, calls = np.random.default_rng(0), Likelihood.evaluate, []
    events = np.concatenate([generator.normal(3, 0.6, 170), generator.uniform(0, 10, 130)])
    analysis = peak_on_flat(events, {"value": 1, "min": 0}, place=2.5, b={"value": 80, "min": 0})
    monkeypatch.setattr(Likelihood, "evaluate", lambda *arguments: calls.append(1) or evaluate(*arguments))
    analysis.infer("scan", poi="n", values=[1])
    assert len(calls) < 5000


def test_a_plain_peak_among_events_gives_way_to_a_larger_one():
    generator = np.random.default_rng(0)
    peaks = [generator.normal(place, 0.05, size) for place, size in ((2, 500), (8, 1500))]
    events = np.concatenate([*peaks, generator.uniform(0, 10, 5000)])
    fit = peak_on_flat(events, {"value": 0.05, "fixed": True}, n={"value": 400, "min": 0}, b=5000).fit()
    assert fit.parameters["place"].value == pytest.approx(peaks[1].mean(), abs=0.005)


@pytest.mark.parametrize("count", [103, 106, 110])
def test_a_shallow_valley_beyond_the_kink_of_an_interpolation_is_found(count):
    """Both sides raise the yield, and the start leads to the side that raises it less."""
    shape = {"up": [101.5], "down": [102.5], "interpolation": "code0"}
    background = {"b": {"template": [100], "systematics": {"a": {"shape": shape}}}}
    channel = {"kind": "binned", "data": [count], "background": background}
    nuisance = {"value": 0.1, "normal": {"mean": 0, "sigma": 1}}
    found = likespec.load({"likespec": 1, "nuisances": {"a": nuisance}, "channels": {"c": channel}}).fit()
    a = np.linspace(-1, 1, 200001)
    rates = 100 + np.where(a > 0, 1.5, -2.5) * a
    assert found.parameters["a"].value == pytest.approx(
        a[np.argmin(rates - count * np.log(rates) + a**2 / 2)], abs=1e-4
    )
