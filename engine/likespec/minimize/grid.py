"""The lowest of many minima, from a grid over the parameters that have them."""

import itertools
from contextlib import suppress

import numpy as np

from likespec.arrays import Floats
from likespec.minimize.objective import Minimum, Objective
from likespec.minimize.search import minimize
from likespec.problems import InferenceError

_MOST_RELEASED = 8


def lowest_minimum(objective: Objective, *starts: Floats) -> Minimum:
    """Profile over the objective's grid, then release its deepest valleys. Without a grid this is `minimize`."""
    axes = {position: values for position, values in objective.grid.items() if objective.free[position]}
    if not axes:
        return minimize(objective, *starts)
    held = objective.holding(list(axes))
    depths, points = [], []
    for node in itertools.product(*axes.values()):
        start = starts[-1].copy()
        start[list(axes)] = node
        try:
            found = minimize(held, start)
            depths.append(found.value)
            points.append(found.point)
        except InferenceError:
            depths.append(np.inf)
            points.append(start)
    minima = []
    for start in [starts[0], *(points[i] for i in _valleys(np.reshape(depths, [len(own) for own in axes.values()])))]:
        with suppress(InferenceError):
            minima.append(minimize(objective, start, start))
    if not minima or min(minimum.value for minimum in minima) > min(depths) + 1e-6:
        raise InferenceError("the fit did not converge from the lowest point of the grid")
    return min(minima, key=lambda minimum: minimum.value)


def _valleys(depths: Floats) -> list[int]:
    """The flat positions of the nodes that no neighbour is below, deepest first."""
    is_valley = np.isfinite(depths)
    for axis in range(depths.ndim):
        with np.errstate(invalid="ignore"):
            rises = np.diff(depths, axis=axis, prepend=np.inf, append=np.inf)
        is_valley &= ~(np.delete(rises, -1, axis) > 0) & ~(np.delete(rises, 0, axis) < 0)
    return sorted(np.flatnonzero(is_valley).tolist(), key=lambda position: depths.flat[position])[:_MOST_RELEASED]
