from dataclasses import replace

import numpy as np
import pytest

import likespec
from likespec.fit.minimize import minimize
from likespec.model.build import build_likelihood
from likespec.stats.study import Setting


def setting(spec, **options):
    spec = likespec.load({"likespec": 1, **spec}).spec
    return Setting(spec, build_likelihood(spec), options)


def templates(nuisances, **mu):
    generator = np.random.default_rng(0)
    background = np.array([40, 15, 6, 2, 0.7])
    systematics = {
        f"n{i}": {"shape": {side: (background * generator.normal(1, 0.06, 5)).tolist() for side in ("up", "down")}}
        for i in range(nuisances)
    }
    channel = {
        "kind": "binned",
        "data": [40, 15, 6, 2, 1],
        "signal": {"new": {"template": [0, 1, 2, 2, 1], "scale": "mu"}},
        "background": {"known": {"template": background.tolist(), "systematics": systematics}},
    }
    nuisances = dict.fromkeys(systematics, "normal")
    return setting({"parameters": {"mu": {"value": 0.3, **mu}}, "nuisances": nuisances, "channels": {"c": channel}})


def assert_agrees_with_single_fits(objective, start, count=40):
    objective = objective.on(objective.likelihood.sample(start, count, np.random.default_rng(1)))
    fits = minimize(objective, start)
    singles = [minimize(objective.on(objective.data.take([i])), start).best for i in range(count)]
    assert fits.converged.all()
    assert ((objective.lower <= fits.points) & (fits.points <= objective.upper)).all()
    assert fits.values == pytest.approx([own.value for own in singles], abs=2e-5)


@pytest.mark.parametrize("nuisances", [2, 12])
@pytest.mark.parametrize("bounds", [{"min": 0, "max": 1}, {}], ids=["bounds", "edges"])
def test_batched_fits_agree_with_single_ones(nuisances, bounds):
    own = templates(nuisances, **bounds)
    assert_agrees_with_single_fits(own.objective, own.start)


def test_minuit():
    own = templates(2, min=0)
    assert_agrees_with_single_fits(replace(own.objective, minimizer="minuit"), own.start, count=4)


def test_each_toy_searches_the_grid():
    columns = {"x": list(range(20)), "y": [0] * 20}
    model = "1.5 * exp(-(x - centre)**2 / 4)"
    channel = {"kind": "gaussian", "data": {"columns": columns}, "measured": "y", "model": model, "sigma": 1}
    spec = {"parameters": {"centre": {"value": 9, "min": 0, "max": 19}}, "channels": {"c": channel}}
    own = setting(spec, grid={"centre": {"range": [0, 19], "points": 39}})
    assert_agrees_with_single_fits(own.objective, own.start, count=12)


def test_held_values_are_kept_and_impossible_data_give_inf():
    channel = {"kind": "counting", "data": 6, "signal": {"new": {"yield": "a * b"}}}
    own = setting({"parameters": {"a": {"value": 1, "fixed": True}, "b": 1}, "channels": {"c": channel}})
    fits = minimize(own.objective, np.array([[2.0, 1], [3, 0], [0, 1]]))
    assert fits.points[:2] == pytest.approx(np.array([[2, 3], [3, 2]]))
    assert fits.values == pytest.approx([0, 0, np.inf], abs=1e-9)
    assert fits.converged.tolist() == [True, True, False]


def test_a_minimum_on_a_floor_and_on_an_edge():
    """The deficit drives μ to −1, where the empty bin expects nothing, and θ to −0.5, where its template ends."""
    floored = {"template": [0, 3], "floor": 0, "systematics": {"t": {"shape": {"up": [0, 9], "down": [0, -3]}}}}
    channel = {"kind": "binned", "data": [0, 5], "signal": {"s": {"template": [1, 5], "scale": "mu"}}}
    channel["background"] = {"b": {"template": [1, 20]}, "floored": floored}
    spec = {"likespec": 1, "parameters": {"mu": 1}, "nuisances": {"t": "normal"}, "channels": {"c": channel}}
    fit = likespec.load(spec).fit()
    assert (fit.parameters["mu"].value, fit.parameters["t"].value) == pytest.approx((-1, -0.5), abs=1e-6)
    assert fit.nll == pytest.approx(15 - 5 * np.log(15) + np.log(120) + 0.125 + np.log(2 * np.pi) / 2, abs=1e-6)
    assert fit.parameters["mu"].error is None
