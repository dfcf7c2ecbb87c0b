"""Newton steps for many fits at once, each with its own Hessian and its own set of active bounds."""

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import Objective
from likespec.fit.solvers.batch_tools import BatchMinima, dot, evaluate, slices, step_lengths
from likespec.model.term import Order

_CONVERGED = 1e-8  # predicted fall of −ln L; the last step is still taken
_MOST_STEPS = 40
_MOST_ALONG_EDGES = 120
_MOST_BLOCKED = 4
_CREEPING = 0.05  # predicted fall
_POSITIVE_SHARES = (0.01, 0.05, 0.2, 0.5)
_VECTORISED_UP_TO = 10  # parameters; above, one LAPACK call for each fit is faster


def newton(objective: Objective, rows: Indices, fits: BatchMinima, barrier: float = 0.0) -> Mask:
    """Move these rows of `fits` downhill. Returns which fits are stopped by points where the model is undefined.

    `barrier` is the strength of one that the data hold: the fits then go on along edges, and only as far as it matters.
    """
    blocked = np.zeros(len(fits.values), dtype=int)
    for part in slices(objective, rows, Order.HESSIAN):
        _descend(objective, part, fits, blocked, barrier)
    return (blocked > 0) & ~fits.converged


def _descend(objective: Objective, rows: Indices, fits: BatchMinima, blocked: Indices, barrier: float) -> None:
    patience, tolerance = (_MOST_ALONG_EDGES, 0.1 * barrier) if barrier else (_MOST_BLOCKED, _CONVERGED)
    free = np.flatnonzero(objective.free)
    lower, upper = objective.lower[free], objective.upper[free]
    points = fits.points[rows]
    total = evaluate(objective, rows, points, Order.HESSIAN)
    values, gradient, hessian = total.value, total.gradient, total.hessian
    for _ in range(max(patience, _MOST_STEPS)):
        own, slope = points[:, free], gradient[:, free]
        step, fall = _plan(_among(hessian, free), slope, lower - own, upper - own, 1e-10)
        is_exact = np.isfinite(fall)
        if not is_exact.all():
            again = ~is_exact
            positive = _among(evaluate(objective, rows[again], points[again], Order.POSITIVE).hessian, free)
            exact, below, above = _among(hessian[again], free), (lower - own)[again], (upper - own)[again]
            step[again], fall[again] = _plan_where_indefinite(exact, positive, slope[again], below, above)
        trial = points.copy()
        trial[:, free] = np.where(step <= lower - own, lower, np.where(step >= upper - own, upper, own + step))
        slopes = dot(np.where(step == 0, 0, slope), step)
        # Without a positive Hessian a stationary point may be a saddle, which is left to the single fit.
        is_flat = fall < tolerance + 1e-14 * np.abs(values)
        done = is_flat & is_exact & np.isfinite(values)
        is_last = done & (not barrier)  # so short a step needs no evaluation, except next to an edge
        fits.points[rows] = np.where(is_last[:, None], trial, points)
        fits.values[rows] = np.where(is_last, values + 0.5 * slopes, values)
        fits.converged[rows] = done
        going = ~is_flat & (slopes < 0) & (blocked[rows] < patience)
        if not going.any():
            return
        rows, points, trial, values, slopes = rows[going], points[going], trial[going], values[going], slopes[going]
        total = evaluate(objective, rows, trial, Order.HESSIAN)
        blocked[rows] = np.where(np.isinf(total.value), blocked[rows] + 1, 0)
        long = np.flatnonzero(~(total.value <= values + 1e-4 * slopes))
        going = np.ones(len(rows), dtype=bool)
        if len(long):
            steps = trial[long] - points[long]
            lengths = step_lengths(objective, rows[long], points[long], steps, values[long], slopes[long])
            trial[long] = points[long] + lengths[:, None] * steps
            short = evaluate(objective, rows[long], trial[long], Order.HESSIAN)
            total.value[long], total.gradient[long], total.hessian[long] = short.value, short.gradient, short.hessian
            going[long] = lengths > 0
        points, values, gradient, hessian = trial, total.value, total.gradient, total.hessian
        if not going.any():
            return
        if not going.all():
            rows, points, values, gradient, hessian = (a[going] for a in (rows, points, values, gradient, hessian))


def _among(hessian: Floats, free: Indices) -> Floats:
    return hessian if len(free) == hessian.shape[1] else hessian.take(free, axis=1).take(free, axis=2)


def _plan(hessian: Floats, gradient: Floats, below: Floats, above: Floats, damping: float) -> tuple[Floats, Floats]:
    """Steps between `below` and `above`, and the falls that they promise; NaN where the Hessian is not positive."""
    idle = (np.einsum("tii->ti", hessian) == 0) & (gradient == 0)
    moving = ~(idle | ((below >= 0) & (gradient > 0)) | ((above <= 0) & (gradient < 0)))
    gradient = np.where(moving, gradient, 0)
    step = -_solve(hessian, gradient, moving, damping)
    fall = -0.5 * dot(gradient, step)
    crossing = (step < below) | (step > above)
    bent = np.flatnonzero(crossing.any(axis=1))
    if len(bent):  # hold those that cross at their bounds, and solve for the rest again
        straight, slope, low, high = step[bent], gradient[bent], below[bent], above[bent]
        held = np.where(crossing[bent], np.clip(straight, low, high), 0)
        matrix, rest = hessian[bent], moving[bent] & ~crossing[bent]
        pull = np.where(rest, slope + np.einsum("tij,tj->ti", np.nan_to_num(matrix), held), 0)
        turned = np.clip(held - _solve(matrix, pull, rest, damping), low, high)
        # Failing that, go straight as far as the first bound.
        straight = np.where(crossing[bent] & (held == 0), 0, straight)
        share = np.where(held != 0, held / straight, 1).min(axis=1, keepdims=True)
        step[bent] = np.where(dot(slope, turned)[:, None] < 0, turned, straight * np.minimum(share * (1 + 1e-12), 1))
    return step, fall


def _plan_where_indefinite(
    exact: Floats, positive: Floats, gradient: Floats, below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    """Steps by the positive part of the Hessian. Where those creep, as little of it is mixed in as will do."""
    diagonal = np.einsum("tii->ti", positive)
    diagonal[...] = np.where(diagonal == 0, gradient**2 / 10, diagonal)  # a yield without events has only a slope
    step, fall = _plan(positive, gradient, below, above, 1e-7)
    rows = np.flatnonzero(fall < _CREEPING)
    for share in _POSITIVE_SHARES:
        if not len(rows):
            break
        mixed = exact[rows] + share * (positive[rows] - exact[rows])
        longer, deeper = _plan(mixed, gradient[rows], below[rows], above[rows], 1e-7)
        works = np.isfinite(deeper)
        step[rows[works]], fall[rows[works]] = longer[works], deeper[works]
        rows = rows[~works]
    return step, fall


def _solve(hessian: Floats, vectors: Floats, moving: Mask, damping: float) -> Floats:
    matrices = hessian.copy() if moving.all() else np.where(moving[:, :, None] & moving[:, None], hessian, 0)
    diagonal = np.einsum("tii->ti", matrices)
    diagonal[...] = np.where(moving, diagonal * (1 + damping), 1)
    if vectors.shape[1] <= _VECTORISED_UP_TO:
        return _eliminate(matrices.transpose(1, 2, 0).copy(), vectors.T.copy()).T
    solutions = np.empty_like(vectors)
    for row, (matrix, vector) in enumerate(zip(matrices, vectors, strict=True)):
        _, solution, failure = lapack.dposv(matrix.T, vector, lower=True, overwrite_a=True)
        solutions[row] = np.nan if failure else solution
    return solutions


def _eliminate(matrices: Floats, vectors: Floats) -> Floats:
    """Gauss-Jordan elimination along the last axis. A matrix is positive if all of its pivots are."""
    for i in range(len(vectors)):
        pivot = np.where(matrices[i, i] > 0, matrices[i, i], np.nan)
        row, entry = matrices[i, i + 1 :] / pivot, vectors[i] / pivot
        matrices[:, i + 1 :] -= matrices[:, i, None] * row
        vectors -= matrices[:, i] * entry
        matrices[i, i + 1 :], vectors[i] = row, entry
    return vectors
