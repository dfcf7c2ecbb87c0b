"""Definite integrals, lowered to integrals over [0, 1] that are split at the integrand's steps and peaks.

Mapping each piece onto [0, 1] moves its limits into the integrand, so differentiating under the integral sign is
exact, even where a step moves with a parameter.
"""

import itertools
import math
from collections.abc import Iterable

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.features import KINKED, buried_steps, corners, features, searched_features
from likespec.expressions.graph import (
    INTEGRAL,
    ONE,
    UNIT_INTEGRAL,
    ZERO,
    InternalName,
    Node,
    Operand,
    as_node,
    constant,
    stream,
)
from likespec.expressions.knots import cut_at_knots, knots_in
from likespec.expressions.rewriting import rewrite, substitute
from likespec.expressions.roots import is_searched

_MOST_BREAKS = 8  # past this, the adaptive panels find the rest, except for steps if anything moves
_MOST_REMAINDER = 1e-5  # of an integral's magnitude: more than this at an open end means that it diverges
_LOST_MARGIN = 1e4  # what was left out as undefined is only estimated, so it counts so many times
_FARTHEST = 1e30  # from the finite end of an open piece, and as near as its inverse, so that units do not matter
_FIRST_RESOLVED = 1e-14  # of the finite end: the first distance from it that is more than rounding
_fresh = itertools.count()


def bound_variable(name: str) -> Node:
    """A variable of integration that no other expression holds."""
    return stream(InternalName(f"{name}#{next(_fresh)}"))


def lower_integrals(roots: Iterable[Node]) -> list[Node]:
    """The same values, in a form that can be differentiated and evaluated."""

    def replacement(node: Node) -> Node | None:
        if node.operation is not INTEGRAL:
            return None
        integrand, variable, start, end = lower_integrals(node.arguments)
        places = searched_features(integrand, variable, fn.minimum(start, end), fn.maximum(start, end))
        return split_integral(integrand, variable, start, end, places)

    return rewrite(roots, replacement)


def split_integral(integrand: Node, variable: Node, start: Operand, end: Operand, peaks: Iterable[Node] = ()) -> Node:
    """The lowered integral. `peaks` are places where the integrand may be narrow, beyond those that can be seen."""
    start, end = as_node(start), as_node(end)
    if variable not in integrand.symbols:
        return integrand * (end - start)
    low, high = fn.minimum(start, end), fn.maximum(start, end)
    steps, seen_peaks = features(integrand, variable, low, high)
    buried, tables = buried_steps(integrand, variable, low, high), knots_in(integrand, variable)
    if buried is None or tables is None:
        return constant(math.nan)
    steps += buried
    # Where a smooth integrand is split does not matter, so such a break needs no derivative.
    breaks = list(dict.fromkeys([*steps, *(fn.frozen(peak) for peak in (*peaks, *seen_peaks) if peak not in steps)]))
    breaks = [point for point in breaks if not _surely_outside(point, start, end)]
    # A step inside a piece whose ends move would move in t, and the derivatives would miss it.
    needed = steps if any(point.symbols for point in (start, end, *steps)) else []
    breaks = breaks[:_MOST_BREAKS] + [point for point in breaks[_MOST_BREAKS:] if point in needed]
    is_open = _may_be_infinite(start) or _may_be_infinite(end)
    if is_open and not breaks:
        breaks = [ZERO]
    t = bound_variable("t")
    direction = fn.where(fn.less_equal(start, end), 1, -1)
    edges = [low, *_in_order([_clipped(point, low, high) for point in breaks]), high] if breaks else [start, end]
    total = remainder = lost = ZERO
    parts = ONE
    for a, b in itertools.pairwise(edges):
        if is_open:
            piece, dropped = _open_piece(integrand, variable, a, b, t)
            lost = lost + dropped
            far_end = fn.absolute(substitute(piece, {t: ONE}))
            remainder = remainder + fn.where(fn.equal(b - a, math.inf), far_end, 0)
        else:
            piece = substitute(integrand, {variable: a + (b - a) * t}) * (b - a)
        if tables:
            piece, count = cut_at_knots(piece, t, a, b, tables)
            parts = fn.maximum(parts, count)
        total = total + (fn.where(fn.equal(a, b), 0, piece) if breaks else piece)
    panels = (t, total, constant(bool(breaks)), *([parts] if tables else []))
    result = UNIT_INTEGRAL(total, *panels)
    if is_open:  # an integrand that has not died away at the far end has no integral
        magnitude = UNIT_INTEGRAL(fn.absolute(total), *panels)
        remainder = remainder + _LOST_MARGIN * UNIT_INTEGRAL(lost, *panels)
        result = result * fn.where(fn.less_equal(remainder, _MOST_REMAINDER * magnitude), 1, math.nan)
    for step in filter(is_searched, steps):
        result = result * fn.where(fn.equal(step, step), 1, math.nan)
    if kinks := corners(integrand, variable, low, high):
        result = KINKED(result, *kinks)
    return direction * result if breaks else result


def _constant_values(node: Node) -> np.ndarray | None:
    return None if node.arguments or node.symbols else np.asarray(node.value)


def _may_be_infinite(limit: Node) -> bool:
    values = _constant_values(limit)
    return values is not None and bool(np.isinf(values).any())


def _surely_outside(point: Node, start: Node, end: Node) -> bool:
    starts, ends = _constant_values(start), _constant_values(end)
    if not point.is_number or starts is None or ends is None:
        return False
    # A peak on a limit stays, since it needs the fine panels there.
    return not min(starts.min(), ends.min()) <= point.value <= max(starts.max(), ends.max())


def _clipped(point: Node, low: Node, high: Node) -> Node:
    """Written with `where`, so that a break that is NaN or infinite, from a line of no slope, does no harm."""
    finite = fn.where(fn.less(fn.absolute(point), math.inf), point, 0)
    return fn.where(fn.less(finite, low), low, fn.where(fn.greater(finite, high), high, finite))


def _in_order(points: list[Node]) -> list[Node]:
    ordered = list(points)
    for last in range(1, len(ordered)):
        for i in range(last, 0, -1):
            swap = fn.greater(ordered[i - 1], ordered[i])
            ordered[i - 1 : i + 1] = fn.where(swap, ordered[i], ordered[i - 1]), fn.where(swap, *ordered[i - 1 : i + 1])
    return ordered


def _open_piece(integrand: Node, variable: Node, a: Node, b: Node, t: Node) -> tuple[Node, Node]:
    """The integrand over t of a piece that may have one infinite end, and a measure of what was left out of it."""
    growth = 2 * math.log(_FARTHEST)
    reach = fn.exp(growth * (t - 0.5))
    open_below, open_above = fn.equal(a, -math.inf), fn.equal(b, math.inf)
    is_open = fn.either(open_below, open_above)

    def at(distance: Node) -> Node:
        x = fn.where(open_below, b - distance, fn.where(open_above, a + distance, a + (b - a) * t))
        return substitute(integrand, {variable: x})

    value, nearer = at(reach), fn.absolute(at(0.8 * reach))
    # Far out, a power overflows while an exponential underflows, and their product is no number. That counts as 0,
    # provided that next to nothing was left just before.
    vanished = fn.both(is_open, fn.negation(fn.greater(fn.absolute(value), 0)))
    is_undefined = fn.both(is_open, fn.not_equal(value, value))
    piece = fn.where(vanished, 0, value * fn.where(is_open, growth * reach, b - a))
    first = _FIRST_RESOLVED * fn.absolute(fn.where(open_below, b, a))
    has_just_begun = fn.both(fn.greater(reach, first), fn.less(reach, 10 * first + 100 / _FARTHEST))
    lost = fn.where(fn.greater(nearer, 0), nearer * growth * reach, fn.where(has_just_begun, math.inf, 0))
    return piece, fn.where(is_undefined, lost, 0)
