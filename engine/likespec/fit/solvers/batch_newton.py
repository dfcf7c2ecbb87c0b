"""Newton steps for many fits at once, each with its Hessian and its set of active bounds. The first axis is the fit."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import ROUNDING, Descent, Fits, Objective
from likespec.fit.solvers.newton import ARMIJO, CREEPING_EDM, MOST_CUT, descend
from likespec.model.term import Order
from likespec.numerics.curvature import FAINT_DAMPING

_CONVERGED_EDM = 1e-8  # the last step is still taken, so values are better than this
_BARRIER_EDM = 0.1  # of the barrier's strength, by which −ln L is off in any case
MOST_STEPS = 40  # what takes longer is left to the solver for one fit
_MOST_STEPS_ALONG_EDGES = 120
_MOST_BLOCKED_STEPS = 4  # in a row; then the minimum is on an edge, where the log barrier is faster
_SHORTER = np.cumprod([0.4] * 5 + [MOST_CUT] * 7)  # shares of a step; one that needs more than five is far too long
_DATA_FOR_FREE = 2000  # so many cost less than the overhead of an evaluation, so several shares are tried at once
_STALLED_BELOW, _MOST_STALLS = 0.1, 2  # a share of a step, and how often; then a fit zigzags along a floor
_ONTO_THE_BOUND = 1 + 1e-12  # so that rounding does not stop a step short of it
_GAUSS_NEWTON_SHARES = (0.01, 0.05, 0.2, 0.5)
_GAUSS_NEWTON_DAMPING = 1e-7  # that Hessian is singular wherever two parameters act alike
_STRAIGHT_FALL = 10  # in −ln L: how far a step follows a slope without curvature, as of a yield without events
_HESSIAN_FLOATS = 100_000  # more would leave the cache
_VECTORISED_UP_TO = 10  # parameters; above, one LAPACK call for each fit is faster


def dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ti,ti->t", left, right)


def batch_newton(objective: Objective, rows: Indices, fits: Fits, most_steps: int = MOST_STEPS) -> Mask:
    """Move these rows of `fits` downhill. Returns which fits are stopped by points where the model is undefined."""
    blocked = np.zeros(len(fits.values), dtype=int)
    if objective.likelihood.sparsity:
        for row in rows.tolist():
            blocked[row] = descend_singly(objective, row, fits, row, most_steps).met_invalid
    else:
        for group in in_groups(objective, rows):
            _descend(objective, group, fits, blocked, most_steps)
    return (blocked > 0) & ~fits.converged


def in_groups(objective: Objective, rows: Indices) -> Iterator[Indices]:
    """As many fits as can keep their Hessians at once, so that the few slow ones among them share their steps."""
    each = max(int(objective.free.sum()) ** 2, len(objective.free))
    length = max(_HESSIAN_FLOATS // each, len(next(objective.in_parts(rows, Order.HESSIAN), rows)), 1)
    return (rows[first : first + length] for first in range(0, len(rows), length))


def expanded(objective: Objective, rows: Indices, points: Floats, order: Order) -> tuple[Floats, Floats, Floats]:
    """Values, whole gradients, and Hessians among the free parameters."""
    free, found = np.flatnonzero(objective.free), []
    for part in objective.in_parts(np.arange(len(rows)), order):
        total = objective.evaluate(rows[part], points[part], order)
        hessian = total.hessian.among(free) if order >= Order.GAUSS_NEWTON else np.empty((len(part), 0, 0))
        found.append((total.value, total.gradient, hessian))
    values, gradients, hessians = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    return values, gradients, hessians


def moved(objective: Objective, points: Floats, moves: Floats) -> Floats:
    """By moves of the free parameters, which end exactly on the bounds that they reach."""
    free, ends = objective.free, points.copy()
    here, lower, upper = points[:, free], objective.lower[free], objective.upper[free]
    ends[:, free] = np.where(moves <= lower - here, lower, np.where(moves >= upper - here, upper, here + moves))
    return ends


def _descend(objective: Objective, rows: Indices, fits: Fits, blocked: Indices, most_steps: int) -> None:
    # Under a log barrier the fits go on along edges, and only as far as its strength makes it matter.
    barrier = objective.relaxation.barrier
    patience = _MOST_STEPS_ALONG_EDGES if barrier else _MOST_BLOCKED_STEPS
    edm_goal = _BARRIER_EDM * barrier if barrier else _CONVERGED_EDM
    free = np.flatnonzero(objective.free)
    lower, upper, points = objective.lower[free], objective.upper[free], fits.points[rows]
    values, gradient, hessian = expanded(objective, rows, points, Order.HESSIAN)
    stalls = np.zeros(len(blocked), dtype=int)
    for steps_left in range(patience if barrier else most_steps, -1, -1):
        here, gradient = points[:, free], gradient[:, free]
        below, above = lower - here, upper - here
        move, edm = _step(hessian, gradient, below, above, FAINT_DAMPING)
        is_exact = np.isfinite(edm)
        if len(bad := np.flatnonzero(~is_exact)):
            positive = expanded(objective, rows[bad], points[bad], Order.GAUSS_NEWTON)[2]
            move[bad], edm[bad] = _step_where_indefinite(hessian[bad], positive, gradient[bad], below[bad], above[bad])
        trial = moved(objective, points, move)
        slopes = dot(np.where(move == 0, 0, gradient), move)
        # Without a positive Hessian a stationary point may be a saddle, which is left to the solver for one fit.
        is_flat = edm < edm_goal + ROUNDING * np.abs(values)
        fits.converged[rows] = done = is_flat & is_exact & np.isfinite(values)
        is_last = done & (not barrier)  # so short a step needs no evaluation, except next to an edge
        fits.points[rows] = np.where(is_last[:, None], trial, points)
        fits.values[rows] = np.where(is_last, values + 0.5 * slopes, values)
        going = ~is_flat & (slopes < 0) & (blocked[rows] < patience) & (stalls[rows] < _MOST_STALLS)
        if not (steps_left and going.any()):
            return
        rows, points, trial, before, slopes = rows[going], points[going], trial[going], values[going], slopes[going]
        values, gradient, hessian = expanded(objective, rows, trial, Order.HESSIAN)
        blocked[rows] = np.where(np.isinf(values), blocked[rows] + 1, 0)
        if len(long := np.flatnonzero(~(values <= before + ARMIJO * slopes))):
            lengths = shorten(objective, rows, points, trial, before, slopes, long)
            if objective.has_sharp_floors and not barrier:
                stalls[rows[long]] += (lengths < _STALLED_BELOW) & (blocked[rows[long]] == 0)
            values[long], gradient[long], hessian[long] = expanded(objective, rows[long], trial[long], Order.HESSIAN)
            if not lengths.all():
                going = np.delete(np.arange(len(rows)), long[lengths == 0])
                rows, trial, values, gradient, hessian = (a[going] for a in (rows, trial, values, gradient, hessian))
        if not len(points := trial):
            return


def descend_singly(objective: Objective, data_set: int, fits: Fits, row: int, most_steps: int) -> Descent:
    """Sparse Hessians are factored one at a time, and are too large to gain from a batch."""
    single, gives_up = objective.on(objective.data.take([data_set])), not objective.relaxation.barrier
    end = Descent(single.at(fits.points[row].copy()), False)
    if np.isfinite(end.local.value):
        end = descend(single, end.local, gives_up, most_steps=most_steps if gives_up else _MOST_STEPS_ALONG_EDGES)
    fits.points[row], fits.values[row], fits.converged[row] = end.local.point, end.local.value, end.converged
    return end


def shorten(
    objective: Objective, rows: Indices, points: Floats, trial: Floats, values: Floats, slopes: Floats, long: Indices
) -> Floats:
    """Pull the `long` rows of `trial` back towards `points` until they lie downhill. Returns the shares kept, or 0."""
    rows, points, moves, values, slopes = rows[long], points[long], (trial - points)[long], values[long], slopes[long]
    lengths, waiting, untried = np.zeros(len(rows)), np.arange(len(rows)), _SHORTER
    while len(waiting) and len(untried):
        shares, untried = np.split(untried, [max(_DATA_FOR_FREE // (len(waiting) * (objective.data.width + 1)), 1)])
        ends = (points[waiting, None] + shares[:, None] * moves[waiting, None]).reshape(-1, points.shape[1])
        heights = objective.values(ends, rows[waiting].repeat(len(shares))).reshape(len(waiting), -1)
        is_downhill = heights - values[waiting, None] <= ARMIJO * shares * slopes[waiting, None]
        lengths[waiting] = (is_downhill * shares).max(axis=1)
        waiting = waiting[lengths[waiting] == 0]
    trial[long] = points + lengths[:, None] * moves
    return lengths


def _step(hessian: Floats, gradient: Floats, below: Floats, above: Floats, damping: float) -> tuple[Floats, Floats]:
    """Moves −H⁻¹g between `below` and `above`, and their EDM; NaN where the Hessian is not positive."""
    idle = (np.einsum("tii->ti", hessian) == 0) & (gradient == 0)
    moving = ~(idle | ((below >= 0) & (gradient > 0)) | ((above <= 0) & (gradient < 0)))
    gradient = np.where(moving, gradient, 0)
    move = -solve(hessian, gradient, moving, damping)
    edm = -0.5 * dot(gradient, move)
    crossing = (move < below) | (move > above)
    cut = np.flatnonzero(crossing.any(axis=1))
    if len(cut):  # hold those that cross at their bounds, and solve for the rest again
        straight, slope, low, high = move[cut], gradient[cut], below[cut], above[cut]
        held = np.where(crossing[cut], np.clip(straight, low, high), 0)
        matrix, rest = hessian[cut], moving[cut] & ~crossing[cut]
        remaining = np.where(rest, slope + np.einsum("tij,tj->ti", np.nan_to_num(matrix), held), 0)
        turned = np.clip(held - solve(matrix, remaining, rest, damping), low, high)
        # Failing that, go straight as far as the first bound.
        straight = np.where(crossing[cut] & (held == 0), 0, straight)
        share = np.where(held != 0, held / straight, 1).min(axis=1, keepdims=True)
        move[cut] = np.where(dot(slope, turned)[:, None] < 0, turned, straight * np.minimum(share * _ONTO_THE_BOUND, 1))
    return move, edm


def gauss_newton_steps(positive: Floats, gradient: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
    diagonal = np.einsum("tii->ti", positive)
    diagonal[...] = np.where(diagonal == 0, gradient**2 / _STRAIGHT_FALL, diagonal)
    return _step(positive, gradient, below, above, _GAUSS_NEWTON_DAMPING)


def _step_where_indefinite(
    exact: Floats, positive: Floats, gradient: Floats, below: Floats, above: Floats
) -> tuple[Floats, Floats]:
    """Gauss-Newton steps. Where those creep, as little of that Hessian is mixed into the exact one as will do."""
    move, edm = gauss_newton_steps(positive, gradient, below, above)
    rows = np.flatnonzero(edm < CREEPING_EDM)
    for share in _GAUSS_NEWTON_SHARES:
        if not len(rows):
            break
        mixed = exact[rows] + share * (positive[rows] - exact[rows])
        longer, deeper = _step(mixed, gradient[rows], below[rows], above[rows], _GAUSS_NEWTON_DAMPING)
        works = np.isfinite(deeper)
        move[rows[works]], edm[rows[works]] = longer[works], deeper[works]
        rows = rows[~works]
    return move, edm


def solve(hessian: Floats, vectors: Floats, moving: Mask, damping: float) -> Floats:
    """(H + λ diag H)⁻¹ v among the moving parameters of each fit; NaN where that matrix is not positive."""
    matrices = hessian.copy() if moving.all() else np.where(moving[:, :, None] & moving[:, None], hessian, 0)
    diagonal = np.einsum("tii->ti", matrices)
    diagonal[...] = np.where(moving, diagonal * (1 + damping), 1)
    if vectors.shape[1] <= _VECTORISED_UP_TO:
        return _eliminate(matrices.transpose(1, 2, 0).copy(), vectors.T.copy()).T
    solutions = np.empty(vectors.shape)
    for row, (matrix, vector) in enumerate(zip(matrices, vectors, strict=True)):
        _, solution, failure = lapack.dposv(matrix.T, vector, lower=True, overwrite_a=True)
        solutions[row] = np.nan if failure else solution
    return solutions


def _eliminate(matrices: Floats, vectors: Floats) -> Floats:
    """Gauss-Jordan elimination, with the fits along the last axis. A matrix is positive if all of its pivots are."""
    for i in range(len(vectors)):
        pivot = np.where(matrices[i, i] > 0, matrices[i, i], np.nan)
        row, entry = matrices[i, i + 1 :] / pivot, vectors[i] / pivot
        matrices[:, i + 1 :] -= matrices[:, i, None] * row
        vectors -= matrices[:, i] * entry
        matrices[i, i + 1 :], vectors[i] = row, entry
    return vectors
