"""Finding a local minimum: Newton's method first, then a barrier where an expectation reaches zero, then Minuit."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from likespec.arrays import Floats
from likespec.fit.irls import Search, reweighted_minimum, sharpened_minimum
from likespec.fit.kinks import settle_in_kinks
from likespec.fit.objective import Local, Minimum, Objective
from likespec.fit.solvers.minuit import descend_with_minuit
from likespec.fit.solvers.newton import Descent, descend, descend_from_afar
from likespec.fit.solvers.retries import descend_with_retries
from likespec.model.starts import valid_start
from likespec.model.term import Order
from likespec.numerics.curvature import natural_scale
from likespec.problems import InferenceError

_BARRIER_STRENGTHS = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8)

Method = Callable[[Objective, Local], Descent]


class Infeasible(InferenceError):
    """No valid point was found at all: the likelihood is zero or undefined."""


def minimize(objective: Objective, *starts: Floats) -> Minimum:
    """The minimum below the first of the starts that is valid. Raises InferenceError if none is found."""
    search: Search = _smooth_minimum
    if objective.likelihood.has_kinks:
        search = partial(sharpened_minimum, search)
    if objective.likelihood.has_moving_weights:
        search = partial(reweighted_minimum, search)
    with np.errstate(all="ignore"):
        return search(objective, *starts)


def _smooth_minimum(objective: Objective, *starts: Floats) -> Minimum:
    uses_newton = objective.minimizer == "newton"
    is_squares = uses_newton and objective.likelihood.has_sum_of_squares
    is_cold = len(starts) == 1
    order = Order.POSITIVE if is_squares or (uses_newton and is_cold) else Order.HESSIAN
    first = _first_valid(objective, _prefitted(objective, starts), order)
    if is_squares:
        descent = descend_with_retries(objective, first, is_cold)
        if isinstance(descent, Minimum):
            return descent
    elif uses_newton:
        descent = descend_from_afar(objective, first) if is_cold else descend(objective, first, gives_up_at_edges=True)
    else:
        descent = descend_with_minuit(objective, first)
    if descent.converged and (uses_newton or not _is_blocked(objective, descent.local)):
        return Minimum(objective, *descent.local)
    minimum = minimum_on_floors(objective, descent.local.point, first.point)
    if minimum is None and (descent.met_invalid or not uses_newton):
        minimum = _follow_barrier(objective, [first, descent.local], descend if uses_newton else descend_with_minuit)
    if minimum is None and uses_newton and descent.local.value < objective.hopeless:
        minimum = _persevere(objective, objective.at(first.point), descent.local)
    if minimum is None:
        raise InferenceError(_diagnosis(objective, first, descent.local))
    return minimum


def minimum_on_floors(objective: Objective, *starts: Floats) -> Minimum | None:
    """A minimum that may rest on the kink of a template's floor. None if there are no floors, or it is not found."""
    likelihood = objective.likelihood
    if likelihood.has_kinks or likelihood.smoothed(starts[0], objective.data, 1.0) is None:
        return None
    try:
        with np.errstate(all="ignore"):
            return sharpened_minimum(_smooth_minimum, objective, *starts)
    except InferenceError:
        return None


def _prefitted(objective: Objective, starts: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """On large data, a cold fit starts from the minimum of a sample. A warm one brings a fallback and is closer."""
    sample = objective.likelihood.thinned(objective.data) if len(starts) == 1 else None
    if sample is None or objective.minimizer != "newton":
        return starts
    try:
        return minimize(objective.on(sample), *starts).point, *starts
    except InferenceError:
        return starts


def _first_valid(objective: Objective, starts: tuple[Floats, ...], order: Order = Order.HESSIAN) -> Local:
    for start in starts:
        local = objective.at(objective.within_bounds(start), order)
        if np.isfinite(local.value):
            return local
    likelihood = objective.likelihood
    start = objective.within_bounds(np.where(objective.free, likelihood.parameters.start, starts[-1]))
    point = valid_start(likelihood, objective.data, start, objective.free, objective.lower, objective.upper)
    if point is None:
        faults = likelihood.faults(start, objective.data)
        raise Infeasible(faults[0].message if faults else "the likelihood is not defined at the starting values")
    return objective.at(point, order)


def _is_blocked(objective: Objective, local: Local) -> bool:
    """Whether a short step downhill leaves the region where the likelihood is defined."""
    scale = natural_scale(local.hessian, local.point)
    slope = np.where(objective.free & ~objective.pressed(local), local.gradient / scale, 0)
    steepness = float(np.linalg.norm(slope))
    return steepness > 1e-3 and math.isinf(
        objective.value(objective.within_bounds(local.point - 0.01 * slope / steepness / scale))
    )


def _follow_barrier(objective: Objective, starts: list[Local], method: Method) -> Minimum | None:
    """An interior-point method: keep expectations above zero by a barrier, and weaken it until it does not matter."""
    points = [start.point for start in starts]
    for strength in _BARRIER_STRENGTHS:
        data = objective.likelihood.softened(objective.data, strength)
        if data is None:
            break
        softened = objective.on(data)
        try:
            descent = method(softened, _first_valid(softened, tuple(points)))
        except Infeasible:
            return None
        points = [descent.local.point]
        if not descent.converged and strength == _BARRIER_STRENGTHS[0]:
            return None
    point = points[-1]
    edges = objective.likelihood.edges(point, objective.data, strength) if data is not None else []
    if edges:
        value = objective.value(point)
        is_sound = descent.converged and np.isfinite(value)
        return (
            Minimum(objective, point, value, descent.local.gradient, descent.local.hessian, edges) if is_sound else None
        )
    local = objective.at(point)
    released = method(objective, local)
    if released.converged:
        return Minimum(objective, *released.local)
    # No term sees an edge where a whole yield, and not a sum of them, reaches zero.
    if data is not None and descent.converged and released.met_invalid and local.value - released.local.value < 1e-6:
        return Minimum(objective, point, local.value, descent.local.gradient, descent.local.hessian, ["a channel"])
    return None


def _persevere(objective: Objective, first: Local, stalled: Local) -> Minimum | None:
    """Newton's method without its early exit, then from where Minuit gets to."""
    for start, with_minuit in ((stalled, False), (stalled, True), (first, True)):
        descent = descend(objective, descend_with_minuit(objective, start).local if with_minuit else start)
        if descent.converged:
            return Minimum(objective, *descent.local)
        minimum = settle_in_kinks(objective, descent.local)
        if minimum is None and descent.met_invalid:
            minimum = _follow_barrier(objective, [first, descent.local], descend)
        if minimum is not None:
            return minimum
    return None


def _diagnosis(objective: Objective, first: Local, last: Local) -> str:
    table = objective.likelihood.parameters
    growth = np.abs(last.point) / (np.abs(first.point) + 1 / natural_scale(first.hessian, first.point))
    runaway = objective.free & (growth > 1e4)
    if runaway.any():
        return (
            f"no minimum was found: the likelihood keeps rising as {table.listed(runaway)} runs away; give it a bound"
        )
    steepness = np.where(objective.free, np.abs(last.gradient / natural_scale(last.hessian, last.point)), 0)
    worst = table.listed(np.array([np.argmax(np.nan_to_num(steepness, nan=np.inf))]))
    return f"the fit did not converge, least of all in {worst}: check the model, the starting values and the bounds"
