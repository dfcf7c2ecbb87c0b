"""Damped Newton steps with the exact Hessian, and bounds as an active set."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.objective import Local, Objective
from likespec.model.term import Order
from likespec.numerics.curvature import Factor, natural_scale

# Tolerances on the predicted fall of −ln L. A fall of 1e-12 is a step of about 1e-6 standard deviations.
_CONVERGED = 1e-12
_CONVERGING = 1e-7  # enough once convergence is seen to be quadratic, since the last step is still taken
_NEARLY_QUADRATIC = 1e-4  # enough if the falls shrink a thousandfold
_ROUNDING = 1e-5  # enough if rounding hides any further fall
_NEARLY_FLAT = 1e-6  # damping that only lifts flat directions
_NEAR = 5.0
_MOST_APPROACHING = 12
_MOST_STEPS = 300


class Descent(NamedTuple):
    local: Local
    converged: bool
    met_invalid: bool = False  # it was stopped by points where the likelihood is undefined


class Plan(NamedTuple):
    step: Floats
    fall: float  # predicted
    factor: Factor
    damping: float
    is_exact: bool


def descend(
    objective: Objective,
    local: Local,
    gives_up_at_edges: bool = False,
    last_fall: float = 0.0,
    most_steps: int = _MOST_STEPS,
) -> Descent:
    """Go downhill from a valid point. `last_fall` is that of the full step which led there, if one did."""
    caution, blocked = 0.0, 0
    for _ in range(most_steps):
        plan = _plan(objective, local, caution)
        if plan is None:
            break
        if plan.fall < _ROUNDING and caution:  # damping, not convergence, may be what makes it small
            caution, plan = 0.0, _plan(objective, local, 0.0) or plan
        if plan.fall < _ROUNDING and plan.damping > _NEARLY_FLAT:
            beyond = _leave_saddle(objective, local, plan.factor)
            if beyond is not None:
                local = beyond
                continue
        if plan.fall < _enough(last_fall * plan.is_exact):
            return Descent(_last_step(objective, local, plan), True)
        following, length, met_invalid = line_search(objective, local, plan.step)
        blocked = blocked + 1 if met_invalid else 0
        if following is None:
            if landed := _landed(objective, local, plan.step):
                local, last_fall = landed, 0.0
                continue
            if plan.fall < _ROUNDING + 1e-14 * abs(local.value) and not met_invalid:
                return Descent(_last_step(objective, local, plan), True)
            if caution >= 1e4:
                break
            caution = max(100 * caution, 1e-2)
            continue
        local, last_fall = following, plan.fall
        if gives_up_at_edges and blocked >= 6:
            break
        if length == 1:
            caution = caution / 10 if caution > 1e-6 else 0.0
        elif length < 0.2 and not met_invalid:
            caution = max(4 * caution, 1e-3)
    return Descent(local, False, blocked > 0)


def _landed(objective: Objective, local: Local, step: Floats) -> Local | None:
    """The point on the bounds that a step reaches, if they are so close that rounding hides the fall."""
    target = moved(objective, local.point, step)
    reached = objective.at_bound(target) & ~objective.at_bound(local.point)
    if not reached.any():
        return None
    landed = objective.at(np.where(reached, target, local.point))
    is_level = landed.value <= local.value + 1e-13 * (1 + abs(local.value))
    return landed if is_level and np.isfinite(landed.gradient[objective.free]).all() else None


def _enough(last_fall: float) -> float:
    """The faster the falls shrink, the less the Hessian can change over the last step, which is not evaluated."""
    return max(_CONVERGED, min(_CONVERGING, 1e-2 * last_fall), min(_NEARLY_QUADRATIC, 1e-3 * last_fall))


def descend_from_afar(objective: Objective, local: Local) -> Descent:
    """As `descend`, from a point that was evaluated with the positive Hessian.

    Far from the minimum the positive part is cheaper, and a better guide than the exact curvature.
    """
    for _ in range(_MOST_APPROACHING):
        plan = positive_plan(objective, local)
        if plan is None or plan.fall < _CONVERGING:
            break
        order = Order.HESSIAN if plan.fall < _NEAR else Order.POSITIVE
        following, length, _ = line_search(objective, local, plan.step, order)
        if following is None:
            break
        if order is Order.HESSIAN:
            return descend(objective, following, True, plan.fall * (length == 1))
        local = following
        if length < 0.1:
            break
    return descend(objective, objective.at(local.point), True)


def positive_plan(objective: Objective, local: Local) -> Plan | None:
    """The step from a point that was evaluated with the positive Hessian."""
    scale = natural_scale(local.hessian, local.point)
    return plan_with(objective, local, local.hessian, objective.movable(local), scale, [1e-9])


def _plan(objective: Objective, local: Local, caution: float) -> Plan | None:
    active = objective.movable(local)
    if not np.isfinite(local.gradient[active]).all():
        return None
    scale = natural_scale(local.hessian, local.point)
    plan = plan_with(objective, local, local.hessian, active, scale, [caution])
    if plan is not None:
        return plan
    positive = objective.at(local.point, Order.POSITIVE).hessian
    scale = natural_scale(positive, local.point)
    # A yield without events has only a slope, and its value, which may be tiny, says nothing of a fitting step.
    is_straight = (positive.diagonal() == 0) & (local.gradient != 0)
    scale = np.where(is_straight, np.fmin(scale, np.abs(local.gradient)), scale)
    plan = plan_with(objective, local, positive, active, scale, max(caution, 1e-9) * 1e3 ** np.arange(6))
    if plan is not None and plan.fall > 0.05:
        return plan._replace(is_exact=False)
    # Close to a stationary point the positive part creeps, so the exact Hessian is lifted just enough instead.
    return plan_with(objective, local, local.hessian, active, scale, max(caution, 1e-10) * 8.0 ** np.arange(22)) or plan


def plan_with(
    objective: Objective, local: Local, hessian: Floats, active: Mask, scale: Floats, dampings: Iterable[float]
) -> Plan | None:
    """The step with the first damping that makes the Hessian positive."""
    separable = objective.likelihood.separable
    for damping in dampings:
        factor = Factor(hessian, active, separable, scale, damping)
        if factor.is_positive:
            break
    else:
        return None
    gradient = np.where(active, local.gradient, 0)
    step = -factor.solve(gradient)
    fall = -0.5 * float(gradient @ step)
    if not math.isfinite(fall):
        return None
    if not objective.is_bounded:
        return Plan(step, fall, factor, damping, damping == 0)
    below, above = objective.lower - local.point, objective.upper - local.point
    if not np.count_nonzero(active & ((step < below) | (step > above))):
        return Plan(step, fall, factor, damping, damping == 0)
    taken, moving = np.zeros_like(step), active.copy()
    for attempt in range(12):  # stop at the first bound, hold that parameter there, and solve for the rest again
        crossing = moving & ((taken + step < below) | (taken + step > above))
        if not crossing.any():
            taken += step
            break
        bound = np.where(step < 0, below, above)
        lengths = (bound - taken)[crossing] / step[crossing]
        stopped = np.flatnonzero(crossing)[lengths <= (lengths.min() if attempt < 8 else 1)]
        taken += lengths.min() * step
        taken[stopped], moving[stopped] = bound[stopped], False
        slope = np.where(moving, gradient + hessian @ taken + damping * scale**2 * taken, 0)
        step = -Factor(hessian, moving, separable, scale, damping).solve(slope)
    return Plan(taken, fall, factor, damping, damping == 0)


def moved(objective: Objective, point: Floats, step: Floats) -> Floats:
    """Rounding must not leave a parameter a hair's breadth from the bound that it was sent to."""
    if not objective.is_bounded:
        return point + step
    lower, upper = objective.lower, objective.upper
    is_below, is_above = step <= lower - point, step >= upper - point
    if not np.count_nonzero(is_below | is_above):
        return point + step
    target = np.where(is_below, lower, np.where(is_above, upper, point + step))
    return np.where(step == 0, point, target)


def _last_step(objective: Objective, local: Local, plan: Plan) -> Local:
    """So short a step needs no evaluation: the quadratic model is exact to rounding."""
    if not plan.is_exact:
        return local
    bend = local.hessian @ plan.step
    change = float(plan.step[objective.free] @ (local.gradient + 0.5 * bend)[objective.free])
    return Local(moved(objective, local.point, plan.step), local.value + change, local.gradient + bend, local.hessian)


def line_search(
    objective: Objective, local: Local, step: Floats, order: Order = Order.HESSIAN
) -> tuple[Local | None, float, bool]:
    """The next point if there is a lower one, the share of the step taken, and whether invalid points were met."""
    slope = float(local.gradient[objective.free] @ step[objective.free])
    rounding = 4e-16 * abs(local.value)
    length, met_invalid = 1.0, False
    while length > 1e-12 and slope < 0:
        point = moved(objective, local.point, length * step)
        trial = objective.at(point, order if length == 1 else Order.VALUE)
        rise = trial.value - local.value
        if rise <= 1e-4 * length * slope:
            trial = trial if length == 1 else objective.at(point, order)
            if np.isfinite(trial.gradient[objective.free]).all():
                return trial, length, met_invalid
            rise = np.inf
        if np.isinf(rise):
            met_invalid = True
            length *= 0.5 if length > 0.01 else 0.1
        elif -length * slope < max(rounding, 1e-14):
            break
        else:
            length *= min(max(0.5 * length * slope / (length * slope - rise), 0.1), 0.5)
    return None, 0.0, met_invalid


def _leave_saddle(objective: Objective, local: Local, lifted: Factor) -> Local | None:
    """Go down along the direction of negative curvature, which inverse iteration on the lifted Hessian finds."""
    scale = natural_scale(local.hessian, local.point)
    direction = np.cos(np.arange(len(scale))) / scale
    for _ in range(12):
        direction = lifted.solve(direction * scale**2)
        direction /= np.linalg.norm(direction * scale)
    for length in (1, 0.2, 0.03):
        ends = [objective.within_bounds(local.point + side * length * direction) for side in (1, -1)]
        values = [objective.value(end) for end in ends]
        if min(values) < local.value - 1e-8 - 1e-14 * abs(local.value):
            return objective.at(ends[int(np.argmin(values))])
    return None
