"""What a profile runs along, and how a batch of fits holds it: a parameter, or a function of the parameters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from likespec.arrays import Floats
from likespec.fit.minima import Minima
from likespec.fit.minimize import minimize
from likespec.fit.objective import Fits, Objective
from likespec.model.derived import Derived
from likespec.stats.ties import Ties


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
        value = self.derived.value(like) if self.held_at is None else self.held_at
        return self.ties(objective, value, self.error).lowest(starts).fits

    def ties(self, objective: Objective, value: float, unit: float) -> Ties:
        return Ties(objective, [self.derived], np.array([value]), np.array([unit]))

    def keep_in_range(self, minima: Minima) -> None:
        if self.floor > -np.inf and len(rows := np.flatnonzero(self.values(minima.points) < self.floor)):
            objective = minima.objective.on(minima.objective.data.take(rows))
            found = (
                self.ties(objective, self.floor, self.error).lowest(below := minima.points[rows], centres=below).fits
            )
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
        return Ties(objective, self.derived, values, self.errors).lowest(starts).fits
