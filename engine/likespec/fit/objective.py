"""What is minimised, and what comes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.likelihood import Dataset, Likelihood
from likespec.model.term import Order


class Local(NamedTuple):
    """The objective around one point, over all parameters."""

    point: Floats
    value: float
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True, eq=False)
class Objective:
    """A likelihood on one data set. Parameters that are not free keep the values that a fit starts from."""

    likelihood: Likelihood
    data: Dataset
    free: Mask
    lower: Floats
    upper: Floats
    minimizer: Literal["newton", "minuit"] = "newton"
    grid: Mapping[int, Floats] = field(default_factory=dict)  # values to try for parameters with many minima
    hopeless: float = np.inf  # a fit that stalls above this value is not worth the slow remedies

    def at(self, point: Floats, order: Order = Order.HESSIAN) -> Local:
        total = self.likelihood.evaluate(point[None], self.data, order)
        return Local(point, float(total.value[0]), total.gradient[0], total.hessian[0])

    def value(self, point: Floats) -> float:
        return self.likelihood.value(point, self.data)

    def holding(self, entries: int | Indices | list[int] | Mask) -> "Objective":
        free = self.free.copy()
        free[entries] = False
        return replace(self, free=free)

    def on(self, data: Dataset) -> "Objective":
        return replace(self, data=data)

    @cached_property
    def is_bounded(self) -> bool:
        return bool((self.free & ((self.lower > -np.inf) | (self.upper < np.inf))).any())

    def within_bounds(self, point: Floats) -> Floats:
        if not self.is_bounded:
            return point.copy()
        return np.where(self.free, np.minimum(np.maximum(point, self.lower), self.upper), point)

    def at_bound(self, point: Floats) -> Mask:
        if not self.is_bounded:
            return np.zeros(np.shape(point), dtype=bool)
        return self.free & ((point <= self.lower) | (point >= self.upper))

    def movable(self, local: Local) -> Mask:
        """The free parameters that no bound keeps from going downhill."""
        if self.is_bounded and np.count_nonzero((local.point <= self.lower) | (local.point >= self.upper)):
            return self.free & ~self.pressed(local)
        return self.free

    def pressed(self, local: Local) -> Mask:
        """The free parameters that a bound keeps from going downhill. Without a slope, one may be on a ridge."""
        point, gradient = local.point, local.gradient
        return self.free & (((point <= self.lower) & (gradient > 0)) | ((point >= self.upper) & (gradient < 0)))


@dataclass(frozen=True, eq=False)
class Minimum:
    """A local minimum. If it is on an edge, the derivatives include the barrier that holds it there."""

    objective: Objective
    point: Floats
    value: float
    gradient: Floats
    hessian: Floats
    edges: list[str] = field(default_factory=list)  # where an expectation has reached zero
    kinked: Indices = field(default_factory=lambda: np.empty(0, dtype=int))  # parameters that rest in a kink

    @cached_property
    def at_bound(self) -> Mask:
        return self.objective.at_bound(self.point)

    @cached_property
    def interior(self) -> Mask:
        """The parameters that are free to move both ways."""
        return self.objective.free & ~self.at_bound
