"""The likelihood minimised at fixed values of two functions of the parameters."""

import math

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Infeasible, Minimum
from likespec.model.derived import Derived
from likespec.numerics.curvature import FAINT_DAMPING
from likespec.problems import InferenceError
from likespec.stats.coordinates import Functions
from likespec.stats.study import check_not_below
from likespec.stats.surface import Height, Surface
from likespec.stats.ties import Ties

_LEAST_INDEPENDENCE = 1e-10  # 1 − ρ²; less is rounding
_OPEN = (-math.inf, math.inf)
_MOST_UNITS = 10  # as for the profile along one function


class FunctionSurface(Surface):
    """Either function may be a parameter itself. Curvatures are those of the best fit, and only guide the tracing."""

    def __init__(self, best: Minimum, names: list[str], functions: list[Derived]) -> None:
        objective, index = best.objective, best.objective.likelihood.parameters.index
        gradients = np.array([function.gradient(best.point) for function in functions]) * objective.free
        factor = best.curvature.factor(objective.free, FAINT_DAMPING)
        responses = np.array([factor.solve(row) if factor.is_positive else 0 * row for row in gradients])
        covariance = gradients @ responses.T
        if not np.linalg.det(covariance) > _LEAST_INDEPENDENCE * covariance.diagonal().prod():
            raise InferenceError(f"at the best fit '{names[0]}' and '{names[1]}' do not vary independently")
        self._curvature = np.linalg.inv(covariance)
        self._tangents = self._curvature @ responses * objective.free
        self.coordinate = self._functions = Functions(tuple(functions), np.sqrt(covariance.diagonal()))
        self.positions = np.flatnonzero(
            np.isin(np.arange(len(best.point)), [at for f in functions for at in f.parameters]) & objective.free
        ).tolist()
        bounds = [(objective.lower[index[n]], objective.upper[index[n]]) if n in index else _OPEN for n in names]
        self.axes = [index.get(name) for name in names]
        self._begin(best, names, *np.array(bounds).T)

    def place(self, point: Floats) -> Floats:
        return np.array([function.value(point) for function in self._functions.derived])

    def remember(self, minimum: Minimum) -> Height:
        """Take a minimum over all parameters as the surface at its place."""
        return self._height(self.place(minimum.point), minimum.point, minimum.value, np.zeros(2))

    def _height(self, place: Floats, point: Floats, depth: float, slopes: Floats) -> Height:
        check_not_below(self.best, depth, point)
        delta = max(2 * (depth - self.best.value), 0.0)
        return self._kept(place, Height(delta, 2 * slopes, self._curvature, point, self._tangents))

    def _conditional(self, place: Floats, nearest: Height) -> Height:
        units = np.maximum(self._functions.errors, np.abs(place - self._places[0]) / _MOST_UNITS)
        ties = Ties(self.best.objective, self._functions.derived, place, units)
        (point,), (depth,), _, (slopes,), _ = ties.lowest(nearest.point, nearest.gradient / 2, self.best.point)
        if math.isnan(depth):
            raise InferenceError("the fit did not converge")
        if math.isinf(depth):
            raise Infeasible("no parameters give these values")
        return self._height(place, point, depth, slopes)
