"""A signal that has no slope where it vanishes gives the answers of one that is linear in its parameter."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import poisson

import likespec

COUNT, BACKGROUND = 115, 100
Z = np.sqrt(2 * (COUNT * np.log(COUNT / BACKGROUND) - COUNT + BACKGROUND))


def search(signal, count=COUNT, **g):
    channel = {"kind": "counting", "data": count, "signal": {"s": {"yield": signal}}}
    channel["background"] = {"b": {"yield": BACKGROUND}}
    return likespec.load({"likespec": 1, "parameters": {"g": g}, "channels": {"c": channel}})


def test_a_held_parameter_needs_no_derivatives():
    channel = {"kind": "gaussian", "measured": [3], "sigma": 1, "model": "10 * exp(-1 / g) + t"}
    spec = {"likespec": 1, "parameters": {"g": {"value": 1, "min": 0}}, "nuisances": {"t": "normal"}}
    count = {"kind": "counting", "data": 100, "background": {"b": {"yield": "100 + 10 * t"}}}
    null = minimize_scalar(lambda t: (3 - t) ** 2 + t**2 + 20 * t - 200 * np.log1p(t / 10), bounds=(-3, 3))
    found = likespec.load(spec | {"channels": {"c": channel, "d": count}}).significance(method="asymptotic")
    assert found.z == pytest.approx(np.sqrt(null.fun))


@pytest.mark.parametrize(
    ("signal", "g"),
    [
        ("g**2", {"value": 0, "min": 0}),
        ("g**1.5", {"value": 0, "min": 0}),
        ("1e6 * g**4", {"value": 1, "min": 0}),
        ("1e-30 * g**4", {"value": 0, "min": 0}),
        ("g**3", {"value": 0}),
        ("max(g - 1, 0)", {"value": 0, "min": 0}),
    ],
)
def test_an_excess_is_found(signal, g):
    analysis = search(signal, **g)
    assert analysis.fit().yields["c"]["s"].postfit.value == pytest.approx(COUNT - BACKGROUND, rel=1e-4)
    assert analysis.significance(method="asymptotic").z == pytest.approx(Z, rel=1e-5)
    assert analysis.significance(method="toys").p_value == pytest.approx(poisson.sf(COUNT - 1, BACKGROUND), rel=1e-3)


def test_an_upper_bound():
    assert search("(1 - g)**3", value=1, max=1).fit().values["g"] == pytest.approx(1 - 15 ** (1 / 3))


def test_a_deficit_stays_on_the_bound():
    assert search("g**4", count=90, value=0, min=0).fit().values["g"] == 0
