"""Norm systematics as formulas, for the places where HS3 has no modifier for them."""

import math

from likespec.export.samples import Norm
from likespec.expressions import Node, constant, symbol
from likespec.expressions import functions as fn


def norm_factor(norm: Norm) -> Node:
    """The interpolations are those of CERN-OPEN-2012-016, section 4.1, and Combine's asymmetric lnN."""
    theta, rise, fall = symbol(norm.nuisance), math.log(norm.up), math.log(norm.down)
    if norm.interpolation == "code1" and norm.down == 1 / norm.up:
        return constant(norm.up) ** theta
    outside = fn.where(fn.less(theta, 0), constant(norm.down) ** -theta, constant(norm.up) ** theta)
    if norm.interpolation == "code1":
        return outside
    if norm.interpolation == "code4":
        return fn.where(fn.less(fn.absolute(theta), 1), _series(theta, [1, *_code4(norm, rise, fall)]), outside)
    step = _series(2 * theta, [0, 15 / 8, 0, -10 / 8, 0, 3 / 8])
    inside = fn.exp(theta * ((rise - fall) / 2 + step * ((rise + fall) / 2)))
    return fn.where(fn.less(fn.absolute(theta), 0.5), inside, outside)


def _code4(norm: Norm, rise: float, fall: float) -> list[float]:
    """The coefficients of θ to θ⁶, from the half sums and half differences of the derivatives at ±1."""
    ends = [(norm.up * rise**k, norm.down * (-fall) ** k) for k in range(3)]
    s0, s1, s2 = ((high + low) / 2 for high, low in ends)
    a0, a1, a2 = ((high - low) / 2 for high, low in ends)
    eighths = (
        *(15 * a0 - 7 * s1 + a2, 24 * (s0 - 1) - 9 * a1 + s2),
        *(-10 * a0 + 10 * s1 - 2 * a2, -24 * (s0 - 1) + 14 * a1 - 2 * s2),
        *(3 * a0 - 3 * s1 + a2, 8 * (s0 - 1) - 5 * a1 + s2),
    )
    return [value / 8 for value in eighths]


def _series(x: Node, coefficients: list[float]) -> Node:
    total = constant(0)
    for coefficient in reversed(coefficients):
        total = coefficient + x * total
    return total
