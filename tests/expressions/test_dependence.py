import math

import numpy as np
import pytest

from likespec.expressions.dependence import Dependence, dependence, period
from small_specs import one_channel


def parsed(model):
    """The model of a table with a column x, and its parameter p."""
    channel = {"kind": "gaussian", "data": {"columns": {"x": [1, 2], "y": [1, 1]}}, "measured": "y", "sigma": 1}
    likelihood = one_channel(channel | {"model": f"{model} + q"}, {"p": 0.5, "q": 1}).likelihood()
    (node,) = (node for term in likelihood.terms for node in term.formulas())
    table = likelihood.parameters
    return node, next(s for s in filter(table.is_entry, node.symbols) if table.positions(s) == table.index["p"])


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("p * q * x + p / x", Dependence.LINEAR),
        ("where(x > 1, p, 2 * p)", Dependence.LINEAR),
        ("exp(-p * x)", Dependence.MONOTONE),
        ("x / (1 + p)", Dependence.MONOTONE),
        ("exp(-(x - p)**2)", Dependence.TURNING),
        ("log(1 / sqrt(1 + p * x))", Dependence.MONOTONE),
        ("1 / (1 + exp((x - p) / q))", Dependence.TURNING),
        ("1 / (1 + (x / p)**7)", Dependence.TURNING),
        ("log(1 + exp(x - p))", Dependence.TURNING),
        ("exp(-exp(x - p))", Dependence.TURNING),
        ("p * exp(-p * x)", Dependence.TURNING),
        ("p * x + p**2", Dependence.RECURRENT),
        ("sin(p * x)", Dependence.RECURRENT),
    ],
)
def test_how_a_parameter_enters(model, kind):
    assert dependence(*parsed(model)) is kind


@pytest.mark.parametrize(
    ("model", "length"),
    [
        ("sin(x + p)", 2 * math.pi),
        ("cos(2 * p) * x + sin(4 * p)", math.pi),
        ("cos(2 * p) * x + sin(3 * p)", 2 * math.pi),
        ("cos(0.2 * p) * x + sin(0.3 * p)", 20 * math.pi),
        ("cos(p) * x + sin(sqrt(2) * p)", math.inf),
        ("sin(p * x)", math.inf),
        ("p + sin(p)", math.inf),
    ],
)
def test_only_a_phase_has_a_period(model, length):
    node, symbol = parsed(model)
    assert period([node], symbol) == pytest.approx(length)


@pytest.mark.parametrize("truth", [2.0, 3.0, 4.0])
def test_a_fit_searches_the_common_period_of_all_harmonics(truth):
    x = np.linspace(-1, 1, 20)
    y = np.cos(2 * truth) * x + np.sin(2 * truth) * x**2 + np.sin(3 * truth)
    channel = {"kind": "gaussian", "data": {"columns": {"x": x, "y": y}}, "measured": "y", "sigma": 0.1}
    fit = one_channel(channel | {"model": "cos(2 * p) * x + sin(2 * p) * x**2 + sin(3 * p)"}, {"p": 0.1}).fit()
    assert fit.parameters["p"].value % (2 * math.pi) == pytest.approx(truth, abs=1e-4)
