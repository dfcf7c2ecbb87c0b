"""A sum of squares from a poor start: other ways down, for when the first ends nowhere or on a plateau."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from likespec.arrays import Floats
from likespec.fit.covariance import factorised
from likespec.fit.objective import Local, Minimum, Objective
from likespec.fit.solvers.levenberg_marquardt import Gait, descend_squares
from likespec.fit.solvers.newton import Descent
from likespec.model.term import Order
from likespec.problems import InferenceError

_SCATTERED_STARTS = 8
_SCATTERED = Gait(1.0, is_relative=True)


def descend_with_retries(objective: Objective, first: Local, is_cold: bool) -> Minimum | Descent:
    """The first minimum with every parameter measured and no other end below it, or else the lowest descent."""
    lowest = descend_squares(objective, first, Gait())
    if lowest.converged and not is_cold:
        return lowest
    if sound := _sound_minimum(objective, lowest):
        return sound
    if lowest.met_invalid and objective.likelihood.softened(objective.data, 0.1) is not None:
        return lowest  # it may be at an edge, which the barrier will find
    for start, gait in _attempts(objective, first.point, lowest.local.point):
        local = objective.at(start, Order.POSITIVE)
        if not np.isfinite(local.value):
            continue
        descent = descend_squares(objective, local, gait)
        rise = descent.local.value - lowest.local.value
        if rise < 1e-6 and (sound := _sound_minimum(objective, descent)):
            return sound
        if abs(rise) < 1e-6 and lowest.converged and descent.converged and gait is _SCATTERED:
            break  # the same flat valley from elsewhere: the model itself is degenerate
        if rise < -1e-6:
            lowest = descent
    return lowest


def _attempts(objective: Objective, start: Floats, end: Floats) -> Iterator[tuple[Floats, Gait]]:
    yield start, Gait(1.0, is_relative=True)
    # A parameter may have run off to where it has no effect only because the others started far from their values.
    curvature = objective.at(end, Order.POSITIVE).hessian.diagonal()
    is_lost = objective.free & ~(curvature * np.where(start == 0, 1, start) ** 2 > 1e-4)
    if is_lost.any():
        yield np.where(is_lost, start, end), Gait(1.0, is_relative=True)
    yield start, Gait(100.0)
    generator = np.random.default_rng(0)
    for _ in range(_SCATTERED_STARTS):
        scattered = np.where(start == 0, 0.1, start) * generator.lognormal(0, 0.7, len(start))
        is_moved = objective.free & ~objective.likelihood.parameters.has_pull_term
        yield objective.within_bounds(np.where(is_moved, scattered, start)), _SCATTERED


def _sound_minimum(objective: Objective, descent: Descent) -> Minimum | None:
    if descent.converged:
        minimum = Minimum(objective, *descent.local)
        with suppress(InferenceError):
            factorised(minimum)
            return minimum
    return None
