"""The lowest of many minima, from a grid over the parameters that have them."""

import itertools
from contextlib import suppress

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.local import Infeasible, minimize
from likespec.fit.objective import Minimum, Objective
from likespec.problems import InferenceError

_MOST_RELEASED = 200


class GridSearch:
    """The objective minimised at each node of its grid. Without a grid over free parameters there are no nodes."""

    def __init__(self, objective: Objective, start: Floats) -> None:
        self._objective = objective
        axes = {position: values for position, values in objective.grid.items() if objective.free[position]}
        self._shape = [len(values) for values in axes.values()]
        self.points: list[Floats] = []
        self.depths: list[float] = []  # inf where there is no fit
        self.is_infeasible = True
        held = objective.holding(list(axes))
        for node in itertools.product(*axes.values()) if axes else ():
            point, depth = start.copy(), np.inf
            point[list(axes)] = node
            try:
                found = minimize(held, point)
                point, depth, self.is_infeasible = found.point, found.value, False
            except InferenceError as error:
                self.is_infeasible &= isinstance(error, Infeasible)
            self.points.append(point)
            self.depths.append(depth)

    def minima(self, *starts: Floats) -> list[Minimum]:
        """The minima below these starts and below each valley of the grid. A narrow one may be the deepest."""
        valleys = _valleys(np.reshape(self.depths, self._shape)) if self.depths else []
        found = []
        for start in [*starts, *(self.points[valley] for valley in valleys)]:
            with suppress(InferenceError):
                found.append(minimize(self._objective, start, start))
        return found


def lowest_minimum(objective: Objective, *starts: Floats) -> Minimum:
    """Profile over the objective's grid, then release its valleys. Without a grid this is `minimize`."""
    if not any(objective.free[position] for position in objective.grid):
        return minimize(objective, *starts)
    search = GridSearch(objective, starts[-1])
    minima = search.minima(starts[0])
    if not minima and search.is_infeasible:
        raise Infeasible("the likelihood is not defined at any point of the grid")
    if not minima or min(minimum.value for minimum in minima) > min(search.depths) + 1e-4:
        raise InferenceError("the fit did not converge from the lowest point of the grid")
    return min(minima, key=lambda minimum: minimum.value)


def _valleys(depths: Floats) -> list[int]:
    """The flat positions of the valleys, deepest first. A plateau counts once."""
    found = np.flatnonzero(are_valleys(depths, depths.ndim, whole_plateaus=False))
    return sorted(found.tolist(), key=lambda position: depths.flat[position])[:_MOST_RELEASED]


def are_valleys(depths: Floats, axes: int, *, whole_plateaus: bool) -> Mask:
    """The nodes that no neighbour along the first `axes` is below. Of a plateau, these are all nodes or the first."""
    is_valley, is_after = np.isfinite(depths), np.greater if whole_plateaus else np.greater_equal
    for axis in range(axes):
        with np.errstate(invalid="ignore"):
            rises = np.diff(depths, axis=axis, prepend=np.inf, append=np.inf)
        is_valley &= ~is_after(np.delete(rises, -1, axis), 0) & ~(np.delete(rises, 0, axis) < 0)
    return is_valley
