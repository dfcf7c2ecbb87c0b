"""Minima in the kink of an interpolation, on an edge, and on a fold."""

import itertools

import numpy as np
import pytest
from scipy.optimize import brentq, minimize

import likespec
from likespec.fit.local import local_minimum
from likespec.fit.objective import Objective

SIGNAL, BACKGROUND = np.array([2.0, 10, 25, 8]), np.array([400.0, 300, 200, 100])


def load(**spec):
    return likespec.load({"likespec": 1, **spec})


def piecewise_model(seed):
    """A spec with a nuisance of code 0 and one of code 1, and its lowest −ln L from smooth fits of each quadrant."""
    rng = np.random.default_rng(seed)
    up, down = BACKGROUND * (1 + 0.01 * rng.standard_normal((2, 4)))
    high, low = 1 + 0.01 * rng.standard_normal(2)
    counts = rng.poisson(SIGNAL + BACKGROUND)
    systematics = {
        "a": {"shape": {"up": up.tolist(), "down": down.tolist(), "interpolation": "code0"}},
        "b": {"norm": {"up": high, "down": low, "interpolation": "code1"}},
    }
    channel = {
        "kind": "binned",
        "data": counts.tolist(),
        "signal": {"s": {"template": SIGNAL.tolist(), "scale": "mu"}},
        "background": {"b": {"template": BACKGROUND.tolist(), "systematics": systematics}},
    }
    spec = {"poi": "mu", "parameters": {"mu": 1}, "nuisances": {"a": "normal", "b": "normal"}}

    def nll(point, shifted, factor):
        mu, a, b = point
        rates = mu * SIGNAL + (BACKGROUND + a * (shifted - BACKGROUND)) * factor**b
        return (rates - counts + counts * np.log(counts / rates)).sum() + (a**2 + b**2) / 2

    def lowest(mu=None):
        options = {"bounds": [(mu, mu), (0, 5), (0, 5)], "method": "SLSQP", "tol": 1e-13}
        fits = (minimize(nll, [1, 0.1, 0.1], sides, **options) for sides in itertools.product((up, down), (high, low)))
        return min(fits, key=lambda fit: fit.fun)

    return load(**spec, channels={"c": channel}), lowest


@pytest.mark.parametrize("seed", [53, 66, 68, 90])
def test_a_minimum_in_the_kink_of_an_interpolation(seed):
    analysis, lowest = piecewise_model(seed)
    fit, expected = analysis.fit(), lowest()
    values = [own.value for own in fit.parameters.values()]
    assert [values[0], *np.abs(values[1:])] == pytest.approx(expected.x, abs=1e-4)
    resting = ", ".join(f"'{name}'" for name, value in zip("ab", expected.x[1:], strict=True) if value < 1e-8)
    assert f"the likelihood has a kink at the best {resting}" in fit.notes
    upper = brentq(lambda mu: lowest(mu).fun - expected.fun - 0.5, expected.x[0], 5, xtol=1e-5)
    assert analysis.interval(method="asymptotic").upper == pytest.approx(upper, abs=1e-3)


def counting(data, **components):
    return {"kind": "counting", "data": data, "background": components}


def test_an_edge_leaves_the_errors_of_parameters_that_it_does_not_hold():
    """p makes up for a in the empty channel, so the other one alone measures mu: Var(10 mu) = 110 + (100 ln 1.05)²."""
    channels = {
        "full": counting(110, s={"yield": "10 * mu"}, b={"yield": 100, "systematics": {"a": "5%"}}),
        "empty": counting(0, b={"yield": "p", "systematics": {"a": "5%"}}, c={"yield": 1}),
    }
    analysis = load(poi="mu", parameters={"mu": 1, "p": 1}, nuisances={"a": "normal"}, channels=channels)
    errors = {name: own.error for name, own in analysis.fit().parameters.items()}
    of_mu = pytest.approx(np.hypot(110**0.5, 100 * np.log(1.05)) / 10, rel=1e-4)
    assert errors == {"mu": of_mu, "p": None, "a": pytest.approx(1, rel=1e-4)}
    assert analysis.breakdown().total == of_mu


def test_an_edge_acts_on_other_errors_as_a_bound_does():
    """With the background held at 0 by the empty channel, 9 events give 9 ± 3."""
    channels = {"on": counting(9, s={"yield": "s"}, b={"yield": "b"}), "off": counting(0, b={"yield": "2 * b"})}
    fitted = load(parameters={"s": 1, "b": 1}, channels=channels).fit().parameters
    assert (fitted["s"].value, fitted["s"].error) == pytest.approx((9, 3), rel=1e-4)
    assert fitted["b"].error is None


@pytest.mark.parametrize("offset", [1e-9, 3e-8, 1e-6])
def test_a_minimum_on_a_fold_beside_a_parameter_without_effect(offset):
    """The data ask for a cosine below −1, so 40 / (100 − 50 p) = 120 / (100 + 50 p). At d = 0 its phase is idle."""
    waves = {"p * cos(phase)": 40, "p": 120, "d * cos(idle)": 100}
    channels = {f"c{count}": counting(count, b={"yield": f"100 + 50 * {wave}"}) for wave, count in waves.items()}
    likelihood = load(parameters={"p": 1, "phase": np.pi + offset, "d": 0, "idle": 1}, channels=channels).likelihood()
    table = likelihood.parameters
    objective = Objective(likelihood, likelihood.observed, ~table.fixed, table.lower, table.upper)
    found = local_minimum(objective.holding(table.index["d"]), table.start, is_near=True)
    assert found.point[table.entries(["p", "phase"])] == pytest.approx([1, np.pi])
