"""The Poisson distribution for any real count n ≥ 0: Pois(n | ν) = νⁿ e^(−ν) / Γ(n + 1).

Weights may sum to n < 0. Such a bin keeps the term ν − n ln ν, which is no probability but has the right score.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from likespec.arrays import Floats, Mask
from likespec.model.term import Order

LEAST_RATE = -1e-13  # rounding may leave a rate that should be exactly zero just below it
_WORTH_A_LOOK = 1000  # counts; where none of so many is 0, leaving out the guards halves the time
_STIRLING_FROM = 1e6  # counts; above this, the direct formula cancels to fewer digits than Stirling's has
_NORMAL_FROM = 1e15  # NumPy's sampler stops near 9e18, far into the range where the distribution is normal
_NEARLY_EMPTY, _RATE_OFFSET = 0.5, 0.01  # such a bin takes the expected curvature 1/ν, which the offset keeps finite
_LEAST_TYPICAL = 1e-6  # a smaller rate is nearly zero by nature, and gets no barrier
_VANISHED = 1e-3  # as a count, and as a share of a rate's typical size
_BARRIER_REACH = 1e4  # times a barrier's strength: it holds up no higher rate
_WALL_STIFFNESS = 30  # in units of a rate's typical size, and so far above the inverse of its variance
_OFF_THE_EDGE = 1e-4  # in those units: where walls hold a rate, so that an error in it leaves it positive
_WALLED_OFFSET = 0.3  # for that of the expected curvature, which need not keep steps from passing the edge


class Loss(NamedTuple):
    """A loss for each item, with its first two derivatives by the expectation; 0 where they were not asked for."""

    value: Floats
    slope: Any = 0.0
    curvature: Any = 0.0


def loss(counts: Floats, rates: Floats, order: Order, offset: Floats | float = _RATE_OFFSET) -> Loss:
    """Half the deviance, ν (1 − n/ν) + n ln(n/ν). The rounding of n/ν cancels, so huge counts keep their digits."""
    is_plain = np.size(counts) > _WORTH_A_LOOK and counts.min() > 0 and np.min(rates) > 0
    divisor = rates if is_plain else np.where(counts != 0, rates, 1.0)
    ratio = counts / divisor
    slope = 1 - ratio
    if is_plain:
        value = rates * slope + counts * np.log(ratio)
    else:
        value = np.where(rates < LEAST_RATE, np.inf, rates * slope + xlogy(counts, np.abs(counts) / divisor))
    if order <= Order.GRADIENT:
        return Loss(value, slope)
    curvature = ratio / divisor
    if order is Order.GAUSS_NEWTON:
        curvature = np.where(counts < _NEARLY_EMPTY, np.maximum(curvature, 1 / (rates + offset)), curvature)
    return Loss(value, slope, curvature)


def stabilised(rates: Floats) -> Floats:
    """2√ν, whose variance is 1 at any rate. It goes on below zero, so that a curve through there stays whole."""
    return np.copysign(2 * np.sqrt(np.abs(rates)), rates)


def with_barrier(counts: Floats, typical: Floats, strength: float) -> Floats:
    """A fraction of an event in each empty bin is a log barrier."""
    return np.where(counts < 0, counts, np.maximum(counts, strength * (typical > _LEAST_TYPICAL)))


class Walls:
    """A parabola below some rate in each empty bin, in place of the edge at zero. `starts` are those rates."""

    def __init__(self, typical: Floats) -> None:
        units = np.clip(typical, _LEAST_TYPICAL, 1)
        self._stiffness, self._aim = _WALL_STIFFNESS / units**2, _OFF_THE_EDGE * units * (typical > 0)

    def loss(self, counts: Floats, rates: Floats, order: Order, starts: Floats | float, bins: Any) -> Loss:
        if not (rates < starts).any():
            return loss(counts, rates, order, _WALLED_OFFSET)
        is_empty, stiffness = counts == 0, self._stiffness[bins]
        below, depth = is_empty * np.minimum(rates, 0), is_empty * np.maximum(starts - rates, 0)
        value, slope, curvature = loss(counts, rates - below, order, _WALLED_OFFSET)
        force = stiffness * depth
        return Loss(value + below + force * depth / 2, slope - force, curvature + stiffness * (depth > 0))

    def moved(self, counts: Floats, rates: Floats, starts: Floats | float) -> tuple[Floats, Mask, Floats]:
        """A wall's force is the multiplier of its edge, and so the gain for each unit of the way that is left."""
        depth = np.where(counts == 0, np.maximum(starts - rates, 0), 0)
        is_met = (depth == 0) | ((rates >= LEAST_RATE) & (rates <= 2 * self._aim))
        surplus = (self._stiffness * depth * (depth / 2 + rates)).sum(axis=1)
        return depth + self._aim * (depth > 0), is_met.all(axis=1), surplus


def is_on_edge(counts: Floats, rates: Floats, typical: Floats, strength: float) -> Mask:
    """Where only such a barrier holds up a rate that has fallen far below its typical size."""
    return (np.abs(counts) < _VANISHED) & (rates < np.minimum(_BARRIER_REACH * strength, _VANISHED * typical))


def saturated(counts: Floats) -> Floats:
    """−ln Pois(n | n)."""
    direct = counts - xlogy(counts, np.abs(counts)) + gammaln(np.maximum(counts, 0) + 1)
    if counts.max(initial=0) < _STIRLING_FROM:
        return direct
    large = np.maximum(counts, _STIRLING_FROM)
    return np.where(counts < _STIRLING_FROM, direct, 0.5 * np.log(2 * np.pi * large) + 1 / (12 * large))


def draw(rates: Floats, count: int, generator: np.random.Generator) -> Floats:
    shape, huge = (count, len(rates)), rates > _NORMAL_FROM
    counts = generator.poisson(np.where(huge, 0, np.maximum(rates, 0)), shape).astype(float)
    return np.where(huge, generator.normal(rates, np.sqrt(np.abs(rates)), shape), counts) if huge.any() else counts
