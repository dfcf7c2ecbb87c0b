import math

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
        ("sin(p * x)", math.inf),
        ("p + sin(p)", math.inf),
    ],
)
def test_only_a_phase_has_a_period(model, length):
    node, symbol = parsed(model)
    assert period([node], symbol) == pytest.approx(length)
