"""Sums of coefficients times bases have the value of what they were found in."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likespec.expressions import evaluate, parse, stream, symbol
from likespec.expressions.separation import Separator, with_stored_bases

DATA, PARAMETERS = {stream("x"), stream("y")}, {symbol("a"), symbol("b")}
VALUES = {"x": np.array([0.3, -1.2, 2.0]), "y": np.array([1.1, 0.4, -0.7]), "a": 0.8, "b": -1.7}
FORMS = (
    "({} + {})",
    "({} - {})",
    "({} * {})",
    "({} / (2 + {}**2))",
    "cos({} - {})",
    "sin({} + {})",
    "where(x > 0, {}, {})",
)
FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "a", "b", "2", "exp(x)"]),
    lambda parts: st.builds(str.format, st.sampled_from((*FORMS, "abs({} - {})**2")), parts, parts),
    max_leaves=10,
)


def node_of(text):
    return parse(text, lambda name, _: stream(name) if name in "xy" else symbol(name))


@settings(max_examples=150, deadline=None, derandomize=True)
@given(FORMULAS)
def test_the_value_is_kept(text):
    node, expected = node_of(text), evaluate(node_of(text), VALUES)
    terms = Separator(DATA, PARAMETERS, 64).terms(node)
    assert all(coefficient.symbols <= PARAMETERS for coefficient in terms.values())
    total = sum(evaluate(basis * coefficient, VALUES) for basis, coefficient in terms.items())
    for found in (total, evaluate(with_stored_bases([node], DATA, 8)[0], VALUES)):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("abs(complex(x, y) + polar(a, b) * complex(y * y, exp(x)))**2", 4),
        ("(1 + a * cos(x * y - b)) * exp(y)", 3),
        ("where(x * y < 1, a * x * x + b * y, 0)", 2),
    ],
)
def test_bases_hold_no_parameters(text, count):
    terms = Separator(DATA, PARAMETERS, 64).terms(node_of(text))
    assert len(terms) == count
    assert all(basis.symbols <= DATA for basis in terms)


def test_powers_of_a_shift_stay_whole():
    (basis,) = Separator(DATA, PARAMETERS, 64).terms(node_of("(x - a)**4"))
    assert evaluate(basis, {"x": np.array([5280.5]), "a": 5280.0}) == 0.0625
