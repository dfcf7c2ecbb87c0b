"""Toys that start from the polynomial end where each would end alone."""

import numpy as np
import pytest
from scipy.integrate import quad

import likespec
from likespec.expressions.functions import exp_moment
from likespec.fit.local import local_minima, local_minimum
from likespec.fit.solvers.polynomial_rates import fits_by_polynomial
from likespec.stats.study import Setting


def toys_of(events, mu):
    channel = {
        "kind": "binned",
        "observable": "x",
        "bins": 20,
        "data": [events / 20] * 20,
        "signal": {"peak": {"yield": "100 * mu", "shape": {"normal": {"mean": 2, "sigma": 0.1}}}},
        "background": {"rest": {"yield": "n", "shape": {"power_law": {"index": "b"}}}},
    }
    channel["signal"]["peak"]["systematics"] = {"efficiency": "10%"}
    spec = {"likespec": 1, "observables": {"x": {"range": [1, 3]}}, "nuisances": {"efficiency": "normal"}}
    analysis = likespec.load(spec | {"parameters": {"mu": mu, "n": events, "b": -1}, "channels": {"one": channel}})
    setting = Setting(analysis.spec, analysis.likelihood(), {})
    data = analysis.likelihood().sample(setting.start, 300, np.random.default_rng(2))
    return setting.objective.on(data), np.tile(setting.start, (300, 1))


@pytest.mark.parametrize(
    ("events", "mu", "shares"),
    [(20_000, 1, (0.7, 1)), (20_000, {"value": 0, "min": 0}, (0.2, 0.7)), (100, 1, (0, 0))],
    ids=["well filled", "at a bound", "few events"],
)
def test_the_shortcut_changes_no_minimum(events, mu, shares):
    toys, starts = toys_of(events, mu)
    with np.errstate(all="ignore"):
        assert shares[0] <= fits_by_polynomial(toys, starts.copy()).converged.mean() <= shares[1]
        fits = local_minima(toys, starts)
        alone = [local_minimum(toys.on(toys.data.take([row])), starts[0]).value for row in range(25)]
    assert fits.converged.all()
    assert fits.values[:25] == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("k", [0, 1, 2])
@pytest.mark.parametrize("largest", [0, 1e-3, 0.99, 30])
def test_moments_of_many_exponentials(k, largest):
    z = np.linspace(-largest, largest, 1000)
    expected = [quad(lambda t, at=at: t**k * np.exp(at * t), 0, 1, epsabs=0)[0] for at in z[::111]]
    assert exp_moment.function(np.float64(k), z)[::111] == pytest.approx(expected, rel=1e-13)
