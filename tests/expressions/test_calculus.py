"""Functions and integrals against closed forms, and their derivatives against finite differences."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

from likespec.expressions import Differentiator, constant, evaluate, parse, stream, symbol
from likespec.expressions.areas import is_never_negative
from likespec.expressions.faddeeva import faddeeva
from likespec.expressions.functions import LANGUAGE
from likespec.expressions.integrals import lower_integrals

A, B = 0.6, 1.3
ENDS = np.array([0.2, 1.0, 4.0])


def parsed(text):
    return parse(text, lambda name, _: constant(ENDS) if name == "ends" else symbol(name))


def assert_exact(text, expected, rel=1e-9):
    (node,) = lower_integrals([parsed(text)])
    at = {"a": A, "b": B}
    np.testing.assert_allclose(evaluate(node, at), expected, rtol=rel)
    differentiate = Differentiator()
    slopes = [differentiate(node, symbol(name)) for name in at]
    for part, name in itertools.product([node, *slopes], at):
        above, below = (evaluate(part, {**at, name: at[name] + step}) for step in (1e-5, -1e-5))
        exact = evaluate(differentiate(part, symbol(name)), at)
        np.testing.assert_allclose(exact, (above - below) / 2e-5, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", [name for name, (_, least, _) in LANGUAGE.items() if least == 1])
def test_functions_of_one_argument(name):
    shift = 1 if name.endswith("cosh") else 0
    reference = abs if name == "abs" else getattr(math, name.replace("arc", "a"))
    assert_exact(f"{name}(a * b + {shift})", reference(A * B + shift))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a ** b / (a - b) ** -3", A**B * (A - B) ** 3),
        ("(a - b) ** 7", (A - B) ** 7),
        ("(0 * a) ** b + (ends - 0.2) ** b", (ENDS - 0.2) ** B),
        ("atan2(a, -b)", math.atan2(A, -B)),
        ("min(a * a, b) * max(a, b * b, 1)", A * A * B * B),
        ("where(a > b, sqrt(a - b), a * b * b)", A * B * B),
        ("integral(exp(-a * x), x, 0, b)", -math.expm1(-A * B) / A),
        ("integral(x, x, b, a)", (A * A - B * B) / 2),
        ("integral(where(x > a, x * b, 0), x, 0, 2)", B * (4 - A * A) / 2),
        ("integral(where(a < x < b, x, 0), x, 3, 0)", (A * A - B * B) / 2),
        ("integral(abs(x - a) * b, x, 0, 1)", B * (A * A + (1 - A) ** 2) / 2),
        ("integral(exp(-((x - a) / b * 1e4)**2), x, -50, 70)", math.sqrt(math.pi) * B / 1e4),
        ("integral(1 / ((x - a)**2 + (b / 1000)**2), x, -.inf, .inf) / 1000", math.pi / B),
        ("integral(x**a * exp(-b * x), x, 0, .inf)", math.gamma(A + 1) / B ** (A + 1)),
        ("integral(exp(b * x), x, -.inf, a)", math.exp(A * B) / B),
        ("integral(exp(-b * x), x, .inf, a)", -math.exp(-A * B) / B),
        ("integral(cos(40 * a * x), x, 0, b)", math.sin(40 * A * B) / (40 * A)),
        ("integral(integral(x * y, y, 0, a * x), x, 0, b)", A * A * B**4 / 8),
        ("integral(integral(where(y < x, a, 0), y, 0, 2), x, 0, b)", A * B * B / 2),
        ("integral(integral(x, x, 0, a) * x, x, 0, b)", A * A * B * B / 4),
        ("integral(where(x > a, b, 0), x, 0, ends)", B * np.maximum(ENDS - A, 0)),
        ("integral(exp(-a * x), x, ends * b, .inf)", np.exp(-A * B * ENDS) / A),
        ("integral(a, x, 0, b)", A * B),
        ("integral(where(x * x < a, b, 0), x, -2, 2)", 2 * B * math.sqrt(A)),
        ("integral(where(log(x) < a, b, 0), x, 1, 9)", B * math.expm1(A)),
        ("integral(where(a / x > 1, b, 0), x, 0.1, 9)", B * (A - 0.1)),
        ("integral(max(b - (x - a)**2, 0), x, -3, 3)", 4 / 3 * B**1.5),
        ("integral(where(sin(x) > a, b, 0), x, 0, 3)", B * (math.pi - 2 * math.asin(A))),
        ("integral(exp(-(log(x / a) * 1000 / b)**2) / x, x, 0.01, 100)", math.sqrt(math.pi) * B / 1000),
        ("integral(exp(-(x - a) * (x - a) * 1e8 * b), x, -5, 70)", math.sqrt(math.pi / B) / 1e4),
        ("integral(1e9 * exp(1e9 * x) / (a + exp(1e9 * x))**2, x, 0, .inf)", 1 / (1 + A)),
        (
            "integral(where(x + x**3 > a, exp(-b * x), 0), x, 0, .inf)",
            math.exp(-B * np.roots([1, 0, 1, -A])[-1].real) / B,
        ),
        (f"integral({' + '.join(f'(x > {k} * a)' for k in range(1, 12))}, x, 0, 9)", 99 - 66 * A),
        ("integral(1 / sqrt(x), x, 0, b)", 2 * math.sqrt(B)),
    ],
)
def test_operators_and_integrals(text, expected):
    assert_exact(text, expected, rel=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        "integral(1 / x, x, 1, .inf)",
        "integral(exp(a * x), x, 0, .inf)",
        "integral(1 / x, x, 0, 1)",
        "integral(1 / (x - a)**2, x, 0, 1)",
        "integral(1 / (x - a), x, 0, 1)",
        "integral(sin(x), x, 0, .inf)",
        "integral(log(-x), x, 1, .inf)",
        "integral(sqrt(x) * exp(-x * x), x, -.inf, .inf)",
        "integral(where(sin(x) > a, 1, 0), x, 0, 30)",  # too many steps to follow
        "integral(x / (1 + x**2), x, -.inf, .inf)",
        "integral(sqrt(1000 - x) * exp(-x / 1000), x, 0, .inf)",
    ],
)
def test_an_integral_that_cannot_be_trusted_is_no_number(text):
    assert not np.isfinite(evaluate(parsed(text), {"a": A}))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    node = parsed("integral(x * exp(-x / a), x, 0, .inf) + a * integral(exp(-(x / a - 3)**2), x, -.inf, .inf)")
    assert evaluate(node, {"a": unit}) == pytest.approx(unit**2 * (1 + math.sqrt(math.pi)), rel=1e-9, abs=0)


def test_many_integrals_at_once():
    ends, rates = np.linspace(0, 5, 700), np.array([[0.5], [2.0]])
    found = evaluate(parsed("integral(exp(-a * x), x, 0, b)"), {"a": rates, "b": ends})
    np.testing.assert_allclose(found, -np.expm1(-rates * ends) / rates, rtol=1e-12)


@pytest.mark.parametrize("y", [1e-5, 0.3, 25])
def test_the_faddeeva_function_of_many_points(y):
    z = np.linspace(-40, 50, 5001) + 1j * y
    w = faddeeva(stream("z"))
    np.testing.assert_allclose(evaluate(w, {"z": z}).real, special.wofz(z).real, rtol=1e-8)
    slope = evaluate(Differentiator()(w, stream("z")), {"z": z})
    np.testing.assert_allclose(slope, (special.wofz(z + 1e-4) - special.wofz(z - 1e-4)) / 2e-4, rtol=1e-5)


def test_signs_that_can_be_proved():
    proved = ["exp(-a) + b**2", "where(a > 0, exp(b), 0)", "1 / ((a - b)**2 + 1)", "max(a, 0) * abs(b)", "exp(a)**b"]
    unproved = ["a * exp(b)", "1 - a**2", "a**3", "where(a > 0, 1, -1)", "min(a, 1)", "a**b", "-exp(a)", "a**2 / b"]
    assert [text for text in proved + unproved if is_never_negative(parsed(text))] == proved


@pytest.mark.parametrize(
    ("text", "slope", "bend"),
    [
        ("exp(-exp(z))", -1 / math.e, 0),
        ("1 / (1 + exp(z))", -1 / 4, 0),
        ("(1 + exp(z)) ** -0.5", -(2**-2.5), -(2**-4.5)),
        ("1 / cosh(z)", 0, -1),
        ("cosh(z) ** -2", 0, -2),
    ],
)
def test_a_tail_is_flat_where_an_exponential_in_it_overflows(text, slope, bend):
    """`slope` and `bend` are the derivatives by z at 0."""
    width, centre, differentiate = 1e-3, symbol("a"), Differentiator()
    node = parse(text, lambda *_: (stream("x") - centre) / symbol("b"))
    first = differentiate(node, centre)
    at = {"a": 0.0, "b": width, "x": width * np.append(0, np.arange(200, 1500))}
    for derivative, expected in ((first, -slope / width), (differentiate(first, centre), bend / width**2)):
        found = evaluate(derivative, at)
        assert found[0] == pytest.approx(expected, abs=1e-6)
        np.testing.assert_allclose(found[1:], 0, atol=1e-30)


def test_a_ratio_of_huge_exponentials_keeps_its_slope():
    node = parse("exp(a * x) / (1 + exp(x))", lambda name, _: stream(name) if name == "x" else symbol(name))
    assert evaluate(Differentiator()(node, symbol("a")), {"a": 1.0, "x": np.array([680.0])}) == pytest.approx(680)


def test_a_moving_step_whose_condition_holds_a_choice():
    assert_exact("integral(where(where(x < 1, x, x * x) < 2 * b, a * x, 0), x, 0, 3)", A * B)


def test_a_moving_step_whose_condition_holds_an_integral_gives_no_number():
    (node,) = lower_integrals([parsed("integral(where(integral(2 * u, u, 0, x) < a, 1, 0), x, 0, 3)")])
    assert math.isnan(evaluate(node, {"a": A}))


def test_a_narrow_peak_whose_parabola_is_written_out():
    (node,) = lower_integrals([parsed("integral(1 + 1e4 * exp(-1e8 * (x * x - 0.6 * x + 0.09)), x, 0, 1)")])
    assert evaluate(node, {}) == pytest.approx(1 + math.sqrt(math.pi), rel=1e-6)


@pytest.mark.parametrize("level", [0.3678, 0.3])
@pytest.mark.parametrize("written", ["{}", "a"])
def test_a_window_narrower_than_the_cells_of_the_search(level, written):
    (node,) = lower_integrals([parsed(f"integral(where(x * exp(-x) > {written.format(level)}, 1, 0), x, 0, 1000)")])
    width = (special.lambertw(-level) - special.lambertw(-level, -1)).real
    assert evaluate(node, {"a": level}) == pytest.approx(width, rel=1e-7)


def test_many_steps_that_stay_put_are_left_to_the_panels():
    assert_exact("integral(where(sin(x) > 0, a, 0), x, 0, 10 * pi)", 5 * math.pi * A, rel=1e-6)


def test_a_narrow_moyal_peak_on_a_pedestal():
    z = "(x - 37 - a) / 0.01"
    assert_exact(f"integral(1 + 100 * b * exp(-({z} + exp(-{z})) / 2), x, 36, 100)", 64 + B * math.sqrt(2 * math.pi))
