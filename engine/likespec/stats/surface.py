"""The likelihood minimised over all but two parameters."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions.interpolation import watching_ends
from likespec.fit.minimize import minimize
from likespec.fit.objective import Infeasible, Minimum, is_lower
from likespec.numerics.curvature import natural_scale
from likespec.problems import InferenceError
from likespec.stats.coordinates import Coordinate, Parameters
from likespec.stats.profile import Explorer, check_table_ends, response
from likespec.stats.study import check_not_below

_EXPLORED_EVERY = 1.2  # standard deviations across the plane
_SHORT_EDM = 1e-4  # a Newton step that gains less is right to about 1e-6 without another evaluation.
_NEAR_EDM = 0.1  # a step that gains less is short enough to start the fit from its end
_FLAT = 1e-14  # an eigenvalue, with a unit diagonal, that is rounding alone


class Height(NamedTuple):
    """The surface at one place. `delta` is −2Δln L from the best fit, and inf where the data are impossible."""

    delta: float
    gradient: Floats  # of delta
    curvature: Floats  # the Hessian of delta / 2
    point: Floats
    tangents: Floats  # how the point moves with each of the two


class Surface:
    """Each conditional fit starts from the nearest known one. Raises LowerMinimum below `best`."""

    coordinate: Coordinate
    axes: Sequence[int | None]  # the parameter that each of the two is, if it is one

    def __init__(self, best: Minimum, positions: list[int]) -> None:
        self.positions, self.axes, self.coordinate = positions, positions, Parameters(positions)
        objective = best.objective
        self._held = objective.holding(positions)
        self._takes_shortcut = objective.minimizer == "newton" and not (self._held.axes or objective.choices)
        self._explorer = Explorer(best, _EXPLORED_EVERY)
        names = [objective.likelihood.parameters.names[position] for position in positions]
        self._begin(best, names, objective.lower[positions], objective.upper[positions])

    def _begin(self, best: Minimum, names: list[str], lower: Floats, upper: Floats) -> None:
        self.best, self.names, self.lower, self.upper = best, names, lower, upper
        self._known: dict[tuple[float, ...], Height] = {}
        self._heights: list[Height] = []
        self._places = np.empty((0, 2))
        self.centre = self.remember(best)
        self._metric = np.linalg.inv(self.frame(self.centre, 1.0)).T

    def place(self, point: Floats) -> Floats:
        return point[self.positions]

    def remember(self, minimum: Minimum) -> Height:
        """Take a minimum over the other parameters as the surface at its place."""
        check_not_below(self.best, minimum.value, minimum.point)
        tangents = response(self._held, minimum, self.positions)
        moving = tangents.any(axis=0)
        curvature = (
            np.array([minimum.curvature.row(position)[moving] for position in self.positions]) @ tangents[:, moving].T
        )
        delta = max(2 * (minimum.value - self.best.value), 0.0)
        height = Height(delta, 2 * minimum.gradient[self.positions], curvature, minimum.point, tangents)
        return self._kept(self.place(minimum.point), height)

    def _kept(self, place: Floats, height: Height) -> Height:
        self._known[tuple(place.tolist())] = height
        self._heights.append(height)
        self._places = np.vstack([self._places, place])
        return height

    def reaches(self, minimum: Minimum) -> bool:
        """Whether nothing lies below a minimum at its own place."""
        return not is_lower(self.best.value + self.at(self.place(minimum.point)).delta / 2, minimum.value)

    def nearest(self, place: Floats) -> Height:
        return self._heights[int(np.argmin((((self._places - place) @ self._metric) ** 2).sum(axis=1)))]

    def at(self, place: Floats) -> Height:
        if known := self._known.get(tuple(place.tolist())):
            return known
        nearest = self.nearest(place)
        try:
            with watching_ends() as misses:
                return self._conditional(place, nearest)
        except Infeasible:
            offsets = [(place - self.place(other.point)) @ self._metric for other in (nearest, self.best)]
            check_table_ends(misses, *np.linalg.norm(offsets, axis=1))
            return nearest._replace(delta=math.inf, gradient=np.full(2, math.nan))
        except InferenceError as error:
            held = " and ".join(f"'{name}' at {value:.6g}" for name, value in zip(self.names, place, strict=True))
            raise InferenceError(f"with {held}, {error}") from None

    def _conditional(self, place: Floats, nearest: Height) -> Height:
        starts = [nearest.point + (place - nearest.point[self.positions]) @ nearest.tangents, nearest.point.copy()]
        for start in starts:
            start[self.positions] = place
        offset = complex(*((place - self.best.point[self.positions]) @ self._metric))
        return self.remember(self._explorer.checked(self._fit(*starts), offset)[0])

    def _fit(self, predicted: Floats, neighbour: Floats) -> Minimum:
        held = self._held
        if self._takes_shortcut:
            point, value, gradient, curvature = local = held.at(held.within_bounds(predicted))
            if math.isinf(value) and not held.free.any():
                raise Infeasible("the likelihood is not defined there")
            active = held.movable(local)
            factor = curvature.factor(active)
            if math.isfinite(value) and factor.is_positive:
                step = -factor.solve(gradient)
                edm = -0.5 * float(gradient[active] @ step[active])
                if edm < _SHORT_EDM and np.array_equal(held.within_bounds(point + step), point + step):
                    return Minimum(held, point + step, value - edm, gradient + curvature.matvec(step), curvature)
                if edm < _NEAR_EDM:
                    return minimize(held, point + step, point, is_near=True, explores=False).best
        is_worse = held.value(held.within_bounds(predicted)) > held.value(neighbour)
        starts = (neighbour, predicted) if is_worse else (predicted, neighbour)
        return minimize(held, *starts, is_near=True, explores=False).best

    def frame(self, height: Height, level: float) -> Floats:
        """Two directions from a minimum, each reaching about to where delta has risen by `level`."""
        # On a bound the slope limits the region too, and the bounds themselves always do.
        limits = np.nan_to_num((height.gradient / level) ** 2, posinf=0) + (2 / (self.upper - self.lower)) ** 2
        matrix = np.nan_to_num(height.curvature, posinf=0, neginf=0) / level + np.diag(limits)
        scale = natural_scale(matrix.diagonal(), self.place(height.point))
        levels, directions = np.linalg.eigh(matrix / np.outer(scale, scale))
        directions[:, 1] *= np.sign(np.linalg.det(directions))  # so that anticlockwise paths stay anticlockwise
        return directions / np.sqrt(np.where(np.abs(levels) > _FLAT, np.abs(levels), 1)) / scale[:, None]
