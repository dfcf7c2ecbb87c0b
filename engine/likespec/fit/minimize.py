"""Many fits of one likelihood at once. Each method takes over the fits that the cheaper one before it has left."""

import itertools
from dataclasses import replace

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.local import Infeasible, minimize
from likespec.fit.objective import Objective
from likespec.fit.search.grid import are_valleys
from likespec.fit.solvers.batch_newton import newton
from likespec.fit.solvers.batch_tools import BatchMinima, batch_length, values_at
from likespec.fit.solvers.bfgs import quasi_newton
from likespec.model.likelihood import select
from likespec.model.starts import candidate_starts
from likespec.model.term import Order
from likespec.problems import InferenceError

_NEWTON_UP_TO = 8  # parameters; above, own Hessians cost more than the steps that they save
_BARRIER_STRENGTHS = (0.5, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
_PERSEVERES_UP_TO = 50  # parameters; above, a single fit takes seconds to fail along the same edge
_MOST_RELEASED = 3
_GRID_FLOATS = 4_000_000


def minimize_batch(objective: Objective, starts: Floats, hessian: Floats | None = None) -> BatchMinima:
    """Fit each data set of `objective.data` from its row of `starts`; either may be one for all.

    Held parameters keep each row's own values. `hessian` is a typical one; by default that expected at the first start.
    """
    starts = np.atleast_2d(starts)
    count = max(len(starts), batch_length(objective.data)) if len(starts) else 0
    points = objective.within_bounds(np.broadcast_to(starts, (count, starts.shape[1]))).astype(float)
    axes = {position: values for position, values in objective.grid.items() if objective.free[position]}
    with np.errstate(all="ignore"):
        return _on_grid(objective, points, axes, hessian) if axes and count else _local(objective, points, hessian)


def _local(objective: Objective, points: Floats, hessian: Floats | None) -> BatchMinima:
    values = values_at(objective, points) if len(points) else np.empty(0)
    if not objective.free.any():
        return BatchMinima(points, values, np.isfinite(values))
    fits = BatchMinima(points, values, np.zeros(len(points), dtype=bool))
    _find_valid_starts(objective, fits)
    starts = points.copy()
    if objective.minimizer == "newton" and len(rows := _unfinished(fits)):
        hessian = shared_hessian(objective, points[rows[0]]) if hessian is None else hessian
        if hessian is not None and np.count_nonzero(objective.free) > _NEWTON_UP_TO:
            quasi_newton(objective, rows, fits, hessian)
        blocked = newton(objective, _unfinished(fits), fits)
        if blocked.any():
            _follow_barrier(objective, np.flatnonzero(blocked), fits, starts)
    for row in _unfinished(fits):
        _finish_alone(objective, row, fits)
    return fits


def _unfinished(fits: BatchMinima) -> Indices:
    return np.flatnonzero(~fits.converged & np.isfinite(fits.values))


def shared_hessian(objective: Objective, point: Floats) -> Floats | None:
    """The expected Hessian at a point, or None if the model is too small to gain from one."""
    if np.count_nonzero(objective.free) <= _NEWTON_UP_TO:
        return None
    likelihood = objective.likelihood
    return likelihood.evaluate(point[None], likelihood.asimov(point), Order.POSITIVE).hessian[0]


def _find_valid_starts(objective: Objective, fits: BatchMinima) -> None:
    rows, table = np.flatnonzero(np.isinf(fits.values)), objective.likelihood.parameters
    for candidate in candidate_starts(table.start, objective.free, table.has_pull_term):
        if not len(rows):
            return
        fits.points[rows] = objective.within_bounds(np.where(objective.free, candidate, fits.points[rows]))
        fits.values[rows] = values_at(objective, fits.points[rows], rows)
        rows = rows[np.isinf(fits.values[rows])]


def _follow_barrier(objective: Objective, rows: Indices, fits: BatchMinima, starts: Floats) -> None:
    """Keep expectations above zero by a barrier that weakens. It starts afresh, since fits creep close to an edge."""
    inward = objective.within_bounds(np.where(objective.free, objective.likelihood.parameters.start, starts[rows]))
    is_valid = np.isfinite(values_at(objective, inward, rows))
    fits.points[rows] = np.where(is_valid[:, None], inward, starts[rows])
    own = objective.on(select(objective.data, rows))
    inner = BatchMinima(fits.points[rows], fits.values[rows], fits.converged[rows])
    for strength in _BARRIER_STRENGTHS:
        data = own.likelihood.softened(own.data, strength)
        if data is None:
            return
        newton(own.on(data), np.arange(len(rows)), inner, barrier=strength)
    values = values_at(own, inner.points)
    found = inner.converged & np.isfinite(values)
    fits.points[rows[found]], fits.values[rows[found]] = inner.points[found], values[found]
    fits.converged[rows[found]] = True
    if np.count_nonzero(objective.free) > _PERSEVERES_UP_TO:
        fits.values[rows[~found]] = np.nan


def _finish_alone(objective: Objective, row: int, fits: BatchMinima) -> None:
    start = fits.points[row].copy()
    try:
        minimum = minimize(objective.on(select(objective.data, slice(row, row + 1))), start, start)
    except InferenceError as error:
        fits.values[row] = np.inf if isinstance(error, Infeasible) else np.nan
    else:
        fits.points[row], fits.values[row], fits.converged[row] = minimum.point, minimum.value, True


def _on_grid(objective: Objective, points: Floats, axes: dict[int, Floats], hessian: Floats | None) -> BatchMinima:
    nodes = int(np.prod([len(values) for values in axes.values()]))
    length = max(_GRID_FLOATS // (nodes * points.shape[1]), 1)
    parts = [slice(first, first + length) for first in range(0, len(points), length)]
    found = [_search(objective.on(select(objective.data, part)), points[part], axes, hessian) for part in parts]
    return BatchMinima(*(np.concatenate(field) for field in zip(*found, strict=True)))


def _search(objective: Objective, points: Floats, axes: dict[int, Floats], hessian: Floats | None) -> BatchMinima:
    """Profile every data set over the grid, then release its deepest valleys."""
    held, objective, profiles = objective.holding(list(axes)), replace(objective, grid={}), []
    for node in itertools.product(*axes.values()):
        starts = points.copy()
        starts[:, list(axes)] = node
        profiles.append(_local(held, starts, hessian))
    depths = np.nan_to_num([profile.values for profile in profiles], nan=np.inf, posinf=np.inf)
    is_valley = are_valleys(depths.reshape(*map(len, axes.values()), -1), len(axes), whole_plateaus=True)
    floors = np.where(is_valley.reshape(depths.shape), depths, np.inf)
    ends = np.stack([profile.points for profile in profiles])
    best = _local(objective, points, hessian)
    for nodes in np.argsort(floors, axis=0, kind="stable")[:_MOST_RELEASED]:
        rows = np.flatnonzero(np.isfinite(floors[nodes, np.arange(len(nodes))]))
        found = _local(objective.on(select(objective.data, rows)), ends[nodes[rows], rows], hessian)
        is_lower = found.converged & ~(found.values >= best.values[rows])
        for field, lower in zip(best, found, strict=True):
            field[rows[is_lower]] = lower[is_lower]
    missed = best.values > depths.min(axis=0) + 1e-5
    best.values[missed], best.converged[missed] = np.nan, False
    return best
