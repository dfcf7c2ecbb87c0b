"""What a profile runs along, and how a batch of fits holds it: a parameter, or a function of the parameters."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from likespec.arrays import Floats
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


class Coordinate(Protocol):
    def values(self, points: Floats) -> Floats: ...

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        """The fits with the coordinate at the value that it has at the point `like`."""


@dataclass(frozen=True)
class Parameters:
    positions: list[int]

    def values(self, points: Floats) -> Floats:
        return points[:, self.positions[0]]

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        held = objective.holding(self.positions)
        found = minimize(held, np.where(held.free, starts, like), is_near=True)
        return Fits(found.points, found.values, found.converged)


@dataclass(frozen=True)
class Function:
    derived: Derived
    error: float  # a typical change of it

    def values(self, points: Floats) -> Floats:
        return self.derived.values(points)

    def held_fits(self, objective: Objective, starts: Floats, like: Floats) -> Fits:
        """A function that turns on the way to a toy's own best fit, as a square does, has the value there too."""
        value = self.derived.value(like)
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
        """The fits with g = value, and their slopes λ by it; inf where no parameters give that value.

        By the method of multipliers: minimise −ln L + ρ (g − value − λ/ρ)²/2, then add ρ (value − g) to λ.
        """
        starts, likelihood = np.atleast_2d(starts), objective.likelihood
        count = max(len(starts), objective.data.size)
        tied = replace(objective, likelihood=Likelihood(likelihood.parameters, [*likelihood.terms, self.derived]))
        fits = Fits(starts * np.ones((count, 1)), np.full(count, np.inf), np.zeros(count, dtype=bool))
        slopes, stiffness, missed = np.outer([slope, _FIRST_STIFFNESS / unit**2, np.inf], np.ones(count))
        rows = np.arange(count)
        for _ in range(_MOST_MULTIPLIERS):
            tie = Tie((value + slopes / stiffness)[rows, None], stiffness[rows, None])
            found = minimize(
                tied.on(Dataset((*objective.data.take(rows), tie))), fits.points[rows], is_near=True, explores=False
            )
            fits.points[rows], miss = found.points, value - self.values(found.points)
            slopes[rows] += stiffness[rows] * miss
            fits.converged[rows] = is_met = found.converged & (np.abs(miss) < _MET_WITHIN * unit)
            depths = objective.values(found.points, rows) + slopes[rows] * miss
            fits.values[rows] = np.where(is_met, depths, np.where(found.converged, np.inf, found.values))
            is_stuck = (np.abs(miss) > _STUCK * missed[rows]) & (stiffness[rows] * unit**2 > _STIFFEST)
            stiffness[rows] *= np.where(np.abs(miss) > _SLOW * missed[rows], _STIFFENING, 1)
            missed[rows] = np.abs(miss)
            if not len(rows := rows[found.converged & ~is_met & ~is_stuck]):
                break
        return fits, slopes
