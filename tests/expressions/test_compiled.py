"""Machine code against NumPy, and against decimal arithmetic."""

import decimal
import math
import pickle
import sys

import numpy as np
import pytest

from likespec.expressions import Program, compiled, constant, stream, symbol
from likespec.expressions import functions as fn
from likespec.expressions.compiled import CompiledSums
from likespec.expressions.graph import ADD, DIVIDE, MULTIPLY, ONE, POWER, SUBTRACT, Operation, apply
from likespec.expressions.lanes import LANES
from likespec.model.shapes import crystal_ball  # noqa: F401  (it registers operations)

pytest.importorskip("llvmlite")
pytestmark = pytest.mark.core

X, Y, Z, A, B = *map(stream, "xyz"), symbol("a"), symbol("b")
EXTREMES = [
    0,
    1,
    0.5,
    3,
    1e-20,
    5e-324,
    1e-310,
    1e-300,
    1e300,
    1.7e308,
    709.7,
    709.8,
    720,
    745,
    746,
    math.inf,
    math.nan,
]


def each_alone(node, *columns):
    """Each value has a row of its own, of which only the first event counts."""
    is_first, streams = stream("is_first"), [X, Y, Z][: len(columns)]
    sums = CompiledSums([(fn.where(is_first, node, 0), ONE)], [is_first, *streams], [])
    assert sums.is_whole
    values = [np.arange(LANES) == 0, *(column[:, None] for column in columns)]
    return sums(values, len(columns[0]), LANES)[0]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (1, "exp log log1p sqrt abs sign ramp frozen nonzero not"),
        (2, "+ - * / < <= > >= == != and or min max times_log damped"),
        (3, "where log_flank"),
    ],
)
def test_operations_agree_at_extremes(arguments, names):
    values = np.array([*EXTREMES, *np.negative(EXTREMES)])
    columns = [grid.ravel() for grid in np.meshgrid(*[values] * arguments)]
    for operation in map(Operation.registry.get, names.split()):
        with np.errstate(all="ignore"):
            expected = operation.function(*columns) * 1.0
        found = each_alone(apply(operation, *[X, Y, Z][:arguments]), *columns)
        tolerance = 1e-11 if operation.name == "log_flank" else 1e-15  # its two terms may cancel
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=5e-324, err_msg=operation.name)


@pytest.mark.parametrize(
    ("operation", "exact", "draw"),
    [
        (fn.exp, decimal.Decimal.exp, lambda u: np.append(1454 * u - 745, 2 * u - 1)),
        (fn.log, decimal.Decimal.ln, lambda u: np.concatenate([np.exp(1450 * u - 742), 2 * u, 1 + 1e-6 * (u - 0.5)])),
        (fn.log1p, lambda x: (1 + x).ln(), lambda u: np.append(np.exp(80 * u - 40), 2 * u - 1)),
    ],
)
def test_functions_are_right_to_the_last_place(operation, exact, draw):
    x = draw(np.random.default_rng(1).random(700))
    with decimal.localcontext(prec=50):
        for argument, found in zip(x, each_alone(operation(X), x), strict=True):
            error = abs(decimal.Decimal(found) - exact(decimal.Decimal(argument)))
            assert error / decimal.Decimal(math.ulp(found)) < 1.5, argument


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_agree_with_numpy(seed):
    random, nodes = np.random.default_rng(seed), [X, Y, A, B, constant(0.7)]
    choices = [
        *((operation, 2) for operation in (ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, fn.minimum, fn.less, fn.both)),
        *((operation, 1) for operation in (fn.exp, fn.log, fn.sqrt, fn.absolute, fn.sin, fn.erf, fn.ramp)),
        (fn.where, 3),
    ]
    for operation, count in (choices[at] for at in random.integers(len(choices), size=25)):
        nodes.append(operation(*(nodes[at] for at in random.integers(len(nodes), size=count))))
    products = [(node, nodes[random.integers(len(nodes))]) for node in nodes]
    sums = pickle.loads(pickle.dumps(CompiledSums(products, [X, Y], [A, B])))
    factors = Program([factor for product in products for factor in product], [X, Y, A, B])
    for rows, length in (1, LANES), (3, LANES + 1), (2, 1000), (2, 3 * 1024 + 5):
        x, y = random.uniform(0, 2, (rows, 2 * length))[:, ::2], random.uniform(0.5, 1, (1, length))
        values = [x, y, random.normal(size=(rows, 1)), np.float64(1.3)]
        with np.errstate(all="ignore"):
            parts = np.array([np.broadcast_to(part, x.shape) for part in factors(values)], dtype=float)
            terms = parts[::2] * parts[1::2]
            expected, size = terms.sum(axis=2), np.abs(terms).sum(axis=2)
            found, is_finite = sums(values, rows, length), np.isfinite(expected)
        np.testing.assert_array_equal(found[~is_finite], expected[~is_finite])
        assert (np.abs(found[is_finite] - expected[is_finite]) <= 1e-12 * size[is_finite]).all()


def test_rounding_does_not_add_up_over_equal_terms():
    count = 200_003
    (found,) = CompiledSums([(X, ONE)], [X], [])([np.full(count, 0.1)], 1, count)
    assert found == pytest.approx(0.1 * count, rel=2e-15, abs=0)


def test_code_holds_neither_names_nor_numbers(monkeypatch):
    written = []
    monkeypatch.setattr(compiled, "_compiled", written.append)
    for name, number in ("mass", 0.3), ("ret void }", 41.5):
        x, a = stream(name), symbol(name)
        assert not CompiledSums([(fn.exp(a * x + number), x)], [x], [a]).function
    assert written[0] == written[1]


def test_there_is_no_machine_code_without_a_compiler(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    monkeypatch.setattr(compiled, "_compiled", compiled._compiled.__wrapped__)
    assert CompiledSums([(X, Y)], [X, Y], []).function is None
