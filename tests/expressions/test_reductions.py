import numpy as np
import pytest

from likespec.expressions import Differentiator, ExpressionError, constant, evaluate, parse, symbol, vector_symbol

V = np.array([3.0, -1.0, 4.0, 1.5, 2.0])
NAMES = {"v": vector_symbol("v", 5), "c": constant(V), "a": symbol("a"), "long": vector_symbol("long", 10_000)}


def read(text):
    return parse(text, lambda name, _: NAMES[name])


@pytest.mark.parametrize("vector", ["v", "c"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sum({v})", 9.5),
        ("len({v}[1:])", 4),
        ("min({v})", -1),
        ("max(a * {v})", 8),
        ("sum({v} > 1.7)", 3),
        ("sum(0 * {v} + a)", 10),
        ("sum(({v}[1:] - {v}[:4])**2)", np.sum(np.diff(V) ** 2)),
        ("{v} / sum({v})", V / 9.5),
        ("max({v}, 2)", np.maximum(V, 2)),
        ("sum(integral({v} * t, t, 0, a))", 19),
    ],
)
def test_values(vector, text, expected):
    assert evaluate(read(text.format(v=vector)), {"v": V, "a": 2.0}) == pytest.approx(expected)


def test_a_sum_has_a_slope_by_each_entry():
    slopes = [Differentiator()(read("sum(c * v**2)"), symbol("v", i)) for i in range(5)]
    assert [evaluate(slope, {"v": V}) for slope in slopes] == pytest.approx(2 * V**2)


@pytest.mark.parametrize(
    ("text", "message"),
    [("sum(a)", "takes a vector"), ("min(a)", "at least 2"), ("len(v, v)", "one vector"), ("sum(long)", "limit")],
)
def test_mistakes(text, message):
    with pytest.raises(ExpressionError, match=message):
        read(text)
