"""Integrals that have a closed form, written so that far tails keep their digits."""

import math
from collections.abc import Callable

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.evaluator import evaluate
from likespec.expressions.graph import ZERO, Node, Operand, constant
from likespec.numerics.quadrature import unit_rule

_MOST_CANCELLATION = 1e8  # a difference of terms so much larger than itself has half of its digits left


def keeps_digits(difference: Node, terms: Node) -> Node:
    """Whether a difference of terms of this size is still to be trusted."""
    return fn.less_equal(terms, _MOST_CANCELLATION * difference)


def is_open(*edges: Node) -> bool:
    """Only a constant can be an infinite edge."""
    return any(not edge.symbols and np.isinf(evaluate(edge)).any() for edge in edges)


def polynomial_area(polynomial: Callable[[Node], Node], degree: int, low: Node, high: Node) -> Node:
    """By the Gauss rule that is exact for this degree."""
    rule = zip(*unit_rule(degree // 2 + 1), strict=True)
    return (high - low) * sum((weight * polynomial(low + (high - low) * node) for node, weight in rule), ZERO)


def at_edge(function: Callable[[Node], Node], edge: Node, below: Operand, above: Operand) -> Node:
    """`function` at an edge, with the given limits at −∞ and +∞, where its derivatives would be NaN."""
    if not is_open(edge):
        return function(edge)
    values = evaluate(edge)
    inside = function(constant(np.where(np.isfinite(values), values, 0.0)[()]))
    return fn.where(fn.equal(edge, -math.inf), below, fn.where(fn.equal(edge, math.inf), above, inside))


def exponential_area(slope: Node, low: Node, high: Node, offset: Node = ZERO) -> Node:
    """∫ e^(slope·x + offset) dx between finite limits, smooth through slope = 0."""
    rising = fn.greater(slope, 0)  # start from the higher end, so that neither factor overflows
    top, bottom = fn.where(rising, high, low), fn.where(rising, low, high)
    return (high - low) * fn.exp(slope * top + offset) * fn.exp_moment(0, slope * (bottom - top))


def normal_area(low: Node, high: Node, standardise: Callable[[Node], Node]) -> Node:
    """Φ(z(high)) − Φ(z(low)). Above the mean both round to 1, so there the mirrored tail is used."""
    side = at_edge(lambda x: fn.where(fn.greater(standardise(x), 0), -1, 1), low, 1, -1)
    lower_limit, upper_limit = (1 - side) / 2, (1 + side) / 2
    ends = [at_edge(lambda x: fn.normal_cdf(side * standardise(x)), e, lower_limit, upper_limit) for e in (low, high)]
    return side * (ends[1] - ends[0])
