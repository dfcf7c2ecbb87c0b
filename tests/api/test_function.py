"""The likelihood as a plain function, and the model at any point, against SciPy."""

import pickle

import numpy as np
import pytest
from iminuit import Minuit
from scipy import optimize, stats

import likespec

EVENTS = np.array([0.3, 1.1, 1.9, 2.0, 2.2, 3.7])


def analysis(**mu):
    counts = {"kind": "binned", "data": [12, 7], "signal": {"s": {"template": [4, 1], "scale": "mu"}}}
    counts["background"] = {"b": {"template": [5, 5], "systematics": {"rate": "10%"}}}
    events = {
        "kind": "unbinned",
        "observable": "x",
        "data": EVENTS,
        "background": {"b": {"yield": 4, "shape": "uniform"}},
    }
    events["signal"] = {"s": {"yield": "2 * mu", "shape": {"normal": {"mean": 2, "sigma": 0.8}}}}
    spec = {"likespec": 1, "observables": {"x": {"range": [0, 4]}}, "nuisances": {"rate": "normal"}}
    return likespec.load(
        spec | {"parameters": {"mu": {"value": 1, "min": 0, **mu}}, "channels": {"counts": counts, "events": events}}
    )


def peak(x):
    return stats.truncnorm.pdf(x, -2.5, 2.5, 2, 0.8)


def by_hand(point):
    mu, rate = point
    counts = stats.poisson.logpmf([12, 7], mu * np.array([4, 1]) + 5 * 1.1**rate).sum()
    return -(counts + stats.norm.logpdf(rate) + np.log(2 * mu * peak(EVENTS) + 1).sum() - 2 * mu - 4)


def test_values_and_gradients_of_points_and_batches():
    model = analysis()
    nll, points = pickle.loads(pickle.dumps(model.function())), np.array([[1.5, 0.3], [0.2, -1.5]])
    assert (nll.names, nll.start.tolist(), nll.bounds) == (["mu", "rate"], [1, 0], [(0, np.inf), (-np.inf, np.inf)])
    assert np.diff(nll(points)) == pytest.approx(np.diff(list(map(by_hand, points))))
    assert nll(points[0]) == pytest.approx(model.nll(nll.values(points[0])))
    slopes = np.array([optimize.approx_fprime(point, by_hand, 1e-7) for point in points])
    assert nll.gradient(points) == pytest.approx(slopes, abs=1e-5)
    assert nll.log_likelihood([[-0.1, 0], [np.nan, 0]]).tolist() == [-np.inf] * 2


def test_minuit_takes_its_names_limits_and_errors():
    nll = analysis().function(fix={"rate": 0}, channels=["counts"])
    minuit = Minuit(nll, nll.start, grad=nll.gradient, name=nll.names).migrad().hesse()
    best = optimize.brentq(lambda mu: 48 / (4 * mu + 5) + 7 / (mu + 5) - 5, 0, 9)
    error = (12 * 16 / (4 * best + 5) ** 2 + 7 / (best + 5) ** 2) ** -0.5
    assert (minuit.values["mu"], minuit.errors["mu"]) == pytest.approx((best, error), rel=0.02)
    assert minuit.limits["mu"] == Minuit(nll, nll.start).limits[0] == (0, np.inf)


def test_expectations_and_densities():
    model, x = analysis(), np.array([[0.5, 2], [3, 5]])
    assert model.expected("counts", {"mu": 2, "rate": 1}) == pytest.approx([13.5, 7.5])
    assert model.expected("counts", {"mu": 2}, component="s") == pytest.approx([8, 2])
    assert model.density("events", "s", x) == pytest.approx(peak(x))
    assert model.expected("events", {"mu": 3}, at=x) == pytest.approx(6 * peak(x) + (x < 4))


def test_a_blind_parameter_and_a_wrong_shape_are_refused():
    blind = analysis(blind={"phrase": "a heron", "scale": 0.1})
    for ask in (blind.function, lambda: blind.expected("counts")):
        with pytest.raises(likespec.InferenceError, match="is blind"):
            ask()
    with pytest.raises(likespec.InputError, match=r"a point has the shape \(2,\)"):
        analysis().function()([1, 2, 3])
