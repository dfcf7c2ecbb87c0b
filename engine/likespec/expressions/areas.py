"""Integrals that have a closed form, written so that far tails keep their digits, and the signs that they need."""

import math
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.derivatives import Differentiator
from likespec.expressions.evaluator import evaluate
from likespec.expressions.features import SWITCHES
from likespec.expressions.graph import (
    ADD,
    AS_NUMBER,
    DIVIDE,
    MULTIPLY,
    ONE,
    POWER,
    ZERO,
    Node,
    Operand,
    constant,
    topological,
)
from likespec.expressions.integrals import split_integral
from likespec.expressions.interpolation import curve_of
from likespec.expressions.rewriting import factors, linear_terms, polynomial_degree, rewrite, substitute
from likespec.numerics.quadrature import unit_rule

_MOST_CANCELLATION = 1e8  # a difference of terms so much larger than itself has half of its digits left
_HIGHEST_DEGREE = 20  # above this, the graph of an exact Gauss rule costs more than a quadrature
_MOST_SWITCHES = 4  # each may double the number of pieces
_NEVER_NEGATIVE = (fn.exp, fn.sqrt, fn.absolute, fn.cosh, fn.erfc, AS_NUMBER)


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
    top, fall = fn.where(rising, high, low), fn.where(rising, -slope, slope)
    return (high - low) * fn.exp(slope * top + offset) * fn.exp_moment(0, fall * (high - low))


def normal_area(low: Node, high: Node, standardise: Callable[[Node], Node]) -> Node:
    """Φ(z(high)) − Φ(z(low))."""
    return tail_area(low, high, standardise, lambda side, z: fn.normal_cdf(side * z))


def tail_area(low: Node, high: Node, standardise: Callable[[Node], Node], tail: Callable[[Node, Node], Node]) -> Node:
    """From `tail(side, z)`, the probability below z for a side of 1 and above it for −1, whichever keeps its digits."""
    side = at_edge(lambda x: fn.where(fn.greater(standardise(x), 0), -1, 1), low, 1, -1)
    lower_limit, upper_limit = (1 - side) / 2, (1 + side) / 2
    ends = [at_edge(lambda x: tail(side, standardise(x)), e, lower_limit, upper_limit) for e in (low, high)]
    return side * (ends[1] - ends[0])


def area_under(integrand: Node, x: Node, low: Node, high: Node, peaks: Iterable[Node]) -> Node:
    """∫ integrand dx, term by term. Those with no closed form share one quadrature, which is split at `peaks`."""
    total = rest = ZERO
    for term, coefficient in linear_terms(integrand).items():
        area = _closed_form(term, x, low, high)
        if area is None:
            rest = rest + coefficient * term
        else:
            total = total + coefficient * area
    return total if rest is ZERO else total + split_integral(rest, x, low, high, peaks)


def _closed_form(term: Node, x: Node, low: Node, high: Node) -> Node | None:
    def at(node: Node, place: Node) -> Node:
        return substitute(node, {x: place})

    if term.operation is fn.exp and (area := _bell_area(term.arguments[0], x, low, high)):
        return area
    if is_open(low, high):
        return None
    if switches := [part for part in topological([term]) if part.operation in SWITCHES and x in part.symbols]:
        is_simple = len(switches) <= _MOST_SWITCHES and switches[0].symbols <= term.symbols
        return _piecewise_area(term, switches[0], x, low, high) if is_simple else None
    if (degree := polynomial_degree(term, x)) <= _HIGHEST_DEGREE:
        return polynomial_area(lambda place: at(term, place), int(degree), low, high)
    if term.operation is fn.exp and polynomial_degree(exponent := term.arguments[0], x) == 1:
        return exponential_area(Differentiator()(exponent, x), ZERO, high - low, offset=at(exponent, low))
    if (
        term.operation is POWER
        and x not in term.arguments[1].symbols
        and polynomial_degree(base := term.arguments[0], x) == 1
    ):
        ends = [at(base, edge) for edge in (low, high)]
        if not base.symbols - {x} and not any(end.symbols or (evaluate(end) <= 0).any() for end in ends):
            return exponential_area(term.arguments[1] + 1, *map(fn.log, ends)) / Differentiator()(base, x)
    return None


def _piecewise_area(term: Node, switch: Node, x: Node, low: Node, high: Node) -> Node | None:
    """The sum over both sides of a comparison, `abs`, `min` or `max` of a line, if each side has a closed form."""
    a, b = (switch.arguments[0], -switch.arguments[0]) if switch.operation is fn.absolute else switch.arguments
    if polynomial_degree(a - b, x) != 1 or not (slope := Differentiator()(a - b, x)).is_number or slope is ZERO:
        return None
    place = -substitute(a - b, {x: ZERO}) / slope
    is_below, is_above = fn.less_equal(place, low), fn.greater(place, high)
    place, total = fn.where(is_below, low, fn.where(is_above, high, place)), ZERO
    for side, start, end, is_empty in ((-slope.value, low, place, is_below), (slope.value, place, high, is_above)):
        branch = a if (side < 0) == (switch.operation is fn.minimum) else b  # `side` has the sign of a − b
        (piece,) = rewrite([term], {switch: switch.operation(side, 0) if switch.operation.logical else branch}.get)
        for part, coefficient in linear_terms(piece).items():
            if (area := _closed_form(part, x, start, end)) is None:
                return None
            total = total + fn.where(is_empty, 0, coefficient * area)
    return total


def _bell_area(exponent: Node, x: Node, low: Node, high: Node) -> Node | None:
    """For exp(offset − c·line²), if c cannot be negative and the line has a fixed slope."""
    terms = linear_terms(exponent)
    offset = terms.pop(ONE, ZERO)
    if len(terms) != 1:
        return None
    ((square, coefficient),) = terms.items()
    if square.operation is not MULTIPLY or square.arguments[0] is not square.arguments[1]:
        return None
    line = square.arguments[0]
    if polynomial_degree(line, x) != 1 or not (slope := Differentiator()(line, x)).is_number or slope is ZERO:
        return None
    if not is_never_negative(-coefficient):
        return None
    scale = fn.sqrt(-2 * coefficient)
    rising = fn.sign(slope) * scale * line
    share = normal_area(low, high, lambda place: substitute(rising, {x: place}))
    sigma = 1 / (scale * fn.absolute(slope))
    is_sound = ONE if (high - low).is_bulk else keeps_digits(high - low, sigma)  # a bin may be narrow; the range not
    return fn.exp(offset) * math.sqrt(2 * math.pi) * sigma * share * fn.where(is_sound, 1, math.nan)


def is_never_negative(node: Node, known: Iterable[Node] = ()) -> bool:
    """True only if that follows from the form alone, given some nodes that are `known` not to be."""
    signs = dict.fromkeys(known, 1)  # 1, −1, or 0 if it may have either

    def product_sign(parts: list[Node]) -> int:
        return math.prod(signs[part] for part, count in Counter(parts).items() if count % 2)

    def sign_of(part: Node) -> int:
        operation, inner = part.operation, [signs[argument] for argument in part.arguments]
        if part.is_number:
            return 1 if part.value >= 0 else -1
        if operation is MULTIPLY:
            return product_sign(factors(part))
        if operation is DIVIDE:
            return inner[0] * inner[1]
        if operation in (ADD, fn.where):
            return inner[-1] if inner[-1] == inner[-2] else 0
        if operation is POWER:
            return int(inner[0] == 1)
        if curve := curve_of(part):
            return int(curve.is_never_negative)
        return int(operation in _NEVER_NEGATIVE or (operation is fn.maximum and 1 in inner))

    for part in topological([node]):
        if part not in signs:
            signs[part] = sign_of(part)
    return signs[node] == 1
