"""Errors on columns where a row has several minima, against a fine grid of true values."""

import numpy as np
import pytest

from finite_differences import hessians
from likespec.model.term import Order
from small_specs import one_channel

GRID = np.linspace(-8, 8, 160_001)[:, None]


def load(model, parameters, errors, **columns):
    channel = {"kind": "gaussian", "data": {"columns": columns}, "measured": "y", "model": model, "sigma": 0.05}
    return one_channel(channel | {"column_errors": errors}, parameters)


@pytest.mark.parametrize(
    ("model", "function"),
    [
        ("a * (x - b)**2", lambda x: 1.2 * (x - 0.3) ** 2),
        ("a * sin(4 * x + b)", lambda x: 1.2 * np.sin(4 * x + 0.3)),
        ("a * exp(-(x - b)**2 / 0.02)", lambda x: 1.2 * np.exp(-((x - 0.3) ** 2) / 0.02)),
        ("a * tanh(8 * (x - b))", lambda x: 1.2 * np.tanh(8 * (x - 0.3))),
        ("a * abs(x - b)", lambda x: 1.2 * np.abs(x - 0.3)),
        ("where(x < b, 0, a) + 0.1 * x", lambda x: 1.2 * (x >= 0.3) + 0.1 * x),
    ],
)
def test_each_row_takes_its_lowest_minimum(model, function):
    generator, true = np.random.default_rng(0), np.linspace(-0.5, 1, 61)
    x, y = generator.normal(true, 0.25), generator.normal(function(true), 0.05)
    likelihood = load(model, {"a": 1.2, "b": 0.3}, {"x": 0.25}, x=x, y=y).likelihood()
    lowest = (((function(x + 0.25 * GRID) - y) / 0.05) ** 2 + GRID**2).min(axis=0).sum() / 2
    points = likelihood.parameters.start + 1e-6 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])
    total = likelihood.evaluate(points, likelihood.observed, Order.HESSIAN)
    assert total.value[0] == pytest.approx(lowest, abs=3e-3)
    assert total.gradient[0] == pytest.approx((total.value[1:3] - total.value[3:]) / 2e-6, rel=1e-3)
    hessian = hessians(total)[0]
    assert hessian == pytest.approx((total.gradient[1:3] - total.gradient[3:]) / 2e-6, rel=1e-3, abs=1e-2)


def test_two_columns_leave_a_saddle_and_find_the_nearer_branch():
    columns = {"x": [0, 0.05, 1, -0.1, 0.3], "t": [0, -0.02, 0.5, 0.1, -0.2], "y": [0.5, 0.4, 0.45, -0.3, 0.6]}
    likelihood = load("a * x * t", {"a": 1}, {"x": 0.3, "t": 0.2}, **columns).likelihood()
    x, t, y = (np.array(column) for column in columns.values())
    true = x + 0.3 * GRID  # given x, the model is linear in t, which leaves the effective variance
    lowest = (GRID**2 + (true * t - y) ** 2 / (0.05**2 + (0.2 * true) ** 2)).min(axis=0).sum() / 2
    assert likelihood.value(np.ones(1), likelihood.observed) == pytest.approx(lowest, abs=1e-5)


def test_a_frequency_does_not_run_to_where_the_errors_hide_it():
    generator, true = np.random.default_rng(1), np.linspace(-5, 5, 25)
    columns = {"x": generator.normal(true, 0.1), "y": generator.normal(np.sin(2 * true), 0.05)}
    k = load("a * sin(k * x)", {"a": 1, "k": 2.05}, {"x": 0.1}, **columns).fit().parameters["k"]
    assert k.value == pytest.approx(2, abs=3 * k.error)
