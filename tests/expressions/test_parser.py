"""The parser against Python's own, and against text that is no expression."""

import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likespec.expressions import ExpressionError, constant, evaluate, parse, symbol, vector_symbol
from likespec.expressions.parser import MAX_DEPTH, MAX_LENGTH

VALUES = {"a": 1.25, "b": -0.75, "c": 2.0}


def resolve(name, offset):
    known = {"v": vector_symbol("v", 3), "w": constant([1, 2]), "JES-1": symbol("a")}
    if name in known or name in VALUES:
        return known.get(name) or symbol(name)
    raise ExpressionError(offset, f"unknown name '{name}'")


def value_of(text):
    return evaluate(parse(text, resolve), {**VALUES, "v": np.array([1.0, 2, 3])})


def arithmetic(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["a", "b", "c", "2.0", "0.5", "3e0", "1.", "0.0"])
    left, right = arithmetic(rng, depth - 1), arithmetic(rng, depth - 1)
    return rng.choice([f"{left} {rng.choice(['+', '-', '*', '/', '**'])} {right}"] * 4 + [f"-{left}", f"({left})"])


def condition(rng, depth):
    if depth == 0:
        signs = rng.choices(["<", "<=", ">", ">=", "==", "!="], k=rng.choice([1, 1, 2]))
        return rng.choice("abc") + "".join(f" {sign} {rng.choice(['a', 'b + 2', '-c', 'c'])}" for sign in signs)
    left, right = condition(rng, depth - 1), condition(rng, depth - 1)
    return rng.choice([f"{left} and {right}", f"{left} or {right}", f"not {left}", f"({left})"])


@pytest.mark.parametrize("make", [arithmetic, condition])
def test_precedence_is_pythons(make):
    rng, compared = random.Random(1), 0
    for _ in range(1500):
        text = make(rng, 3)
        try:
            expected = eval(text, dict(VALUES))
        except (ZeroDivisionError, OverflowError):
            continue
        if not isinstance(expected, complex) and not np.isnan(found := value_of(text)):
            assert found == pytest.approx(float(expected), rel=1e-9, abs=1e-12), text
            compared += 1
    assert compared > 900


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(a > 0) + (c > 0)", 2),
        ("-(a > 0)", -1),
        ("`JES-1` * v[2]", 3.75),
        ("(v * a)[1:][0]", 2.5),
        ("min(a, b, c) + max(a, c)", 1.25),
        ("where('p' == 'p', 1, 2)", 1),
        ("where(b > 0, log(b), 7)", 7),
    ],
)
def test_values(text, expected):
    assert value_of(text) == expected


WORDS = [*"abvwx()[],:+-*/<>^.`'\"=%1 0", "**", "==", "1e999", ".inf", "not ", " and ", "'t'", "pi", "٣", "²", "\n"]
WORDS += ["exp(", "where(", "min(", "integral(", ", x, 0, 1)", ", x, 0, .inf)"]


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_value_or_a_located_error(text):
    try:
        value_of(text)
    except ExpressionError as error:
        assert all(0 <= offset <= len(text) and message for offset, message, _ in error.problems)


@pytest.mark.parametrize(
    "text",
    [
        "(" * (MAX_DEPTH + 1) + "a" + ")" * (MAX_DEPTH + 1),
        "-" * 5000 + "a",
        "a**" * 5000 + "a",
        "not " * 5000 + "a",
        "v[" * 5000,
        "a+" * MAX_LENGTH + "a",
        "integral(integral(integral(x, x, 0, y), y, 0, z), z, 0, 1)",
    ],
    ids=lambda text: text[:6],
)
def test_limits(text):
    with pytest.raises(ExpressionError, match="limit"):
        parse(text, resolve)


def test_a_long_sum_needs_no_recursion():
    node = pickle.loads(pickle.dumps(parse("+".join(["a"] * 5000), resolve)))
    assert evaluate(node, VALUES) == 6250
