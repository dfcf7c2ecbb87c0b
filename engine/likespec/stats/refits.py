"""Many fits close to the best one, each with another parameter held."""

from contextlib import suppress
from functools import partial

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.covariance import Covariance
from likespec.fit.objective import Minimum
from likespec.fit.solvers.batch_tools import Update, bfgs_steps
from likespec.model.term import Order
from likespec.numerics.curvature import Factor, natural_scale
from likespec.problems import InferenceError
from likespec.stats.profile import Profile
from likespec.stats.study import LowerMinimum

_CONVERGED = 1e-10  # the predicted fall of −ln L: about 1e-5 standard deviations are left
_MOST_STEPS = 25
_BATCH_FLOATS = 20_000  # fits × parameters, to stay in cache
_FEWEST_BATCHED = 12


def refits(best: Minimum, positions: Indices, values: Floats, watched: int) -> Floats:
    """Where the watched parameter ends when each position in turn is held at its value; NaN if that fit fails."""
    found = np.where(values == best.point[positions], best.point[watched], np.nan)
    objective = best.objective
    is_smooth = not (best.edges or len(best.kinked) or objective.grid)
    if is_smooth and objective.minimizer == "newton" and len(positions) >= _FEWEST_BATCHED:
        scale = natural_scale(best.hessian, best.point)
        factor = Factor(best.hessian, best.interior, objective.likelihood.separable, scale)
        inverse = Covariance(factor.whitening(), factor.lone_variances(), best.interior)
        rows = np.flatnonzero(best.interior[positions] & np.isnan(found))
        for batch in np.array_split(rows, len(rows) * len(scale) // _BATCH_FLOATS + 1):
            found[batch] = _together(best, inverse, positions[batch], values[batch])[:, watched]
    for position in np.unique(positions[np.isnan(found)]).tolist():
        profile = Profile(best, position)
        for row in np.flatnonzero((positions == position) & np.isnan(found)):
            with suppress(InferenceError):
                found[row] = profile.possible_at(float(values[row])).point[watched]
    return found


def _together(best: Minimum, inverse: Covariance, positions: Indices, values: Floats) -> Floats:
    """BFGS steps that start from the best fit's covariance C, which holding k turns into C − CₖCₖᵀ/Cₖₖ.

    A row is NaN unless it went straight downhill to a minimum with the same parameters on their bounds.
    """
    objective = best.objective

    def times_covariance(vectors: Floats) -> Floats:
        return vectors @ inverse.root @ inverse.root.T + vectors * inverse.lone

    def times_held_covariance(rows: Indices, vectors: Floats) -> Floats:
        free = times_covariance(vectors)
        return free - tangents[rows] * free[is_held[rows]][:, None]

    rows = np.arange(len(positions))
    is_held = positions[:, None] == np.arange(len(best.point))
    tangents = times_covariance(is_held.astype(float))
    tangents /= tangents[is_held][:, None]
    points = np.where(is_held, values[:, None], best.point + (values - best.point[positions])[:, None] * tangents)
    found, heights = np.full(points.shape, np.nan), np.full(len(rows), np.inf)
    history: list[Update] = []
    step = previous = np.zeros(points.shape)
    for attempt in range(_MOST_STEPS):
        local = objective.likelihood.evaluate(points, objective.data, Order.GRADIENT)
        gradient = np.where(best.interior & ~is_held[rows], local.gradient, 0)
        is_sound = (local.value < heights + 1e-9) & (objective.within_bounds(points) == points).all(axis=1)
        if attempt:
            bend = np.vecdot(step, change := gradient - previous)
            history.append((step, change, 1 / bend))
            is_sound &= bend > 0
        if (is_lower := is_sound & (local.value < best.value - 1e-3 - 1e-13 * abs(best.value))).any():
            raise LowerMinimum(points[is_lower][0])
        step = bfgs_steps(gradient, history, partial(times_held_covariance, rows))
        is_done = is_sound & (-0.5 * np.vecdot(gradient, step) < _CONVERGED)
        outwards = np.where(points <= objective.lower, local.gradient, -local.gradient)
        is_final = is_done & (outwards[:, best.at_bound] >= 0).all(axis=1)
        found[rows[is_final]] = objective.within_bounds(points + step)[is_final]
        going = is_sound & ~is_done
        if not going.any():
            break
        rows, heights, previous, step = rows[going], local.value[going], gradient[going], step[going]
        points = points[going] + step
        history = [(move[going], change[going], weight[going]) for move, change, weight in history]
    return found
