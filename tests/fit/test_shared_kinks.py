"""Minima in a kink that several parameters share. The data press a and b together, so both are their mean."""

import numpy as np
import pytest
from scipy.optimize import brentq

import likespec
from likespec.problems import InferenceError


def counted(excess, **more):
    yields = {"x": (22, "20 * a"), "y": (19, "20 * b"), "z": (35, f"50 + 30 * {excess}")}
    channels = {
        name: {"kind": "counting", "data": count, "signal": {"s": {"yield": expected}}}
        for name, (count, expected) in yields.items()
    }
    return likespec.load({"likespec": 1, "parameters": {"a": 2, "b": 0.5}, "channels": channels, **more})


@pytest.mark.parametrize("excess", ["abs(a - b)", "(max(a, b) - min(a, b))", "sqrt((a - b)**2)", "max(a - b, 0)"])
def test_a_kink_in_a_yield(excess):
    fit = counted(excess).fit()
    assert [entry.value for entry in fit.parameters.values()] == pytest.approx([41 / 40] * 2, abs=1e-6)
    assert fit.parameters["a"].error is None
    assert not any("several minima" in note for note in fit.notes)


def test_a_profile_along_the_kink():
    def delta(a):
        return 2 * (40 * a - 41 - 41 * np.log(40 * a / 41))

    interval = counted("abs(a - b)").interval(poi="a", method="asymptotic", cl=0.6826895)
    expected = [brentq(lambda a: delta(a) - 1, *ends) for ends in ((0.5, 1.025), (1.025, 2))]
    assert [interval.lower, interval.upper] == pytest.approx(expected, abs=1e-5)


def test_a_shared_kink_that_cannot_be_rounded_is_no_minimum():
    with pytest.raises(InferenceError, match="did not converge"):
        counted("where(a > b, a - b, b - a)").fit()


def penalised(penalty):
    channel = {"kind": "gaussian", "measured": [1, 0.5], "sigma": 1, "model": "m"}
    spec = {"parameters": {"m": {"value": [2, 0.5]}}, "penalties": {"p": penalty}, "channels": {"c": channel}}
    return likespec.load({"likespec": 1, **spec})


@pytest.mark.parametrize("strength", [1, 5])
def test_the_length_of_a_vector_as_a_penalty(strength):
    shrunk = max(1 - strength / 2 / np.hypot(1, 0.5), 0)
    first, second = penalised(f"{strength} * sqrt(sum(m**2))").fit().parameters.values()
    assert [first.value, second.value] == pytest.approx([shrunk, shrunk / 2], abs=1e-6)
    assert (first.error is None) == (shrunk == 0)


def test_a_profile_beside_the_kink_of_a_penalty():
    assert penalised("0.1 * abs(m[0] - m[1])").scan(poi="m[0]", values=[1.95]).delta == pytest.approx([1], abs=1e-6)
