"""Many fits close to the best one, each with another parameter held."""

from contextlib import suppress

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.inference.profile import Profile
from likespec.inference.study import LowerMinimum
from likespec.minimize.covariance import Covariance
from likespec.minimize.factor import Factor, natural_scale
from likespec.minimize.objective import Minimum
from likespec.model.term import Order
from likespec.problems import InferenceError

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

    rows = np.arange(len(positions))
    is_held = positions[:, None] == np.arange(len(best.point))
    tangents = times_covariance(is_held.astype(float))
    tangents /= tangents[is_held][:, None]
    points = np.where(is_held, values[:, None], best.point + (values - best.point[positions])[:, None] * tangents)
    found, heights = np.full(points.shape, np.nan), np.full(len(rows), np.inf)
    history: list[tuple[Floats, Floats]] = []  # steps, and the changes of the gradient over them
    step = previous = np.zeros(points.shape)
    for attempt in range(_MOST_STEPS):
        local = objective.likelihood.evaluate(points, objective.data, Order.GRADIENT)
        gradient = np.where(best.interior & ~is_held[rows], local.gradient, 0)
        is_sound = (local.value < heights + 1e-9) & (objective.within_bounds(points) == points).all(axis=1)
        if attempt:
            history.append((step, gradient - previous))
            is_sound &= np.vecdot(*history[-1]) > 0
        if (is_lower := is_sound & (local.value < best.value - 1e-3 - 1e-13 * abs(best.value))).any():
            raise LowerMinimum(points[is_lower][0])
        step, weights = -gradient, []
        for move, change in reversed(history):  # the two-loop recursion; Nocedal, Math. Comp. 35 (1980) 773
            weights.append((np.vecdot(move, step) / np.vecdot(move, change))[:, None])
            step = step - weights[-1] * change
        step = times_covariance(step)
        step = step - tangents[rows] * step[is_held[rows]][:, None]
        for (move, change), weight in zip(history, reversed(weights), strict=True):
            step = step + move * (weight - (np.vecdot(change, step) / np.vecdot(move, change))[:, None])
        is_done = is_sound & (-0.5 * np.vecdot(gradient, step) < _CONVERGED)
        outwards = np.where(points <= objective.lower, local.gradient, -local.gradient)
        is_final = is_done & (outwards[:, best.at_bound] >= 0).all(axis=1)
        found[rows[is_final]] = objective.within_bounds(points + step)[is_final]
        going = is_sound & ~is_done
        if not going.any():
            break
        rows, heights, previous, step = rows[going], local.value[going], gradient[going], step[going]
        points, history = points[going] + step, [(move[going], change[going]) for move, change in history]
    return found
