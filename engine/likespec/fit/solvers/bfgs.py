"""Many fits from one shared Hessian, which BFGS updates correct for each fit. Only gradients are evaluated."""

from collections.abc import Callable
from functools import partial

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import ROUNDING, Fits, Minimum, Objective
from likespec.fit.solvers.batch_newton import dot, shorten
from likespec.fit.solvers.newton import ARMIJO
from likespec.model.term import Order
from likespec.numerics.covariance import Root
from likespec.numerics.curvature import SLIGHT_DAMPING, Curvature

_CONVERGED_EDM = 1e-7  # for a test statistic, of which only the value matters
_REFIT_EDM = 1e-10  # for a shift of a parameter: about 1e-5 standard deviations are left
_MOST_STEPS = 45  # what takes longer is cheaper by Newton's method
_LONGEST_STEP = 30.0  # in standard deviations of the shared Hessian
_MOST_ROUNDS = 4  # of changes to the set of active bounds
_STEP_NOISE, _REFIT_NOISE = 1e-11, 1e-9  # in −ln L: so small a rise is rounding, and does not count against a step
_STALLED = 1e-2  # of a step; a fit that can keep no more is left to Newton's method
_LEAST_CURVATURE = 1e-6  # along a step, over that of the shared Hessian; an update with less would be nearly singular
_FEWEST_FITS = 16  # fewer do not repay the overhead of many short steps

Update = tuple[Floats, Floats, Floats]  # a step s, the change y of the gradient along it, and 1 / sᵀy


def _bfgs_steps(gradient: Floats, updates: list[Update], first: Callable[[Floats], Floats] | None = None) -> Floats:
    """−H⁻¹g for each fit, by the two-loop recursion (Nocedal, Math. Comp. 35 (1980) 773).

    `first` multiplies by the inverse Hessian that the updates correct, if that is not the identity.
    """
    direction, shares = -gradient, []
    for step, change, weight in reversed(updates):
        shares.append(weight * dot(step, direction))
        direction -= shares[-1][:, None] * change
    if first:
        direction = first(direction)
    for (step, change, weight), share in zip(updates, reversed(shares), strict=True):
        direction += (share - weight * dot(change, direction))[:, None] * step
    return direction


def batch_bfgs(objective: Objective, rows: Indices, fits: Fits, shared: Curvature) -> None:
    """Move these rows of `fits` downhill. Fits that meet the same bounds go on together, with those held."""
    held = np.zeros(fits.points.shape, dtype=bool)
    for _ in range(_MOST_ROUNDS):
        before = held.copy()
        for group in _alike(rows, held[rows]):
            moving = objective.free & ~held[group[0]]
            if len(group) < _FEWEST_FITS or not (moving.any() and shared.diagonal[moving].all()):
                continue
            if (factor := shared.factor(moving, SLIGHT_DAMPING)).is_positive:
                root = factor.covariance().whole_root()
                for part in objective.in_parts(group, Order.GRADIENT):
                    _descend(objective, part, fits, root, held)
        rows = rows[~fits.converged[rows] & (held != before)[rows].any(axis=1)]


def _alike(rows: Indices, held: Mask) -> list[Indices]:
    if not held.any():
        return [rows] if len(rows) else []
    groups: dict[bytes, list[int]] = {}
    for row, pattern in zip(rows.tolist(), np.packbits(held, axis=1), strict=True):
        groups.setdefault(pattern.tobytes(), []).append(row)
    return list(map(np.array, groups.values()))


def _descend(objective: Objective, rows: Indices, fits: Fits, root: Root, held: Mask) -> None:
    """The columns of `root` are directions in which the shared Hessian is the identity."""
    lower, upper = np.where(objective.free, objective.lower, -np.inf), np.where(objective.free, objective.upper, np.inf)
    points = fits.points[rows]
    total = objective.evaluate(rows, points, Order.GRADIENT)
    values, gradient = total.value, np.where(objective.free, total.gradient, 0)
    slope, stopped = root.whitened(gradient), np.zeros(len(rows), dtype=bool)
    updates: list[Update] = []
    for _ in range(_MOST_STEPS):
        direction = _bfgs_steps(slope, updates)
        edm = -0.5 * dot(slope, direction)
        done = ~stopped & (edm < _CONVERGED_EDM + ROUNDING * np.abs(values))
        fits.points[rows], fits.values[rows] = points, values
        if done.any():  # a minimum only if the bounds that are held push back
            pressed = held[rows[done]] & np.where(points[done] <= lower, gradient[done] >= 0, gradient[done] <= 0)
            fits.converged[rows[done]] = (pressed == held[rows[done]]).all(axis=1)
            held[rows[done]] = pressed
        going = ~done & ~stopped & np.isfinite(edm)
        if np.count_nonzero(going) < 2:
            return
        if not going.all():
            rows, points, values, slope, direction = (a[going] for a in (rows, points, values, slope, direction))
            updates = [(step[going], change[going], weight[going]) for step, change, weight in updates]
        direction *= np.minimum(_LONGEST_STEP / np.sqrt(dot(direction, direction)), 1)[:, None]
        trial, hit = _up_to_bounds(points, direction, root, lower, upper)
        slopes, stopped = dot(slope, direction), np.zeros(len(rows), dtype=bool)
        total = objective.evaluate(rows, trial, Order.GRADIENT)
        if len(long := np.flatnonzero(~(total.value <= values + ARMIJO * slopes + _STEP_NOISE))):
            lengths = shorten(objective, rows, points, trial, values, slopes, long)
            direction[long] *= lengths[:, None]
            short = objective.evaluate(rows[long], trial[long], Order.GRADIENT)
            total.value[long], total.gradient[long] = short.value, short.gradient
            hit[long], stopped[long] = False, lengths < _STALLED
        held[rows] |= hit
        stopped |= hit.any(axis=1)
        points, values, gradient = trial, total.value, np.where(objective.free, total.gradient, 0)
        change = root.whitened(gradient) - slope
        slope, product = slope + change, dot(direction, change)
        is_curved = product > _LEAST_CURVATURE * dot(direction, direction)
        updates.append((direction, change, np.where(is_curved, 1 / product, 0)))


def _up_to_bounds(points: Floats, direction: Floats, root: Root, lower: Floats, upper: Floats) -> tuple[Floats, Mask]:
    """Where the steps end, and the bounds that stop them. Shortens `direction` to match."""
    trial = points + root.coloured(direction)
    hit = (trial < lower) | (trial > upper)
    cut = np.flatnonzero(hit.any(axis=1))
    if len(cut):
        step, ends = trial[cut] - points[cut], np.clip(trial[cut], lower, upper)
        shares = np.where(hit[cut], (ends - points[cut]) / step, 1)
        share = shares.min(axis=1, keepdims=True)
        hit[cut] &= shares == share
        trial[cut] = np.where(hit[cut], ends, np.clip(points[cut] + share * step, lower, upper))
        direction[cut] *= share
    return trial, hit


def refits_near(best: Minimum, positions: Indices, values: Floats) -> Fits:
    """A fit with each position in turn held at its value, from the covariance C − CₖCₖᵀ/Cₖₖ that holding k leaves.

    A row converges only if it goes straight downhill to a minimum with the same parameters on their bounds.
    """
    objective, covariance = best.objective, best.curvature.factor(best.interior).covariance()

    def times_held_covariance(rows: Indices, vectors: Floats) -> Floats:
        free = covariance.times(vectors)
        return free - tangents[rows] * free[is_held[rows]][:, None]

    rows, is_held = np.arange(len(positions)), positions[:, None] == np.arange(len(best.point))
    tangents = covariance.rows(positions)
    tangents /= tangents[is_held][:, None]
    points = np.where(is_held, values[:, None], best.point + (values - best.point[positions])[:, None] * tangents)
    fits = Fits(points.copy(), np.full(len(rows), np.inf), np.zeros(len(rows), dtype=bool))
    updates: list[Update] = []
    step = previous = np.zeros(points.shape)
    for attempt in range(_MOST_STEPS):
        local = objective.evaluate(rows, points, Order.GRADIENT)
        gradient = np.where(best.interior & ~is_held[rows], local.gradient, 0)
        is_inside = (objective.within_bounds(points) == points).all(axis=1)
        is_sound = (local.value < fits.values[rows] + _REFIT_NOISE) & is_inside
        if attempt:
            product = dot(step, change := gradient - previous)
            updates.append((step, change, 1 / product))
            is_sound &= product > 0
        step = _bfgs_steps(gradient, updates, partial(times_held_covariance, rows))
        is_done = is_sound & (-0.5 * dot(gradient, step) < _REFIT_EDM)
        outwards = np.where(points <= objective.lower, local.gradient, -local.gradient)
        fits.converged[rows] = is_done & (outwards[:, best.at_bound] >= 0).all(axis=1)
        fits.points[rows] = objective.within_bounds(points + step * is_done[:, None])
        fits.values[rows] = np.where(is_sound, local.value, np.nan)
        if not (going := is_sound & ~is_done).any():
            break
        rows, previous, step = rows[going], gradient[going], step[going]
        points = points[going] + step
        updates = [(move[going], change[going], weight[going]) for move, change, weight in updates]
    return fits
