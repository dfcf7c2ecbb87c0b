"""The values that a function of one variable takes over an interval, with its poles and the ends of its domain."""

import math
from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats
from likespec.numerics.roots import HALVINGS_TO_ROUNDING

Function = Callable[[Floats], Floats]  # NaN where it is not defined

_SAMPLES = 2001  # two breaks within one cell of these are taken for one
_FAR = 1e30  # stands for an open end, in units of the scale
_LEAST_JUMP, _LEAST_GROWTH = 1e-9, 1e-6  # of the value, at a break and towards a pole; less may be rounding
_UNDIMINISHED = 0.5  # a change that keeps this share of an earlier one is not dying away
_ZOOMS, _ZOOM_NODES = 12, 33  # each narrows an extreme's bracket 16 times, so that together they reach rounding
# Where an extreme is approached, in even steps of the logarithm: as shares of an open end, and as cells from any other.
_TOWARDS_OPEN_END, _TOWARDS_POLE = np.array([1e-20, 1e-10, 1]), np.array([1e-1, 1e-4, 1e-7])
_POLE_MARGIN = 1e-10  # of a cell; it keeps the pole itself out of the stretches on both sides


def image(function: Function, low: float, high: float, centre: float, scale: float) -> list[tuple[float, float]]:
    """One range for each stretch on which the function is continuous. `centre` ± `scale` is where the detail is."""
    ends = np.clip([low, high], centre - _FAR * scale, centre + _FAR * scale)
    first, last = np.arcsinh((ends - centre) / scale)
    nodes = centre + scale * np.sinh(np.linspace(first, last, _SAMPLES))
    nodes[[0, -1]] = ends
    ranges = []
    with np.errstate(all="ignore"):
        for stretch in _stretches(function, nodes):
            is_open = (stretch[0] == ends[0] and math.isinf(low), stretch[-1] == ends[1] and math.isinf(high))
            ranges.append((_extreme(function, stretch, -1, is_open), _extreme(function, stretch, 1, is_open)))
    return ranges


def _stretches(function: Function, nodes: Floats) -> list[Floats]:
    """Bisect all cells at once towards their largest change; one that does not shrink is a break."""
    left, right = nodes[:-1], nodes[1:]

    def change(first: Floats, second: Floats) -> Floats:
        size = np.nan_to_num(np.abs(first - second), posinf=np.inf)
        return np.where(np.isnan(first) != np.isnan(second), np.inf, size)

    at_left, at_right = function(left), function(right)
    whole = change(at_left, at_right)
    for _ in range(HALVINGS_TO_ROUNDING):
        middle = (left + right) / 2
        at_middle = function(middle)
        goes_left = change(at_left, at_middle) > change(at_middle, at_right)
        splits = (left < middle) & (middle < right)
        moves_left, moves_right = splits & ~goes_left, splits & goes_left
        left, at_left = np.where(moves_left, middle, left), np.where(moves_left, at_middle, at_left)
        right, at_right = np.where(moves_right, middle, right), np.where(moves_right, at_middle, at_right)
    remaining = change(at_left, at_right)
    breaks = np.flatnonzero((remaining >= _UNDIMINISHED * whole) & (remaining > _LEAST_JUMP * np.abs(at_left)))
    breaks = np.union1d(breaks, np.flatnonzero(np.isinf(remaining)))
    margin = _POLE_MARGIN * np.diff(nodes)
    left, right = np.maximum(left - margin, nodes[:-1]), np.minimum(right + margin, nodes[1:])
    starts, stops = np.append(nodes[0], right[breaks]), np.append(left[breaks], nodes[-1])
    stretches = [np.unique([a, *nodes[(a < nodes) & (nodes < b)], b]) for a, b in zip(starts, stops, strict=True)]
    return [run for run in stretches if np.isfinite(function(run)).any() and (len(run) > 1 or len(stretches) == 1)]


def _extreme(function: Function, nodes: Floats, side: int, is_open: tuple[bool, bool]) -> float:
    """The largest (side 1) or smallest value; infinite if the approach to it does not slow down."""

    def heights(places: Floats) -> Floats:
        return np.nan_to_num(side * function(places), nan=-np.inf, posinf=np.inf, neginf=-np.inf)

    places, at = nodes, int(np.argmax(heights(nodes)))
    if (at == 0 and is_open[0]) or (at == len(nodes) - 1 and is_open[1]):
        approach = nodes[at] * _TOWARDS_OPEN_END
    else:
        for _ in range(_ZOOMS):
            places = np.linspace(places[max(at - 1, 0)], places[min(at + 1, len(places) - 1)], _ZOOM_NODES)
            at = int(np.argmax(heights(places)))
        inwards = 1 if places[at] < nodes[len(nodes) // 2] else -1
        after = int(np.searchsorted(nodes, places[at]))
        spacing = np.ptp(nodes[max(after - 2, 0) : after + 2])
        approach = places[at] + inwards * spacing * _TOWARDS_POLE
    steps, top = heights(approach), float(heights(places)[at])
    first, second = np.diff(steps)
    is_unbounded = second > _UNDIMINISHED * first > 0 and second > _LEAST_GROWTH * abs(steps[-1])
    return side * (math.inf if is_unbounded else top)
