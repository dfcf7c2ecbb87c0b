"""The minimum below a start, for one data set or a batch. Each remedy takes over what those before it have left:

1. a valid start, after a shortcut for many toys of well-filled bins;
2. Newton's method, after BFGS steps in a batch of a large model, or Levenberg-Marquardt ones for a sum of squares;
3. a log barrier, where an expectation reaches zero; a batch tries soft walls first;
4. rounded floors, then Minuit, then parameters held in kinks.

A batch goes through the first three together, and what is left of it goes through all of them one by one.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.breaks import descend_across_breaks, minimum_across_breaks, moves_breaks
from likespec.fit.edges import descend_to_edges
from likespec.fit.irls import reweighted_minimum
from likespec.fit.kinks import (
    WEAKEST_BARRIER,
    Search,
    descend_on_floors,
    settle_in_kinks,
    sharpened_minimum,
    with_kinks_at_zero,
)
from likespec.fit.objective import Descent, Fits, Infeasible, Local, Minimum, Objective, is_lower
from likespec.fit.search.landscape import landscape_of
from likespec.fit.solvers.batch_newton import MOST_STEPS, batch_newton
from likespec.fit.solvers.bfgs import batch_bfgs
from likespec.fit.solvers.levenberg_marquardt import descend_squares
from likespec.fit.solvers.minuit import descend_with_minuit
from likespec.fit.solvers.newton import descend, descend_from_afar
from likespec.fit.solvers.polynomial_rates import fits_by_polynomial
from likespec.fit.solvers.rough import rough_fits
from likespec.model.starts import valid_starts
from likespec.model.term import Order
from likespec.problems import InferenceError

_BARRIER_STRENGTHS = (0.5, *np.geomspace(0.1, WEAKEST_BARRIER, 8))  # in events
_WEAKEST_IN_A_BATCH = 1e-6  # where only the values matter, and not which edges hold them
_NEWTON_UP_TO = 8  # parameters; above, a Hessian for each fit of a batch costs more than the steps that it saves
_PERSEVERES_UP_TO = 50  # parameters; above, a fit of its own takes seconds to fail along the same edge
_MINUIT_UP_TO = 500  # parameters; above, it takes minutes to get nowhere that Newton's method has not
_FEW_LEFT = 4  # fits of a batch; so few are done one by one as fast as together
_RACING_STEPS = 10  # of Newton's method; a fit from far away that needs more is in a curved valley
_VALLEY_STEPS, _VALLEY_EDM = 60, 1e-4  # along such a valley, after which Newton's method takes over again
_MOST_ALIKE = 2  # fits that stall at one height and are finished all the same: enough for a mirror image
_MOST_STALLED_RIVALS = 4  # in a race; more come from a parameter that runs away
HOPELESS_ABOVE = 1.0  # in −ln L; a fit that stalls so far above a minimum will not end below it
_RUNAWAY = 1e4  # times a parameter's starting value and error
_LEAST_SLOPE, _PROBE = 1e-3, 0.01  # in errors: where Minuit has left such a slope, a step that long looks for an edge
_AT_THE_EDGE = 1e-6  # in −ln L; a fit that gains less without the barrier, and meets invalid points, was there already

State = TypeVar("State", Descent, Fits)


class Race(NamedTuple):
    """Fits from far away, of which only the lowest on each data set matter."""

    sets: Indices  # of each fit
    lowest: Floats  # the minimum that is known of each data set, or inf
    within: float  # how far above it another minimum is still of interest


def local_minima(objective: Objective, starts: Floats, race: Race | None = None) -> Fits:
    """Fit each data set from its row of `starts`; either may be one for all. Held parameters keep each row's values."""
    starts = np.atleast_2d(starts)
    count = max(len(starts), objective.data.size) if len(starts) and objective.data.size else 0
    points = objective.within_bounds(np.broadcast_to(starts, (count, starts.shape[1]))).astype(float)
    if not objective.free.any():
        return Fits(points, values := objective.values(points, np.arange(count)), np.isfinite(values))
    fits = fits_by_polynomial(objective, points)
    fits.values[~fits.converged] = objective.values(points[~fits.converged], np.flatnonzero(~fits.converged))
    if len(rows := np.flatnonzero(np.isinf(fits.values))):
        points[rows], fits.values[rows] = _valid_starts(objective, points[rows], rows)
    likelihood, is_race = objective.likelihood, race is not None
    race = race or Race(np.arange(count), np.full(count, np.inf), np.inf)
    if objective.minimizer == "newton" and count > 1 and not (likelihood.has_kinks or likelihood.is_reweighted):
        may_curve = _may_curve(objective)
        _descend_together(objective, fits, _RACING_STEPS if is_race and may_curve else MOST_STEPS)
        if objective.has_sharp_floors and len(fits.unfinished) > 1:
            descend_on_floors(objective, fits)
        if may_curve and len(fits.unfinished):
            _follow_valleys(objective, fits)
        if len(fits.unfinished) > _FEW_LEFT:
            _leave_folds(objective, fits)
    else:
        race = race._replace(within=np.inf)
    _finish_singly(objective, fits, race)
    return fits


def _finish_singly(objective: Objective, fits: Fits, race: Race) -> None:
    """Lowest first. Fits that stall too high are left, and so are most of those that stall on one plateau."""
    lowest, stalls = race.lowest.copy(), defaultdict[int, list[float]](list)
    np.minimum.at(lowest, race.sets[fits.converged], fits.values[fits.converged])
    for row in sorted(fits.unfinished.tolist(), key=fits.values.item):
        value, data_set = fits.values[row], int(race.sets[row])
        hopeless, earlier = min(lowest[data_set] + HOPELESS_ABOVE, objective.hopeless), stalls[data_set]
        is_copy = sum(not is_lower(other, value) for other in earlier) >= _MOST_ALIKE
        is_late = value > hopeless and sum(other > hopeless for other in earlier) >= _MOST_STALLED_RIVALS
        if race.within < np.inf and (value > lowest[data_set] + race.within or is_copy or is_late):
            continue
        earlier.append(value)
        try:
            alone = replace(objective, data=objective.data.take([row]), hopeless=hopeless)
            minimum = local_minimum(alone, fits.points[row].copy(), is_near=True)
            fits.points[row], fits.values[row], fits.converged[row] = minimum.point, minimum.value, True
            lowest[data_set] = min(lowest[data_set], minimum.value)
        except InferenceError as error:
            fits.values[row] = np.inf if isinstance(error, Infeasible) else np.nan


def local_minimum(objective: Objective, *starts: Floats, is_near: bool = False, last_edm: float = 0.0) -> Minimum:
    """The minimum below the first valid start, on one data set. The options are those of `minimize`."""
    if objective.choices:  # those of the first start are kept
        chosen = objective.chosen_at(starts[0])
        others = (np.where(chosen.free, start, starts[0]) for start in starts)
        return local_minimum(chosen, *others, is_near=is_near).among(objective)
    search: Search = _piecewise_minimum if moves_breaks(objective) else _smooth_minimum
    if search is _smooth_minimum and not (objective.likelihood.has_kinks or objective.likelihood.is_reweighted):
        search = partial(_smooth_minimum, last_edm=last_edm)
    if objective.likelihood.has_kinks:
        search = partial(sharpened_minimum, search)
    if objective.likelihood.is_reweighted:
        search = partial(reweighted_minimum, search)
    return with_kinks_at_zero(search(objective, list(starts), is_near))


def _valid_starts(
    objective: Objective, points: Floats, rows: Indices, around: Floats | None = None
) -> tuple[Floats, Floats]:
    def values(among: Indices, trials: Floats) -> Floats:
        return objective.values(trials, rows[among])

    table = objective.likelihood.parameters
    return valid_starts(table, values, points, objective.free, objective.lower, objective.upper, around)


def _under_log_barrier(
    objective: Objective, state: State, advance: Callable[[Objective, State], State], weakest: float = 0.0
) -> tuple[State, float]:
    """An interior-point method: follow the minimum as the barrier weakens. Returns its last strength, 0 if idle."""
    reached = 0.0
    for strength in (strength for strength in _BARRIER_STRENGTHS if strength >= weakest):
        if not objective.likelihood.has_edges(objective.data, strength, objective.lower):
            return state, 0.0
        state = advance(objective.relaxed(barrier=strength), state)
        if not reached and not np.any(state.converged):
            break
        reached = strength
    return state, reached


def _descend_smoothly(objective: Objective, fits: Fits, most_steps: int) -> Mask:
    likelihood, size = objective.likelihood, np.count_nonzero(objective.free)
    if size > _NEWTON_UP_TO and len(rows := fits.unfinished) and not (likelihood.not_a_likelihood or objective.choices):
        typical = np.median(fits.points[rows], axis=0)
        expected = objective.relaxed(has_walls=False).on(likelihood.asimov(typical)).at(typical, Order.GAUSS_NEWTON)
        batch_bfgs(objective, rows, fits, expected.curvature)
    return batch_newton(objective, fits.unfinished, fits, most_steps)


def _descend_together(objective: Objective, fits: Fits, most_steps: int = MOST_STEPS) -> None:
    if moves_breaks(objective):
        return descend_across_breaks(_descend_together, objective, fits)
    likelihood, starts, size = objective.likelihood, fits.points.copy(), np.count_nonzero(objective.free)
    is_blocked = descend_to_edges(objective, fits, partial(_descend_smoothly, most_steps=most_steps))
    if not len(rows := np.flatnonzero(is_blocked)):
        return

    def advance(relaxed: Objective, state: Fits) -> Fits:
        batch_newton(relaxed, np.arange(len(rows)), state)
        return state

    # The barrier starts afresh, since these fits have crept close to an edge. Each stays in the valley of its start.
    blocked, is_reset = objective.on(objective.data.take(rows)), objective.free & ~landscape_of(likelihood).suspects
    inward = objective.within_bounds(np.where(is_reset, likelihood.parameters.start, starts[rows]))
    fits.points[rows] = np.where(np.isfinite(blocked.values(inward))[:, None], inward, starts[rows])
    held, strength = _under_log_barrier(blocked, fits.take(rows), advance, _WEAKEST_IN_A_BATCH)
    if strength:
        values = blocked.values(held.points)
        found = held.converged & np.isfinite(values) & ~is_lower(fits.values[rows], values)
        fits.points[rows[found]] = held.points[found]
        fits.values[rows] = np.where(found, values, np.minimum(values, fits.values[rows]))
        fits.converged[rows[found]] = True
        if size > _PERSEVERES_UP_TO:
            fits.values[rows[~found]] = np.nan


def _may_curve(objective: Objective) -> bool:
    is_small = np.count_nonzero(objective.free) <= _PERSEVERES_UP_TO and not moves_breaks(objective)
    return bool(is_small and (landscape_of(objective.likelihood).suspects & objective.free).any())


def _follow_valleys(objective: Objective, fits: Fits) -> None:
    """Newton's method creeps along a valley that curves as an amplitude makes up for a change of shape."""
    rows, start = fits.unfinished, objective.likelihood.parameters.start
    sizes = np.maximum(np.median(np.abs(fits.points), axis=0), np.abs(start))
    farthest = np.where(sizes > 0, _RUNAWAY * sizes, np.inf)
    found, _ = rough_fits(objective, fits.points[rows], _VALLEY_STEPS, rows, edm_goal=_VALLEY_EDM, farthest=farthest)
    # A valley may have no end, and far out along it the model may be slow to evaluate.
    rows = rows[is_near := (np.abs(found.points) <= farthest).all(axis=1)]
    fits.points[rows], fits.values[rows] = found.points[is_near], found.values[is_near]
    batch_newton(objective, rows, fits)


def _leave_folds(objective: Objective, fits: Fits) -> None:
    """Toys that are drawn where a square or a sine turns back all start without a slope. Descend from one side."""
    rows, may_fold = fits.unfinished, landscape_of(objective.likelihood).recurrent & objective.free
    if not may_fold.any() or np.count_nonzero(objective.free) > _PERSEVERES_UP_TO:
        return
    rest, points, positions = objective.on(objective.data.take(rows)), fits.points[rows], np.flatnonzero(may_fold)
    for part in rest.in_parts(np.arange(len(rows)), Order.HESSIAN):
        curvatures = np.einsum("tii->ti", rest.evaluate(part, points[part], Order.HESSIAN).hessian.among(positions))
        steps = np.nan_to_num(np.abs(curvatures) ** -0.5, posinf=0) / 2
        here = points[np.ix_(part, positions)]
        points[np.ix_(part, positions)] += np.where(here + steps < objective.upper[positions], steps, -steps)
    points = objective.within_bounds(points)
    again = Fits(points, rest.values(points), np.zeros(len(rows), dtype=bool))
    _descend_together(rest, again)
    is_done = again.converged & ~is_lower(fits.values[rows], again.values)
    fits.put(rows[is_done], again.take(is_done))


def _piecewise_minimum(objective: Objective, starts: list[Floats], is_near: bool) -> Minimum:
    return minimum_across_breaks(_smooth_minimum, objective, _first_valid(objective, starts).point, is_near)


def _smooth_minimum(objective: Objective, starts: list[Floats], is_near: bool, last_edm: float = 0.0) -> Minimum:
    uses_newton, barrier = objective.minimizer == "newton", objective.relaxation.barrier
    is_squares = uses_newton and objective.likelihood.has_sum_of_squares and not objective.has_sharp_floors
    order = Order.GAUSS_NEWTON if is_squares or (uses_newton and not is_near) else Order.HESSIAN
    first = _first_valid(objective, starts if is_near or not uses_newton else _prefitted(objective, starts), order)
    if is_squares:
        descent = descend_squares(objective, first, is_near)
        if isinstance(descent, Minimum):
            return descent
    elif uses_newton:
        descent = descend(objective, first, not barrier, last_edm) if is_near else descend_from_afar(objective, first)
    else:
        descent = descend_with_minuit(objective, first)
    if descent.converged and (uses_newton or not _is_blocked(objective, descent.local)):
        edges = objective.likelihood.edges(descent.local.point, objective.data, barrier) if barrier else []
        return Minimum(objective, *descent.local, edges)
    minimum = minimum_on_floors(objective, descent.local.point, first.point)
    if minimum is None and (descent.met_invalid or not uses_newton):
        minimum = _minimum_on_edges(objective, first, descend if uses_newton else descend_with_minuit)
    if minimum is None and uses_newton and descent.local.value < objective.hopeless:
        minimum = _persevere(objective, objective.at(first.point), descent.local)
    if minimum is None:
        raise InferenceError(_diagnosis(objective, first, descent.local))
    return minimum


def minimum_on_floors(objective: Objective, *starts: Floats) -> Minimum | None:
    """A minimum that may rest on a floor or in a shared kink. None if there are none, or it is not found."""
    if not objective.has_sharp_floors:
        return None
    try:
        return sharpened_minimum(_smooth_minimum, objective, list(starts), True)
    except InferenceError:
        return None


def _prefitted(objective: Objective, starts: list[Floats]) -> list[Floats]:
    """On large data, a fit from afar starts at the minimum of a subsample."""
    if (sample := objective.likelihood.subsample(objective.data)) is None:
        return starts
    try:
        return [local_minimum(objective.on(sample), *starts).point, *starts]
    except InferenceError:
        return starts


def _first_valid(objective: Objective, starts: list[Floats], order: Order = Order.HESSIAN) -> Local:
    for start in starts:
        local = objective.at(objective.within_bounds(start), order)
        if np.isfinite(local.value):
            return local
    last, only = starts[-1], np.zeros(1, dtype=int)
    (point,), (value,) = _valid_starts(objective, last[None], only)
    start = objective.within_bounds(np.where(objective.free, objective.likelihood.parameters.start, last))
    if np.isinf(value) and (start != last).any():  # a profile along an edge has left the spec's values far behind
        (point,), (value,) = _valid_starts(objective, last[None], only, around=last)
    if np.isinf(value):
        faults = objective.likelihood.faults(start, objective.data)
        raise Infeasible(faults[0].message if faults else "the likelihood is not defined at the starting values")
    return objective.at(point, order)


def _is_blocked(objective: Objective, local: Local) -> bool:
    """Whether a short step downhill leaves the region where the likelihood is defined."""
    scale = local.curvature.scale
    slope = np.where(objective.movable(local), local.gradient / scale, 0)
    steepness = float(np.linalg.norm(slope))
    return steepness > _LEAST_SLOPE and math.isinf(
        objective.value(objective.within_bounds(local.point - _PROBE * slope / steepness / scale))
    )


def _minimum_on_edges(
    objective: Objective, first: Local, solver: Callable[[Objective, Local], Descent]
) -> Minimum | None:
    def advance(relaxed: Objective, state: Descent) -> Descent:
        return solver(relaxed, _first_valid(relaxed, [state.local.point]))

    try:
        ((point, _, gradient, curvature), converged, _), strength = _under_log_barrier(
            objective, Descent(first, False), advance
        )
    except Infeasible:
        return None
    local = objective.at(point)
    if not np.isfinite(local.value):
        return None
    edges = objective.likelihood.edges(point, objective.data, strength) if strength else []
    if not edges:
        released = solver(objective, local)
        if released.converged:
            return Minimum(objective, *released.local)
        # No term sees an edge where a whole yield, and not a sum of them, reaches zero.
        is_stopped = released.met_invalid and local.value - released.local.value < _AT_THE_EDGE
        edges = ["a channel"] if strength and is_stopped else []
    return Minimum(objective, point, local.value, gradient, curvature, edges) if edges and converged else None


def _persevere(objective: Objective, first: Local, stalled: Local) -> Minimum | None:
    """Newton's method without its early exit, then from where Minuit gets to."""
    attempts = (stalled, False), (stalled, True), (first, True)
    for start, with_minuit in attempts if np.count_nonzero(objective.free) <= _MINUIT_UP_TO else attempts[:1]:
        descent = descend(objective, descend_with_minuit(objective, start).local if with_minuit else start)
        if descent.converged:
            return Minimum(objective, *descent.local)
        minimum = settle_in_kinks(objective, descent.local)
        if minimum is None and descent.met_invalid:
            minimum = _minimum_on_edges(objective, first, descend)
        if minimum is not None:
            return minimum
    return None


def runs_away(names: str) -> str:
    return f"no minimum was found: the likelihood keeps rising as {names} runs away; give it a bound"


def _diagnosis(objective: Objective, first: Local, last: Local) -> str:
    listed = objective.likelihood.parameters.listed
    runaway = objective.free & (np.abs(last.point) > _RUNAWAY * (np.abs(first.point) + 1 / first.curvature.scale))
    if runaway.any():
        return runs_away(listed(runaway))
    steepness = np.where(objective.free, np.abs(last.gradient / last.curvature.scale), 0)
    worst = listed(np.array([np.argmax(np.nan_to_num(steepness, nan=np.inf))]))
    return f"the fit did not converge, least of all in {worst}: check the model, the starting values and the bounds"
