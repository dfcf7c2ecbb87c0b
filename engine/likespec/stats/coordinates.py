"""What a profile runs along, and how a batch of fits holds it: a parameter, or a function of the parameters."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from likespec.arrays import Floats
from likespec.fit.minima import Minima
from likespec.fit.minimize import minimize
from likespec.fit.objective import Fits, Objective
from likespec.model.derived import Derived, Tie
from likespec.model.likelihood import Likelihood
from likespec.model.term import Dataset

_MOST_MULTIPLIERS = 25
_ON_THE_WAY = np.linspace(0, 1, 17)
_MET_WITHIN = 1e-5  # of a function's error; the multiplier corrects −ln L for what is left, to first order
_FIRST_STIFFNESS, _STIFFEST = 100.0, 1e5  # in units of that error; what so stiff a tie cannot meet is out of reach
_SLOW, _STUCK = 0.1, 0.9  # shares of the last miss that are left: the tie is stiffened, and at its stiffest given up
_STIFFENING = 10


class Coordinate(ABC):
    @abstractmethod
    def values(self, points: Floats) -> Floats: ...

    def keep_in_range(self, minima: Minima) -> None:
        """Replace the free fits that end where it may not be. A parameter's bounds have already seen to that."""
        return None

    @abstractmethod
    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        """The fits with the coordinate at the value that it has at the point `like`."""


@dataclass(frozen=True)
class Parameters(Coordinate):
    positions: list[int]

    def values(self, points: Floats) -> Floats:
        return points[:, self.positions[0]]

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        held = objective.holding(self.positions)
        found = minimize(held, np.where(held.free, starts, like), is_near=True)
        return Fits(found.points, found.values, found.converged)


@dataclass(frozen=True)
class Function(Coordinate):
    derived: Derived
    error: float  # a typical change of it
    floor: float = -np.inf  # the least value that a free fit may have
    held_at: float | None = None  # in place of its value at a point

    def values(self, points: Floats) -> Floats:
        return self.derived.values(points)

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        """A function that turns on the way to a toy's own best fit, as a square does, has the value there too."""
        value = self.derived.value(like) if self.held_at is None else self.held_at
        fits = self.tied_fits(objective, starts, value, self.error)[0]
        best = minimize(objective, fits.points, is_near=True, explores=False).points
        steps = np.diff([self.values(fits.points + share * (best - fits.points)) for share in _ON_THE_WAY], axis=0)
        if len(rows := np.flatnonzero((steps > 0).any(axis=0) & (steps < 0).any(axis=0))):
            others = self.tied_fits(objective.on(objective.data.take(rows)), best[rows], value, self.error)[0]
            wins = others.converged & ~(fits.values[rows] <= others.values)
            for whole, part in zip(fits, others, strict=True):
                whole[rows[wins]] = part[wins]
        return fits

    def tied_fits(
        self, objective: Objective, starts: Floats, value: float, unit: float, slope: float = 0.0
    ) -> tuple[Fits, Floats]:
        fits, slopes = tied_fits(objective, starts, [self.derived], *np.array([[value], [unit], [slope]]))
        return fits, slopes[:, 0]

    def keep_in_range(self, minima: Minima) -> None:
        if self.floor > -np.inf and len(rows := np.flatnonzero(self.values(minima.points) < self.floor)):
            objective = minima.objective.on(minima.objective.data.take(rows))
            found = self.tied_fits(objective, minima.points[rows], self.floor, self.error)[0]
            minima.points[rows], minima.values[rows], minima.converged[rows] = found


@dataclass(frozen=True, eq=False)
class Functions(Coordinate):
    """Several that are held together. `values` are those of the first."""

    derived: tuple[Derived, ...]
    errors: Floats

    def values(self, points: Floats) -> Floats:
        return self.derived[0].values(points)

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        values = np.array([function.value(like) for function in self.derived])
        return tied_fits(objective, starts, self.derived, values, self.errors, 0 * values)[0]


def tied_fits(
    objective: Objective, starts: Floats, functions: Sequence[Derived], values: Floats, units: Floats, slopes: Floats
) -> tuple[Fits, Floats]:
    """The fits with each g = its value, and their slopes λ as (fits, functions); inf where no parameters give that.

    By the method of multipliers: minimise −ln L + Σ ρ (g − value − λ/ρ)²/2, then add ρ (value − g) to λ. `slopes` is
    a guess of λ, and `units` are typical changes of the functions.
    """
    starts, likelihood = np.atleast_2d(starts), objective.likelihood
    count = max(len(starts), objective.data.size)
    tied = replace(objective, likelihood=Likelihood(likelihood.parameters, [*likelihood.terms, *functions]))
    fits = Fits(starts * np.ones((count, 1)), np.full(count, np.inf), np.zeros(count, dtype=bool))
    slopes, stiffness, missed = np.tile(slopes, (count, 1)), np.full(count, _FIRST_STIFFNESS), np.full(count, np.inf)
    rows = np.arange(count)
    for _ in range(_MOST_MULTIPLIERS):
        springs = stiffness[rows, None] / units**2
        ties = map(Tie, (values + slopes[rows] / springs).T[..., None], springs.T[..., None])
        found = minimize(
            tied.on(Dataset((*objective.data.take(rows), *ties))), fits.points[rows], is_near=True, explores=False
        )
        fits.points[rows] = found.points
        misses = values - np.column_stack([function.values(found.points) for function in functions])
        slopes[rows] += springs * misses
        miss = np.abs(misses / units).max(axis=1)
        fits.converged[rows] = is_met = found.converged & (miss < _MET_WITHIN)
        depths = objective.values(found.points, rows) + np.vecdot(slopes[rows], misses)
        fits.values[rows] = np.where(is_met, depths, np.where(found.converged, np.inf, found.values))
        is_stuck = (miss > _STUCK * missed[rows]) & (stiffness[rows] > _STIFFEST)
        stiffness[rows] *= np.where(miss > _SLOW * missed[rows], _STIFFENING, 1)
        missed[rows] = miss
        if not len(rows := rows[found.converged & ~is_met & ~is_stuck]):
            break
    return fits, slopes
