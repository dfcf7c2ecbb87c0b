"""Fits of parameters that move a kink or a step of the model, for one data set or a batch.

−ln L is smooth until a break passes a datum, so it has a small minimum at, or between, many of the data. Three moves
take turns until none gains anything, as in the simplex method for a sum of absolute values:

1. a smooth fit of the parameters that move no break;
2. a Newton step of all parameters, along the breaks that rest on a datum;
3. for each of the nearest breaks, a walk across the data on both sides, with the other parameters following.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.kinks import Search
from likespec.fit.objective import ROUNDING, Fits, Minimum, Objective
from likespec.fit.solvers.batch_newton import solve
from likespec.model.breaks import Severity
from likespec.model.term import Order
from likespec.numerics.curvature import SLIGHT_DAMPING
from likespec.problems import InferenceError

# Offsets are in spans of the variable that a break lies along.
_BESIDE = 1e-9  # how far from a datum a break is put, so that rounding cannot leave it on the wrong side
RESTING = 1e-7  # a break closer to a datum rests on it
_DIFFERENCE = 1e-6  # the relative step for the slopes of offsets
_DEPENDENT = 1e-7  # the share of its variance that an offset keeps from rounding alone, once others fix it
_RIDGE = 1e-4  # the curvature, per squared span, that stands in where a step leaves none
_SETTLED = 1e-8  # a gain in −ln L
_WORTH_A_MOVE = _SETTLED / 10  # a smaller one is not taken
_SAFELY_POSITIVE = 0.1  # of the Gauss-Newton Hessian; an exact one that exceeds it converges faster
_MOST_RESTORINGS = 6  # corrections that bring a curved break back to its datum
_NEAR = 0.05  # while Newton steps gain more, a walk would be wasted
_MOST_ROUNDS = 100
_NEWTON_LENGTHS = np.array([3, 1, 0.5, 0.2, 0.05, 0.01, 1e-3])
_SMALL_MOVES = np.array([1e-3, 0.02, 0.2, 4, 64])  # in mean gaps between data, for minima before or beyond them all
# A walk ends where −ln L has risen by so much, and tries at most so many data each time that it doubles its reach.
# Between data, a step makes −ln L a random walk, which comes back from a rise h with a chance of about e^−h.
_WALKS = {Severity.KINK: (4.5, 24), Severity.STEP: (8.0, 128)}


def moves_breaks(objective: Objective) -> bool:
    return objective.likelihood.has_moving_breaks and bool((objective.likelihood.moving_breaks & objective.free).any())


def minimum_across_breaks(search: Search, objective: Objective, start: Floats, is_near: bool) -> Minimum:
    """Of one data set, from a valid start. `search` finds smooth minima."""

    def smooth(held: Objective, fits: Fits) -> None:
        with suppress(InferenceError):
            found = search(held, [fits.points[0].copy()], is_near)
            fits.points[0], fits.values[0] = found.point, found.value
        fits.converged[0] = True  # the last search below is the judge

    fits = Fits(start[None].copy(), objective.values(start), np.zeros(1, dtype=bool))
    descend_across_breaks(smooth, objective, fits)
    moving = np.asarray(break_slopes(objective, fits.points[0], Severity.KINK).any(axis=0))
    if moving.any() and not fits.converged[0]:
        names = objective.likelihood.parameters.listed(moving)
        raise InferenceError(f"the fit of the kink or step that moves with {names} did not converge")
    minimum = search(objective.holding(moving), [fits.points[0]], True)
    if not moving.any():
        return minimum
    curvature = minimum.curvature if minimum.edges else objective.at(minimum.point, Order.GAUSS_NEWTON).curvature
    kinked = np.union1d(minimum.kinked, np.flatnonzero(moving & ~objective.at_bound(minimum.point)))
    return replace(minimum, objective=objective, curvature=curvature, kinked=kinked)


def descend_across_breaks(smooth: Callable[[Objective, Fits], None], objective: Objective, fits: Fits) -> None:
    """Move the unfinished `fits` downhill. `smooth` does that where no break moves."""
    for rows in objective.in_parts(fits.unfinished, Order.HESSIAN):
        for _ in range(_MOST_ROUNDS):
            batch = objective.on(objective.data.take(rows))
            part = Fits(fits.points[rows], fits.values[rows], np.zeros(len(rows), dtype=bool))
            held = batch.holding(objective.likelihood.moving_breaks)
            if held.free.any():
                smooth(held, part)
            before = part.values.copy()
            _newton_step(batch, part)
            _walk(batch, part, np.flatnonzero(part.values > before - _NEAR))
            is_settled = ~(part.values < before - _SETTLED - ROUNDING * np.abs(before))
            fits.points[rows], fits.values[rows] = part.points, part.values
            fits.converged[rows] = is_settled & (part.converged | (not held.free.any()))
            if not len(rows := rows[~is_settled]):
                break


def break_slopes(objective: Objective, point: Floats, least: Severity) -> Floats:
    """How the free parameters move the breaks of this severity that lie within the data's range, as (data, all)."""
    if not moves_breaks(objective):
        return np.zeros((0, len(point)))
    with np.errstate(all="ignore"):
        _, slopes, entries = _linearised(objective, point[None], least)
    whole = np.zeros((slopes.shape[1], len(point)))
    whole[:, entries] = slopes[0]
    return whole


def _offsets(objective: Objective, rows: Indices, points: Floats, least: Severity = Severity.SMOOTH) -> Floats:
    pairs = objective.likelihood.pairs(objective.data.take(rows))
    return np.hstack([part for term, data in pairs for part in term.break_offsets(points, data, least)])


def _linearised(objective: Objective, points: Floats, least: Severity) -> tuple[Floats, Floats, Indices]:
    """The offsets, their slopes as (points, data, entries), and the free entries that move them."""
    entries, rows = np.flatnonzero(objective.likelihood.moving_breaks & objective.free), np.arange(len(points))
    offsets, sizes = (
        _offsets(objective, rows, points, least),
        np.abs(points) + np.abs(objective.likelihood.parameters.start),
    )
    steps, slopes = _DIFFERENCE * np.where(sizes > 0, sizes, 1), []
    for entry in entries:
        move = steps * (np.arange(points.shape[1]) == entry)
        change = _offsets(objective, rows, points + move, least) - _offsets(objective, rows, points - move, least)
        slopes.append(change / (2 * steps[:, [entry]]))
    return offsets, np.nan_to_num(np.stack(slopes, axis=2), posinf=0, neginf=0), entries


class _Frame(NamedTuple):
    """The likelihood around a batch of points, and the nearest data whose offsets are independent."""

    offsets: Floats  # (points, data)
    slopes: Floats  # (points, data, entries)
    entries: Indices
    gradient: Floats
    covariance: Floats
    nearest: Indices  # (points, entries), which is as many as there can be
    normals: Floats  # their offsets' slopes by all parameters; 0 if there are fewer
    rests: Mask


def _frame(objective: Objective, points: Floats, order: Order) -> _Frame:
    offsets, slopes, entries = _linearised(objective, points, Severity.SMOOTH)
    rows, size = np.arange(len(points)), points.shape[1]
    total = objective.evaluate(rows, points, Order.GAUSS_NEWTON)
    gradient, hessian = np.nan_to_num(total.gradient), np.nan_to_num(total.hessian.among(np.arange(size)))
    hessian[:, entries, entries] += _RIDGE * (slopes**2).max(axis=1, initial=0)
    is_held = ((points <= objective.lower) & (gradient > 0)) | ((points >= objective.upper) & (gradient < 0))
    scale = np.sqrt(np.einsum("tii->ti", hessian).clip(0))
    units = np.where(objective.free & ~is_held & (scale > 0), 1 / scale, 0)
    products = units[:, :, None] * units[:, None]
    lift = np.eye(size) * np.where(units > 0, SLIGHT_DAMPING, 1)[:, None]
    scaled = hessian * products + lift
    if order is Order.HESSIAN:
        exact = np.nan_to_num(objective.evaluate(rows, points, order).hessian.among(np.arange(size)) * products) + lift
        scaled = np.where(np.linalg.eigvalsh(exact - _SAFELY_POSITIVE * scaled)[:, :1, None] > 0, exact, scaled)
    covariance = remaining = np.linalg.pinv(scaled, hermitian=True) * products

    def variances(matrices: Floats) -> Floats:
        return np.vecdot(slopes @ matrices[:, entries[:, None], entries], slopes)

    nearest, normals = np.zeros((len(points), len(entries)), dtype=int), np.zeros((len(points), len(entries), size))
    floor = _DEPENDENT * variances(covariance)
    for rank in range(len(entries)):
        left = variances(remaining)
        distances = np.where((left > floor) & np.isfinite(offsets), offsets**2 / left, np.inf)
        nearest[:, rank] = datum = distances.argmin(axis=1)
        normals[:, rank, entries] = slopes[rows, datum] * np.isfinite(distances[rows, datum, None])
        remaining = _holding(remaining, normals[:, [rank]])
    rests = np.abs(offsets[rows[:, None], nearest]) < RESTING
    return _Frame(offsets, slopes, entries, gradient, covariance, nearest, normals, rests)


def _holding(covariance: Floats, normals: Floats) -> Floats:
    """C − C a aᵀ C / aᵀ C a for each normal a in turn: the covariance with those offsets held."""
    for normal in normals.swapaxes(0, 1):
        along = np.einsum("tij,tj->ti", covariance, normal)
        variance = np.vecdot(along, normal)[:, None, None]
        covariance = covariance - along[:, :, None] * along[:, None] / np.where(variance > 0, variance, np.inf)
    return covariance


def _restored(
    objective: Objective, frame: _Frame, rows: Indices, points: Floats, data: Indices, goal: Floats
) -> Floats:
    """The points, moved so that these offsets have their goals again where breaks are curved. NaN is no goal."""
    has_goal, everyone = np.isfinite(goal), np.arange(len(rows))[:, None]
    if not has_goal.any():
        return objective.within_bounds(points)
    inverse = None
    for _ in range(_MOST_RESTORINGS):
        miss = np.nan_to_num(goal - _offsets(objective, rows, points)[everyone, data], posinf=0, neginf=0)
        if np.abs(miss).max() < _BESIDE / 2:
            break
        if inverse is None:
            normals = frame.slopes[rows[:, None], data] * has_goal[..., None]
            along = frame.covariance[:, frame.entries[:, None], frame.entries][rows] @ normals.swapaxes(1, 2)
            inverse = along @ np.linalg.pinv(normals @ along, hermitian=True)
        points[:, frame.entries] += np.einsum("tij,tj->ti", inverse, miss)
    return objective.within_bounds(points)


def _take_lowest(fits: Fits, rows: Indices, points: Floats, values: Floats) -> None:
    order = np.lexsort((values, rows))
    lowest = order[np.unique(rows[order], return_index=True)[1]]
    lowest = lowest[values[lowest] < fits.values[rows[lowest]] - _WORTH_A_MOVE]
    fits.points[rows[lowest]], fits.values[rows[lowest]] = points[lowest], values[lowest]


def _newton_step(objective: Objective, fits: Fits) -> None:
    frame = _frame(objective, fits.points, Order.HESSIAN)
    moves = -np.einsum("tij,tj->ti", _holding(frame.covariance, frame.normals * frame.rests[..., None]), frame.gradient)
    goals = np.where(frame.rests, np.take_along_axis(frame.offsets, frame.nearest, axis=1), np.nan)
    rows, starts = np.flatnonzero(np.vecdot(moves, frame.gradient) < -_WORTH_A_MOVE), fits.points.copy()
    before = fits.values.copy()
    for length in _NEWTON_LENGTHS:
        if not len(rows := rows[(fits.values[rows] == before[rows]) | (length >= 0.5)]):
            break
        points = _restored(
            objective, frame, rows, starts[rows] + length * moves[rows], frame.nearest[rows], goals[rows]
        )
        _take_lowest(fits, rows, points, objective.values(points, rows))


def _walk(objective: Objective, fits: Fits, rows: Indices) -> None:
    if not len(rows):
        return
    objective, part = objective.on(objective.data.take(rows)), Fits(*(array[rows] for array in fits))
    for rank in range(np.count_nonzero(objective.likelihood.moving_breaks & objective.free)):
        if (frame := _frame(objective, part.points, Order.GAUSS_NEWTON)).normals[:, rank].any():
            starts = part.points.copy()
            for side in (1, -1):
                _walk_along(objective, part, starts, frame, rank, side)
    fits.points[rows], fits.values[rows] = part.points, part.values


def _walk_along(objective: Objective, fits: Fits, starts: Floats, frame: _Frame, rank: int, side: int) -> None:
    """Move one break from `starts` to each datum on one side, and halfway between them. The others stay at rest."""
    stays = frame.rests & (np.arange(frame.rests.shape[1]) != rank)
    covariance, normal = _holding(frame.covariance, frame.normals * stays[..., None]), frame.normals[:, rank]
    direction = np.einsum("tij,tj->ti", covariance, normal)
    direction *= side / np.vecdot(direction, normal)[:, None]
    following = _holding(covariance, normal[:, None])
    smooth = np.flatnonzero(objective.free & ~objective.likelihood.moving_breaks)
    order = Order.GAUSS_NEWTON if np.count_nonzero(objective.free) > 1 else Order.VALUE
    goals = np.where(stays, np.take_along_axis(frame.offsets, frame.nearest, axis=1), np.nan)
    rates = np.einsum("tdk,tk->td", frame.slopes, direction[:, frame.entries])
    lengths = -frame.offsets / rates
    lengths = np.where((lengths > -RESTING) & (np.abs(rates) > _DEPENDENT), lengths, np.inf)
    passed = np.argsort(lengths, axis=1)
    lengths = np.take_along_axis(lengths, passed, axis=1)

    def tried(rows: Indices, length: Floats, datum: Indices, goal: Floats) -> Floats:
        """The values of these trials; the lowest are taken."""
        values = np.full(len(rows), np.inf)
        for part in objective.in_parts(np.flatnonzero(np.isfinite(length)), order):
            at = rows[part]
            aims = np.column_stack([frame.nearest[at], datum[part]]), np.column_stack([goals[at], goal[part]])
            points = _restored(objective, frame, at, starts[at] + length[part, None] * direction[at], *aims)
            total = objective.evaluate(at, points, order)
            _take_lowest(fits, at, points, total.value)
            values[part] = total.value
            if order is Order.VALUE:
                continue
            moves = -np.einsum("tij,tj->ti", following[at], total.gradient)
            if len(frame.entries) == 1:  # then the curvature at each trial serves, which far away is much better
                movable = np.einsum("tii->ti", following)[at[:, None], smooth] > 0
                gradient = np.where(movable, total.gradient[:, smooth], 0)
                moves[:, smooth] = -solve(total.hessian.among(smooth), gradient, movable, SLIGHT_DAMPING)
            # Only a point that the others might carry below the best one is worth their step.
            values[part] = np.fmin(total.value, total.value + 0.5 * np.vecdot(moves, total.gradient))
            if (kept := total.value + np.vecdot(moves, total.gradient) < fits.values[at]).any():
                points = _restored(objective, frame, at[kept], (points + moves)[kept], *(aim[kept] for aim in aims))
                _take_lowest(fits, at[kept], points, lower := objective.values(points, at[kept]))
                values[part[kept]] = np.minimum(total.value[kept], lower)
        return values

    rows, count = np.flatnonzero(np.isfinite(direction).all(axis=1)), lengths.shape[1]
    small = np.tile(_SMALL_MOVES / count, len(rows))
    tried(rows.repeat(len(_SMALL_MOVES)), small, np.zeros(len(small), dtype=int), small * np.nan)
    has_steps = (objective.likelihood.moving_steps & objective.free).any()
    (rise, most), first = _WALKS[Severity.STEP if has_steps else Severity.KINK], 0
    while len(rows) and first < count:
        last = min(2 * first + 2, count)
        ranks = np.arange(first, last, -(-(last - first) // most))
        at, ranks = rows.repeat(len(ranks)), np.tile(ranks, len(rows))
        length, datum, beyond = lengths[at, ranks], passed[at, ranks], _BESIDE * np.sign(rates[at, passed[at, ranks]])
        # The middle comes first, so that it is kept where −ln L is flat between two data.
        values = tried(at, (length + lengths[at, np.minimum(ranks + 1, count - 1)]) / 2, datum, length * np.nan)
        for goal in (beyond, -beyond)[: 1 + has_steps]:
            values = np.minimum(values, tried(at, length + goal / rates[at, datum], datum, goal))
        rows, first = rows[values.reshape(len(rows), -1).min(axis=1) < fits.values[rows] + rise], last
