"""A signal that has no slope where it vanishes gives the answers of one that is linear in its parameter."""

import numpy as np
import pytest
from scipy.stats import poisson

import likespec

COUNT, BACKGROUND = 115, 100
Z = np.sqrt(2 * (COUNT * np.log(COUNT / BACKGROUND) - COUNT + BACKGROUND))


def search(signal, count=COUNT, **g):
    channel = {"kind": "counting", "data": count, "signal": {"s": {"yield": signal}}}
    channel["background"] = {"b": {"yield": BACKGROUND}}
    return likespec.load({"likespec": 1, "parameters": {"g": g}, "channels": {"c": channel}})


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
