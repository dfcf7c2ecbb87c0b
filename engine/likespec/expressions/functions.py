"""The functions of the language and of the built-in shapes, each with its derivative."""

import itertools
import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from likespec.expressions.graph import LOG, Node, Operation, apply, as_number, constant


def _connective(name: str, function: Callable[..., Any]) -> Operation:
    operation: Operation = Operation(name, function, logical=True, build=lambda *nodes: apply(operation, *nodes))
    return operation


def _select(condition: Any, then: Any, otherwise: Any) -> Any:
    """On scalars np.where is slow, and its result, an array without axes, slows the arithmetic that follows."""
    if type(condition) is np.bool_ and type(then) is type(otherwise) is np.float64:
        return then if condition else otherwise
    return np.where(condition, then, otherwise)


def _both(first: Any, second: Any) -> Any:
    """On scalars the ufunc is slow too."""
    return (first and second) if type(first) is type(second) is np.bool_ else np.logical_and(first, second)


def _where(condition: Node, then: Node, otherwise: Node) -> Node:
    then, otherwise = as_number(then), as_number(otherwise)
    if then is otherwise:
        return then
    if condition.is_number:
        return then if condition.value else otherwise
    return apply(where, condition, then, otherwise)


less = Operation("<", operator.lt, logical=True)
less_equal = Operation("<=", operator.le, logical=True)
greater = Operation(">", operator.gt, logical=True)
greater_equal = Operation(">=", operator.ge, logical=True)
equal = Operation("==", operator.eq, logical=True)
not_equal = Operation("!=", operator.ne, logical=True)
both = _connective("and", _both)
either = _connective("or", np.logical_or)
negation = _connective("not", np.logical_not)
where: Operation = Operation("where", _select, build=_where)
minimum = Operation("min", np.minimum, lambda _, a, b: (less_equal(a, b), greater(a, b)))
maximum = Operation("max", np.maximum, lambda _, a, b: (greater_equal(a, b), less(a, b)))
sign = Operation("sign", np.sign)
absolute = Operation("abs", np.abs, lambda _, x: (sign(x),))
ramp = Operation("ramp", lambda x: np.maximum(x, 0.0), lambda _, x: (greater(x, 0),))
frozen = Operation("frozen", operator.pos)  # its argument, with no derivative

log = LOG
exp = Operation("exp", np.exp, lambda r, x: (r,))
log1p = Operation("log1p", np.log1p, lambda _, x: (1 / (1 + x),))
log10 = Operation("log10", np.log10, lambda _, x: (1 / math.log(10) / x,))
sqrt = Operation("sqrt", np.sqrt, lambda r, x: (0.5 / r,))
sin: Operation = Operation("sin", np.sin, lambda _, x: (cos(x),))
cos: Operation = Operation("cos", np.cos, lambda _, x: (-sin(x),))
tan = Operation("tan", np.tan, lambda r, x: (1 + r * r,))
asin = Operation("asin", np.arcsin, lambda _, x: (1 / sqrt(1 - x * x),))
acos = Operation("acos", np.arccos, lambda _, x: (-1 / sqrt(1 - x * x),))
atan = Operation("atan", np.arctan, lambda _, x: (1 / (1 + x * x),))
atan2 = Operation("atan2", np.arctan2, lambda _, y, x: (x / (x * x + y * y), -y / (x * x + y * y)))
sinh: Operation = Operation("sinh", np.sinh, lambda _, x: (cosh(x),))
cosh: Operation = Operation("cosh", np.cosh, lambda _, x: (sinh(x),))
tanh = Operation("tanh", np.tanh, lambda r, x: (1 - r * r,))
asinh = Operation("asinh", np.arcsinh, lambda _, x: (1 / sqrt(x * x + 1),))
acosh = Operation("acosh", np.arccosh, lambda _, x: (1 / sqrt(x * x - 1),))
atanh = Operation("atanh", np.arctanh, lambda _, x: (1 / (1 - x * x),))

_ERF_SLOPE = 2 / math.sqrt(math.pi)
erf = Operation("erf", special.erf, lambda _, x: (_ERF_SLOPE * exp(-x * x),))
erfc = Operation("erfc", special.erfc, lambda _, x: (-_ERF_SLOPE * exp(-x * x),))
normal_cdf = Operation("normal_cdf", special.ndtr, lambda _, x: (exp(-0.5 * x * x) / math.sqrt(2 * math.pi),))
log_normal_cdf = Operation(
    "log_normal_cdf", special.log_ndtr, lambda r, x: (exp(-0.5 * x * x - r) / math.sqrt(2 * math.pi),)
)
hurwitz_zeta: Operation = Operation("zeta", special.zeta, lambda _, n, x: (0, -n * hurwitz_zeta(n + 1, x)))
digamma = Operation("digamma", special.digamma, lambda _, x: (hurwitz_zeta(2, x),))
gamma = Operation("gamma", special.gamma, lambda r, x: (r * digamma(x),))

_SERIES_FROM, _SERIES_WITHIN = 500, 1.0  # for so many values that are this small, the series is several times faster


def _exp_moment(k: Any, z: Any) -> Any:
    """∫₀¹ tᵏ e^(zt) dt = Σₙ zⁿ / (n! (n + k + 1)), by DLMF 13.4.1. For k = 0 it is (e^z − 1)/z, also through 0."""
    if np.size(z) < _SERIES_FROM or np.ndim(k) or not (largest := max(z.max(), -z.min())) < _SERIES_WITHIN:
        return special.hyp1f1(k + 1, k + 2, z) / (k + 1)
    terms = next(n for n in itertools.count(1) if largest**n / math.factorial(n) < np.finfo(float).epsneg)
    total = np.zeros(z.shape)
    for n in reversed(range(terms)):
        total *= z
        total += 1 / (math.factorial(n) * (n + k + 1))
    return total


exp_moment: Operation = Operation("exp_moment", _exp_moment, lambda _, k, z: (0, exp_moment(k + 1, z)))
as_complex = Operation("complex", lambda re, im: re + 1j * im, lambda _, re, im: (1, constant(1j)))
real = Operation("real", np.real)

_OF_ONE_ARGUMENT = (
    *(exp, log, log10, sqrt, absolute, erf, erfc, gamma),
    *(sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh),
)
# What a spec may call: the builder, and the least and most arguments.
LANGUAGE: dict[str, tuple[Callable[..., Node], int, float]] = {
    **{function.name: (function, 1, 1) for function in _OF_ONE_ARGUMENT},
    **{f"arc{function.name[1:]}": (function, 1, 1) for function in (asin, acos, atan, asinh, acosh, atanh)},
    "atan2": (atan2, 2, 2),
    "arctan2": (atan2, 2, 2),
    "where": (where, 3, 3),
    "min": (lambda *nodes: reduce(minimum, nodes), 2, math.inf),
    "max": (lambda *nodes: reduce(maximum, nodes), 2, math.inf),
}
