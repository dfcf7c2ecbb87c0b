"""−ln L of a list of events. With D = Σ yield × pdf and S its integral over the fitted ranges, it is
S − Σ w ln D for an extended channel, and N ln S − Σ w ln D for a fit of the shape alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.unbinned.event_sum import EventData, EventSum, Sums
from likespec.model.channels.unbinned.linear_sum import LinearSum
from likespec.model.fields.field import Expansion, Field
from likespec.model.term import Order
from likespec.numerics import TINY

_FAR_TAIL = 1e-12  # of the highest density; below it, ln D would follow rounding or underflow


@dataclass(eq=False)
class EventLoss:
    """`theta` is (points, columns). The scalars are each component's height, then its part of S, then the rest."""

    scalars: Field
    event_sum: EventSum | LinearSum
    components: int
    is_extended: bool
    may_be_negative: bool  # a shape can be, whatever its yield
    make_guards: Callable[[], EventData]

    def __post_init__(self) -> None:
        self.heights, self.totals = slice(0, self.components), slice(self.components, 2 * self.components)

    @cached_property
    def guards(self) -> EventData:
        """Points that keep D from turning negative between the events. Their weights add up to 1."""
        return self.make_guards()

    def __call__(self, theta: Floats, data: EventData, order: Order, barrier: float) -> Sums:
        scalars = self.scalars.at(theta, order.derivatives)
        value, gradient, hessian = sums = self.event_sum(scalars.value, data, order)
        expected = scalars.value[:, self.totals].sum(axis=1)
        if self.is_extended:
            value += expected
            gradient[:, self.totals] += 1
        else:
            count = data.count
            value += count * np.log(expected)
            if order is Order.GAUSS_NEWTON:
                self._centre(sums, count, expected)
            elif order is Order.HESSIAN:
                hessian[:, self.totals, self.totals] -= (count / expected**2)[:, None, None]
            gradient[:, self.totals] += (count / expected)[:, None]
        if barrier:
            for total, part in zip(sums, self.event_sum(scalars.value, self.guards, order, floor=TINY), strict=True):
                total += barrier * part
        elif self.may_be_negative or np.count_nonzero(scalars.value[:, self.heights] < 0):
            value[(self.event_sum.density(scalars.value, self.guards) < 0).any(axis=1)] = np.inf
        return _chained(scalars, sums, order, theta.shape[1])

    def score_variance(self, theta: Floats, data: EventData) -> Floats:
        """Σ w² g gᵀ, with g the score of an event."""
        scalars, squared = self.scalars.at(theta, 1), replace(data, weights=data.squared_weights)
        sums = self.event_sum(scalars.value, squared, Order.GAUSS_NEWTON)
        if not self.is_extended:
            self._centre(sums, squared.count, scalars.value[:, self.totals].sum(axis=1))
        return _chained(scalars, sums, Order.GAUSS_NEWTON, theta.shape[1]).hessian

    def _centre(self, sums: Sums, count: Floats, expected: Floats) -> None:
        """Turn the products of ∂ln D into those of ∂ln (D/S)."""
        slope = np.zeros_like(sums.gradient)
        slope[:, self.totals] = 1 / expected[:, None]
        mixed = (sums.gradient + 0.5 * count[:, None] * slope)[:, :, None] * slope[:, None]
        sums.hessian[...] += mixed + mixed.mT

    def log_density(self, theta: Floats, data: EventData, floor: Floats | float = 0.0) -> Floats:
        """ln (D + floor) as (points, events), with far tails cut off."""
        density = self.event_sum.density(self.scalars.at(theta, 0).value, data)
        return np.log(density + floor + _FAR_TAIL * density.max(axis=1, keepdims=True, initial=0))


def _chained(scalars: Expansion, sums: Sums, order: Order, width: int) -> Sums:
    """Jᵀg and JᵀHJ + Σ g_s ∂²s, from g and H by the scalars s, whose Jacobian J is (points, scalars, columns)."""
    value, gradient, hessian = sums
    if order >= Order.GRADIENT:
        scalars.add_gradient(sums.gradient, gradient := np.zeros((len(value), width)))
    if order >= Order.GAUSS_NEWTON:
        hessian = scalars.jacobian.mT @ hessian @ scalars.jacobian
    if order is Order.HESSIAN:
        scalars.add_curvature(sums.gradient, hessian)
    return Sums(value, gradient, hessian)
