"""Integrals over several variables, one inside the other, each on adaptive panels that are cut where told.

Between two cuts x = a + (b − a) sin²(πu/2), and the panels are in u. That makes a square root at either end smooth,
as the sine of a polar angle and the width of a Dalitz plot are.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from likespec.arrays import Floats, Indices
from likespec.numerics import TINY
from likespec.numerics.quadrature import ORDER, Panels, Refinement, unit_rule

MAX_POINTS = 40_000_000  # evaluations for one integral, which take some seconds
_MOST_ROUNDS = 45  # of halving, which take a step below rounding
_MOST_ROUGH = 1000  # panels in one round for each line; more mean noise
_POINTS_AT_ONCE, _LINES_AT_ONCE = 16384, 1024  # so that arrays stay in cache, and to bound the memory
_FIRST_PANELS = {1: 4, 2: 2}  # between two cuts, by the number of variables
_BESIDE_END = 1e-6  # of a panel: where it is probed for a step or a peak that its nodes pass over
_FAINT_LINE = 1e-2  # of the mean of an inner integral; a smaller one needs no relative accuracy
_GROWTH, _OPEN_PANELS = 2 * math.log(1e30), 16  # an open end is reached from 1e-30 to 1e30, so units do not matter
_FAR = 1e3  # beyond this on an open range, NaN is an overflow times an underflow, and counts as 0

Functions = Callable[[list[Floats]], Sequence[Any]]  # of the outer coordinates, each an array with one entry a point


class Axis(NamedTuple):
    lower: float
    upper: float
    knots: Floats  # fixed cuts, between which x is linear in u
    cuts: Functions | None = None  # places of steps and peaks; those outside the range or NaN do no harm
    order: int = ORDER


class Rule(NamedTuple):
    """Points and their weights. `owners` says to which line, that is to which of several integrals, each belongs."""

    points: list[Floats]
    weights: Floats
    owners: Indices


class Integrals(NamedTuple):
    values: Floats  # (functions, lines), and NaN where the accuracy was not reached
    sizes: Floats  # those of the absolute values
    rule: Rule | None = None


@cache
def _probes(order: int) -> tuple[Floats, Floats, Floats]:
    """The nodes between two probes; the matrix to the mean and the last two Legendre terms; and that to the probes."""
    nodes, weights = unit_rule(order)
    to_series = np.linalg.inv(legendre.legvander(2 * nodes - 1, order - 1))
    ends = legendre.legvander(np.array([-1, 1]) * (1 - 2 * _BESIDE_END), order - 1) @ to_series
    return np.array([_BESIDE_END, *nodes, 1 - _BESIDE_END]), np.vstack([weights, to_series[-2:]]).T, ends.T


def _mapped(u: Floats, a: Floats, b: Floats, is_linear: bool) -> tuple[Floats, Floats]:
    """x and dx/du."""
    if is_linear:
        x, slope = a + (b - a) * u, np.broadcast_to(b - a, u.shape)
    else:
        cosine = np.cos(np.pi * u)
        x, slope = a + (b - a) / 2 * (1 - cosine), (b - a) * np.pi / 2 * np.sqrt(1 - cosine * cosine)
    if (is_open := np.isinf(b - a)).any():
        reach = np.exp(_GROWTH * (u - 0.5))
        x = np.where(is_open, np.where(np.isinf(a), b - reach, a + reach), x)
        slope = np.where(is_open, _GROWTH * reach, slope)
    return x, slope


class Cubature:
    """∫ f over `axes`, the first outermost, for several functions f on the same points.

    `tolerance` bounds the last Legendre terms on each panel, relative to ∫|f|. A smooth f then has about its square as
    its error, and a step that no cut was put on about the tolerance itself.
    """

    def __init__(self, functions: Functions, count: int, axes: Sequence[Axis], tolerance: float) -> None:
        self._functions, self._count, self._axes, self._tolerance = functions, count, axes, tolerance

    @np.errstate(all="ignore")
    def __call__(self, outer: Sequence[Floats] = (), with_rule: bool = False) -> Integrals:
        """One integral for each line of `outer`: coordinates that come before those of the axes."""
        self._with_rule = with_rule
        return self._in_blocks(0, list(outer))

    def _in_blocks(self, level: int, outer: list[Floats]) -> Integrals:
        lines, is_point = len(outer[0]) if outer else 1, level == len(self._axes)
        if is_point:
            values = np.empty((self._count, lines))
            for some in (slice(first, first + _POINTS_AT_ONCE) for first in range(0, lines, _POINTS_AT_ONCE)):
                for row, found in zip(values, self._functions([x[some] for x in outer]), strict=True):
                    row[some] = found
            self._points_left -= lines
            rule = Rule(outer, np.ones(lines), np.arange(lines)) if self._with_rule else None
            return Integrals(values, np.abs(values), rule)
        firsts = range(0, max(lines, 1), _LINES_AT_ONCE)
        blocks = [self._along(level, [x[first : first + _LINES_AT_ONCE] for x in outer]) for first in firsts]
        totals, sizes, rules = zip(*blocks, strict=True)
        moved = [rule._replace(owners=rule.owners + first) for rule, first in zip(rules, firsts, strict=True) if rule]
        return Integrals(np.hstack(totals), np.hstack(sizes), _joined(moved))

    def _stretches(self, axis: Axis, outer: list[Floats], lines: int) -> tuple[Floats, Floats, Indices]:
        """The start, the end and the line of each stretch between two cuts."""
        origin = [0.0] if math.isinf(axis.lower) and math.isinf(axis.upper) else []
        cuts = [axis.lower, axis.upper, *origin, *axis.knots, *(axis.cuts(outer) if axis.cuts else ())]
        edges = np.empty((len(cuts), lines))
        for row, cut in zip(edges, cuts, strict=True):
            row[...] = cut
        edges = np.sort(np.fmin(np.fmax(edges.T, axis.lower), axis.upper), axis=1)
        line, position = np.nonzero(edges[:, 1:] > edges[:, :-1])
        return edges[line, position], edges[line, position + 1], line

    def _along(self, level: int, outer: list[Floats]) -> Integrals:
        axis, lines = self._axes[level], len(outer[0]) if outer else 1
        if not level:
            self._points_left = MAX_POINTS
        starts, ends, line_of = self._stretches(axis, outer, lines)
        is_linear, is_open = len(axis.knots) > 0, np.isinf(ends - starts)
        parts = np.where(is_open, _OPEN_PANELS, 1 if is_linear else _FIRST_PANELS.get(len(self._axes), 1))
        stretch = np.repeat(np.arange(len(parts)), parts)
        first = Panels((np.arange(len(stretch)) - (np.cumsum(parts) - parts)[stretch]), 1 / parts[stretch], stretch)
        first = first._replace(starts=first.starts * first.widths)
        refinement = Refinement(first, Panels.split, _MOST_ROUNDS, _MOST_ROUGH * lines + len(stretch))
        places, to_probes, to_ends = _probes(axis.order)
        (totals, sizes), rules = np.zeros((2, self._count, lines)), []

        def by_line(values: Floats, line: Indices) -> Floats:
            return np.array([np.bincount(line, row, lines) for row in values])

        for panels in refinement:
            stretch, widths = panels.owners, panels.widths[:, None]
            line, u = line_of[stretch], panels.starts[:, None] + widths * places
            x, slopes = _mapped(u, starts[stretch, None], ends[stretch, None], is_linear)
            inner = self._in_blocks(level + 1, [*(np.repeat(other[line], len(places)) for other in outer), x.ravel()])
            values, magnitudes = (part.reshape(self._count, *x.shape) for part in inner[:2])
            if is_open.any():
                is_lost = is_open[stretch, None] & (np.abs(x) > _FAR) & np.isnan(values)
                values, magnitudes = np.where(is_lost, 0, values), np.where(is_lost, 0, magnitudes)
            stretched = slopes[:, 1:-1] * widths
            probes = (values[..., 1:-1] * stretched) @ to_probes
            size = (magnitudes[..., 1:-1] * stretched) @ to_probes[:, 0]
            unseen = np.abs(values[..., [0, -1]] - values[..., 1:-1] @ to_ends) * np.abs(x[:, [0, -1]] - x[:, [1, -2]])
            error = np.abs(probes[..., 1:]).sum(axis=-1) + np.where(np.isfinite(unseen), unseen, 0).sum(axis=-1)
            scale = sizes + by_line(size, line)
            if level:
                scale = np.maximum(scale, _FAINT_LINE * np.nan_to_num(scale, posinf=0).mean(axis=1, keepdims=True))
            allowed = self._tolerance * scale[:, line] + TINY
            is_rough = error > allowed
            is_final = refinement.settle(is_rough.any(axis=0) & (self._points_left > 0))
            # An integrand that has not died away at the far end has no integral.
            is_rough |= is_open[stretch] & (u[:, -1] > 1 - _BESIDE_END) & (size > allowed)
            totals += by_line(np.where(is_rough, np.nan, probes[..., 0])[:, is_final], line[is_final])
            sizes += by_line(size[:, is_final], line[is_final])
            if inner.rule:
                weights = np.pad(stretched * to_probes[:, 0] * is_final[:, None], [(0, 0), (1, 1)])
                rules.append(_nested(inner.rule, weights, line))
        return Integrals(totals, sizes, _joined(rules))


def _nested(inner: Rule, weights: Floats, line: Indices) -> Rule:
    """`inner` has a line for each entry of `weights`, which is (panels, places)."""
    factors = weights.ravel()[inner.owners]
    kept = np.flatnonzero(factors)
    owners = line[inner.owners[kept] // weights.shape[1]]
    return Rule([x[kept] for x in inner.points], inner.weights[kept] * factors[kept], owners)


def _joined(rules: Sequence[Rule]) -> Rule | None:
    if len(rules) < 2:
        return rules[0] if rules else None
    points, weights, owners = zip(*rules, strict=True)
    return Rule(list(map(np.concatenate, zip(*points, strict=True))), np.concatenate(weights), np.concatenate(owners))
