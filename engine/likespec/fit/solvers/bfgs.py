"""Many fits from one shared Hessian, which BFGS updates correct for each fit. Only gradients are evaluated."""

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import Objective
from likespec.fit.solvers.batch_tools import BatchMinima, Update, bfgs_steps, dot, evaluate, slices, step_lengths
from likespec.model.term import Order

_CONVERGED = 1e-7  # predicted fall of −ln L
_MOST_STEPS = 45
_LONGEST_STEP = 30.0  # in standard deviations of the shared Hessian
_MOST_ROUNDS = 4
_FEWEST_FITS = 4  # fewer do not repay the overhead of many short steps


def quasi_newton(objective: Objective, rows: Indices, fits: BatchMinima, hessian: Floats) -> None:
    """Move these rows of `fits` downhill. Fits that meet the same bounds go on together, with those held."""
    held = np.zeros(fits.points.shape, dtype=bool)
    for _ in range(_MOST_ROUNDS):
        before = held.copy()
        groups: dict[bytes, list[int]] = {}
        for row, pattern in zip(rows.tolist(), np.packbits(held[rows], axis=1), strict=True):
            groups.setdefault(pattern.tobytes(), []).append(row)
        for group in groups.values():
            moving = objective.free & ~held[group[0]]
            basis = _whitening(hessian, moving) if len(group) >= _FEWEST_FITS else None
            if basis is not None:
                for part in slices(objective, np.array(group), Order.GRADIENT):
                    _descend(objective, part, fits, basis, held)
        rows = rows[~fits.converged[rows] & (held != before)[rows].any(axis=1)]


def _whitening(hessian: Floats, moving: Mask) -> Floats | None:
    """Rows that are directions in which the Hessian is the identity."""
    if not moving.any():
        return None
    matrix = hessian[np.ix_(moving, moving)]
    triangle, failure = lapack.dpotrf(matrix + 1e-9 * np.diag(matrix.diagonal()), lower=True)
    if failure or not np.isfinite(triangle).all():
        return None
    basis = np.zeros((len(matrix), len(moving)))
    basis[:, moving] = lapack.dtrtri(triangle, lower=True)[0]
    return basis


def _descend(objective: Objective, rows: Indices, fits: BatchMinima, basis: Floats, held: Mask) -> None:
    lower, upper = np.where(objective.free, objective.lower, -np.inf), np.where(objective.free, objective.upper, np.inf)
    points = fits.points[rows]
    total = evaluate(objective, rows, points, Order.GRADIENT)
    values, gradient = total.value, np.where(objective.free, total.gradient, 0)
    slope, stopped = gradient @ basis.T, np.zeros(len(rows), dtype=bool)
    updates: list[Update] = []
    for _ in range(_MOST_STEPS):
        direction = bfgs_steps(slope, updates)
        fall = -0.5 * dot(slope, direction)
        done = ~stopped & (fall < _CONVERGED + 1e-14 * np.abs(values))
        fits.points[rows], fits.values[rows] = points, values
        if done.any():  # a minimum only if the bounds that are held push back
            pressed = held[rows[done]] & np.where(points[done] <= lower, gradient[done] >= 0, gradient[done] <= 0)
            fits.converged[rows[done]] = (pressed == held[rows[done]]).all(axis=1)
            held[rows[done]] = pressed
        going = ~done & ~stopped & np.isfinite(fall)
        if np.count_nonzero(going) < 2:
            return
        if not going.all():
            rows, points, values, slope, direction = (a[going] for a in (rows, points, values, slope, direction))
            updates = [(step[going], change[going], weight[going]) for step, change, weight in updates]
        direction *= np.minimum(_LONGEST_STEP / np.sqrt(dot(direction, direction)), 1)[:, None]
        trial, hit = _up_to_bounds(points, direction, basis, lower, upper)
        slopes = dot(slope, direction)
        total = evaluate(objective, rows, trial, Order.GRADIENT)
        stopped = np.zeros(len(rows), dtype=bool)
        long = np.flatnonzero(~(total.value <= values + 1e-4 * slopes + 1e-11))
        if len(long):
            steps = trial[long] - points[long]
            lengths = step_lengths(objective, rows[long], points[long], steps, values[long], slopes[long])
            trial[long] = points[long] + lengths[:, None] * steps
            direction[long] *= lengths[:, None]
            short = evaluate(objective, rows[long], trial[long], Order.GRADIENT)
            total.value[long], total.gradient[long] = short.value, short.gradient
            hit[long], stopped[long] = False, lengths < 1e-2
        held[rows] |= hit
        stopped |= hit.any(axis=1)
        points, values, gradient = trial, total.value, np.where(objective.free, total.gradient, 0)
        change = gradient @ basis.T - slope
        slope = slope + change
        bend = dot(direction, change)
        updates.append((direction, change, np.where(bend > 1e-6 * dot(direction, direction), 1 / bend, 0)))


def _up_to_bounds(
    points: Floats, direction: Floats, basis: Floats, lower: Floats, upper: Floats
) -> tuple[Floats, Mask]:
    """Where the steps end, and the bounds that stop them. Shortens `direction` to match."""
    trial = points + direction @ basis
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
