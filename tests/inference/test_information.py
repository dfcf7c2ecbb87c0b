import math

import numpy as np
import pytest

import likespec
from likespec.problems import InferenceError
from measurements import counted, measured


def test_counts_give_the_sum_of_slopes_squared_over_rates():
    analysis = counted({"s": 1, "b": 1}, ("s + b", 15), ("2 * b", 8))
    fisher = analysis.information(at={"s": 3, "b": 2})
    assert fisher.names == ["s", "b"]
    assert np.array(fisher.matrix) == pytest.approx(np.array([[0.2, 0.2], [0.2, 1.2]]))
    assert (fisher.errors["s"], fisher.conditional_errors["s"]) == pytest.approx((math.sqrt(6), math.sqrt(5)))
    assert analysis.information().at == pytest.approx({"s": 11, "b": 4})
    assert analysis.information(at={"s": 3}).at == {"s": 3, "b": 1}


def test_conditional_correlation_holds_the_third_parameter():
    fisher = measured({"a": 0, "b": 0, "c": 0}, ("a + c", 0, 1), ("b + c", 0, 1), ("1e9 * c", 0, 1e9)).information()
    assert (fisher.correlation["a"]["b"], fisher.conditional_correlation["a"]["b"]) == pytest.approx((0.5, 0))
    assert fisher.conditional_correlation["a"]["c"] == pytest.approx(-1 / math.sqrt(3))


def test_events_from_a_normal():
    peak = {"yield": "n", "shape": {"normal": {"mean": "m", "sigma": "w"}}}
    channels = {"c": {"kind": "unbinned", "observable": "x", "data": [0.0, 1.0], "signal": {"peak": peak}}}
    analysis = measured({"n": 50, "m": 0, "w": 2}, channels=channels, observables={"x": {"range": [-30, 30]}})
    fisher = analysis.information(at={"n": 100})
    assert fisher.errors == pytest.approx({"n": 10, "m": 0.2, "w": 0.2 / math.sqrt(2)}, rel=1e-4)


def test_a_width_that_is_fitted_carries_information():
    points = {"kind": "gaussian", "data": {"columns": {"y": [1, 2, 4, 7]}}, "measured": "y", "model": "m", "sigma": "w"}
    fisher = measured({"m": 0, "w": 2}, channels={"c": points | {"method": "likelihood"}}).information(at={"w": 2})
    assert fisher.errors == pytest.approx({"m": 1, "w": math.sqrt(0.5)})


def test_a_trial_and_its_certain_outcome():
    coin = {"kind": "binomial", "data": {"columns": {"k": [1]}}, "passed": "k", "trials": 1, "model": "p"}
    analysis = likespec.load(
        {"likespec": 1, "parameters": {"p": {"value": 0.5, "min": 0, "max": 1}}, "channels": {"coin": coin}}
    )
    assert analysis.information(at={"p": 0.2}).matrix == [[pytest.approx(1 / 0.16)]]
    with pytest.raises(InferenceError, match="'p' is not finite"):
        analysis.information()


def test_singular_matrices_fail_by_name():
    analysis = measured({"a": 1, "b": 1, "c": 1}, ("a * b", 1, 1), ("c", 1, 1))
    with pytest.raises(InferenceError, match="do not tell 'a', 'b' apart"):
        analysis.information(at={"a": 2})
    with pytest.raises(InferenceError, match="nothing of 'b'"):
        analysis.information(at={"a": 0})
