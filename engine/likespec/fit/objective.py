"""What is minimised, and what comes of it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.choices import alternatives_of
from likespec.model.likelihood import Likelihood
from likespec.model.term import UNRELAXED, Dataset, Evaluation, Order, Relaxation
from likespec.numerics.cells import selector
from likespec.numerics.curvature import Curvature
from likespec.problems import InferenceError

SAME_DEPTH = 1e-4  # in −ln L: well above the tolerance of any fit, and far below what matters to a result
ROUNDING, AMPLE_ROUNDING = 1e-14, 1e-13  # shares of −ln L that rounding may hide: in most sums, and to be safe
BESIDE_ZERO = 1e-100  # there the value is that at 0, and the derivatives are those of one side
_OFF_A_BOUND = 1e-10  # of a parameter's starting value
_FLOATS_AT_ONCE = 3_000_000  # in the arrays of one evaluation of a batch
_FLOATS_IN_CACHE, _AMPLE_BATCH = 400_000, 256  # fewer are faster, once a part has so many fits to share its overhead
LEAST_TILED_BATCH = 16  # a large model is evaluated tile by tile, which needs little memory and much overhead


def is_lower(value: Any, than: Any) -> Any:
    """Whether −ln L is lower by more than the fits and rounding can tell."""
    return value < than - SAME_DEPTH - AMPLE_ROUNDING * abs(value)


class Infeasible(InferenceError):
    """No valid point was found at all: the likelihood is zero or undefined."""


class Local(NamedTuple):
    """The objective around one point, over all parameters."""

    point: Floats
    value: float
    gradient: Floats
    curvature: Curvature


class Choosing(NamedTuple):
    """What a fit does with the discrete parameters, which are never among the free ones. Both run over all entries."""

    open: Mask  # it takes the best choice of these, and the others keep that of the start
    penalties: Floats  # added to −ln L for each parameter that the choices use


@dataclass(frozen=True, eq=False)
class Objective:
    """A likelihood on a data set or a batch of them. Parameters that are not free keep the values of the start."""

    likelihood: Likelihood
    data: Dataset
    free: Mask
    lower: Floats
    upper: Floats
    minimizer: Literal["newton", "minuit"] = "newton"
    grid: Mapping[int, Floats] = field(default_factory=dict)  # values to try for parameters with many minima
    hopeless: float = np.inf  # a fit that stalls above this value is not worth the slow remedies
    relaxation: Relaxation = UNRELAXED
    choices: Choosing | None = None  # None if the likelihood has no discrete parameter, or is that of one combination
    offset: float = 0.0  # the penalty of that combination

    def _penalised(self, theta: Floats, data: Dataset, order: Order) -> Evaluation:
        total = self.likelihood.evaluate(theta, data, order, self.relaxation)
        if self.choices or self.offset:
            total.value += self.penalty_of_choices(theta)
        return total

    def _evaluated(self, theta: Floats, data: Dataset, order: Order) -> Evaluation:
        """Derivatives that are not finite on a bound, as those of a root, are taken just inside it."""
        total = self._penalised(theta, data, order)
        if not (order and self.is_bounded) or math.isfinite(total.gradient.sum()):
            return total
        if (is_steep := self.at_bound(theta) & ~np.isfinite(total.gradient) & (total.value < np.inf)[:, None]).any():
            inside = _OFF_A_BOUND * np.where((start := self.likelihood.parameters.start) == 0, 1, np.abs(start))
            nudged = np.where(is_steep, np.clip(theta, self.lower + inside, self.upper - inside), theta)
            value, total = total.value, self.likelihood.evaluate(nudged, data, order, self.relaxation)
            total.value = value
        return total

    def at(self, point: Floats, order: Order = Order.HESSIAN) -> Local:
        total = self._evaluated(point[None], self.data, order)
        curvature = total.hessian.curvature(point, self.likelihood.separable)
        return Local(point, float(total.value[0]), total.gradient[0], curvature)

    def value(self, point: Floats) -> float:
        return float(self._penalised(point[None], self.data, Order.VALUE).value[0])

    def evaluate(self, rows: Indices, points: Floats, order: Order) -> Evaluation:
        """The data sets `rows` of the batch, each at its point."""
        return self._evaluated(points, self.data.take(selector(rows)), order)

    def values(self, points: Floats, rows: Indices | None = None) -> Floats:
        """The value of every data set, or of `rows`, at one point or at one for each."""
        points = np.atleast_2d(points)
        rows = np.arange(max(len(points), self.data.size)) if rows is None else rows
        points = np.broadcast_to(points, (len(rows), points.shape[1]))
        parts = self.in_parts(np.arange(len(rows)), Order.VALUE)
        return np.concatenate([np.empty(0), *(self.evaluate(rows[p], points[p], Order.VALUE).value for p in parts)])

    def in_parts(self, rows: Indices, order: Order) -> Iterator[Indices]:
        """These rows, in parts small enough to be evaluated at once."""
        size, data = len(self.free), self.data

        def floats(width: int) -> int:
            """A rough count of those that one fit works on."""
            return 1 + (4 * size * (width + size) if order >= Order.GAUSS_NEWTON else 40 * size + 10 * width)

        held = floats(data.spread_width) + data.width - data.spread_width
        length = max(_FLOATS_IN_CACHE // floats(data.width), min(_FLOATS_AT_ONCE // held, _AMPLE_BATCH), 1)
        if order < Order.GAUSS_NEWTON and length < LEAST_TILED_BATCH and self.likelihood.sparsity:
            length = LEAST_TILED_BATCH
        return (rows[first : first + length] for first in range(0, len(rows), length))

    def holding(self, entries: int | Indices | list[int] | Mask) -> "Objective":
        free = self.free.copy()
        free[entries] = False
        if not self.choices:
            return replace(self, free=free)
        is_open = self.choices.open.copy()
        is_open[entries] = False
        return replace(self, free=free, choices=self.choices._replace(open=is_open))

    def choosing(self, is_open: Mask) -> "Objective":
        """With the best choice taken of these discrete entries, and with their penalties on what is free now."""
        penalties = alternatives_of(self.likelihood).penalties(np.flatnonzero(is_open), self.free)
        return replace(self, choices=Choosing(is_open, penalties))

    @property
    def open_choices(self) -> Indices:
        return np.flatnonzero(self.choices.open if self.choices else [])

    def free_at(self, points: Floats) -> Mask:
        """The free parameters, less those that the choices of a point, or of each, leave without effect."""
        return self.free & ~alternatives_of(self.likelihood).unused_at(points) if self.choices else self.free

    def penalty_of_choices(self, points: Floats, among: Mask | bool = True) -> Any:
        """Their part of the value at a point, or at each. It is no part of the data's probability."""
        if not self.choices:
            return self.offset
        return (among & ~alternatives_of(self.likelihood).unused_at(points)) @ self.choices.penalties

    def chosen_at(self, point: Floats) -> "Objective":
        """That of the choices which a point makes, as if there were no others. It has the same values there."""
        if not self.choices:
            return self
        alternatives, offset = alternatives_of(self.likelihood), float(self.penalty_of_choices(point))
        likelihood = alternatives.likelihood_at(point)
        data = alternatives.adopted(likelihood, self.data)
        return replace(self, likelihood=likelihood, data=data, free=self.free_at(point), choices=None, offset=offset)

    def bounded(self, position: int, lower: float, upper: float | None = None) -> "Objective":
        """With other bounds on one parameter."""
        lowers, uppers = self.lower.copy(), self.upper.copy()
        lowers[position], uppers[position] = lower, uppers[position] if upper is None else upper
        return replace(self, lower=lowers, upper=uppers)

    def on(self, data: Dataset) -> "Objective":
        return replace(self, data=data)

    def relaxed(self, **changes: Any) -> "Objective":
        return replace(self, relaxation=self.relaxation._replace(**changes))

    @property
    def axes(self) -> dict[int, Floats]:
        """The grid over free parameters."""
        return {position: values for position, values in self.grid.items() if self.free[position]}

    @property
    def has_sharp_floors(self) -> bool:
        """Whether a fit that stalls may be in a kink, which rounding off would get it through."""
        return self.likelihood.has_floors and not self.relaxation.kink_widths

    @cached_property
    def is_bounded(self) -> bool:
        return bool((self.free & ((self.lower > -np.inf) | (self.upper < np.inf))).any())

    @cached_property
    def kinked_at_zero(self) -> Indices:
        """The free nuisances that can cross the kink of a piecewise interpolation."""
        if not len(kinked := self.likelihood.kinked_at_zero):
            return kinked
        return kinked[self.free[kinked] & (self.lower[kinked] < 0) & (self.upper[kinked] > 0)]

    def within_bounds(self, point: Floats) -> Floats:
        if not self.is_bounded:
            return point.copy()
        return np.where(self.free, np.minimum(np.maximum(point, self.lower), self.upper), point)

    def at_bound(self, point: Floats) -> Mask:
        if not self.is_bounded:
            return np.zeros(np.shape(point), dtype=bool)
        return self.free_at(point) & ((point <= self.lower) | (point >= self.upper))

    def movable(self, local: Local) -> Mask:
        """The free parameters that no bound keeps from going downhill. Without a slope, one may be on a ridge."""
        point, gradient = local.point, local.gradient
        if self.is_bounded and np.count_nonzero((point <= self.lower) | (point >= self.upper)):
            return self.free & ~(((point <= self.lower) & (gradient > 0)) | ((point >= self.upper) & (gradient < 0)))
        return self.free


@dataclass(frozen=True, eq=False)
class Minimum:
    """A local minimum on one data set. On an edge, the derivatives include the log barrier that holds it there."""

    objective: Objective
    point: Floats
    value: float
    gradient: Floats
    curvature: Curvature
    edges: list[str] = field(default_factory=list)  # where an expectation has reached zero
    kinked: Indices = field(default_factory=lambda: np.empty(0, dtype=int))  # parameters that rest in a kink
    evaluated_by: Objective | None = None  # at this very point; a solver's last step usually is not evaluated

    @cached_property
    def at_bound(self) -> Mask:
        return self.objective.at_bound(self.point)

    @cached_property
    def interior(self) -> Mask:
        """The parameters that are free to move both ways."""
        return self.objective.free_at(self.point) & ~self.at_bound

    def chosen(self) -> "Minimum":
        """As a minimum of its own choices alone."""
        return replace(self, objective=self.objective.chosen_at(self.point)) if self.objective.choices else self

    def among(self, objective: Objective) -> "Minimum":
        """The way back from `chosen`, which keeps the weights of IRLS."""
        if self.objective.relaxation is not objective.relaxation:
            objective = replace(objective, relaxation=self.objective.relaxation)
        return replace(self, objective=objective)

    def evaluated(self) -> "Minimum":
        """A smooth minimum, with the value and derivatives of its own point if that is valid."""
        if self.evaluated_by is self.objective or math.isinf((local := self.objective.at(self.point)).value):
            return self
        return Minimum(self.objective, *local, evaluated_by=self.objective)


class Descent(NamedTuple):
    """Where a solver for one data set ends."""

    local: Local
    converged: bool
    met_invalid: bool = False  # it was stopped by points where the likelihood is undefined


class Fits(NamedTuple):
    """A batch of fits, one a row. A value is inf where the data are impossible, and NaN after a failure."""

    points: Floats
    values: Floats
    converged: Mask

    @property
    def unfinished(self) -> Indices:
        return np.flatnonzero(~self.converged & np.isfinite(self.values))

    def take(self, rows: Indices | Mask) -> "Fits":
        return Fits(*(part[rows] for part in self))

    def put(self, rows: Indices, fits: "Fits") -> None:
        for whole, part in zip(self, fits, strict=True):
            whole[rows] = part
