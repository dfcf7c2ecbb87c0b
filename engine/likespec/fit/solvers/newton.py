"""Damped Newton steps with the exact Hessian, and bounds as an active set.

EDM is the estimated distance to the minimum, ½ gᵀH⁻¹g: by how much −ln L would fall if it were a parabola.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.objective import AMPLE_ROUNDING, BESIDE_ZERO, ROUNDING, Descent, Local, Objective
from likespec.model.term import Order
from likespec.numerics.curvature import FAINT_DAMPING, SLIGHT_DAMPING, Curvature, Factor

ARMIJO = 1e-4  # the share of the fall along its slope that a step must gain; the textbook value
CREEPING_EDM = 0.05  # below it, Gauss-Newton steps near a stationary point are too short to be worth taking
LEAST_FALL = 1e-8  # in −ln L: a probe that gains less beside a minimum does not disprove it
LEAST_CUT, MOST_CUT = 0.5, 0.1  # the shares that a line search keeps of a step, whatever its parabola says
_CONVERGED_EDM = 1e-12  # a step of about 1e-6 standard deviations
_CONVERGING_EDM = 1e-7  # enough once convergence is seen to be quadratic, since the last step is still taken
_NEARLY_QUADRATIC_EDM = 1e-4  # enough if it shrinks faster still
_CONVERGING, _NEARLY_QUADRATIC = 1e-2, 1e-3  # the shares of the last EDM that show each of the two
_ROUNDING_EDM = 1e-5  # enough if rounding hides any further fall
_NEAR_EDM = 5.0  # about three standard deviations: from there the exact Hessian is the better guide
_FLAT_DAMPING = 1e-6  # so little only lifts flat directions; needing more means negative curvature
_MOST_DAMPING = 1e4  # then a step is 1e-4 of the gradient's, and more damping cannot help
_RISE_IF_FAILED, _LEAST_IF_FAILED = (
    100,
    1e-2,
)  # the factor on the damping, and its floor, after a step that gains nothing
_RISE_IF_SHORT, _LEAST_IF_SHORT = 4, 1e-3  # and after a short one
_FALL_IF_WHOLE = 10  # its divisor after a whole step, as in Marquardt's rule
_GAUSS_NEWTON_RUNGS = 1e3 ** np.arange(6)  # factors on a damping, tried in turn until the matrix is positive
_EXACT_RUNGS = 8.0 ** np.arange(22)  # finer, to lift the exact Hessian by just enough
_MOST_GAUSS_NEWTON_STEPS = 12
_MOST_BLOCKED_STEPS = 6  # in a row; then the minimum is on an edge, where the log barrier is faster
_MOST_SHORT_STEPS = 6  # in all; with floors, the minimum is then on one, and rounding them off is faster
_SHORT = 0.2  # of a step
_MISLED = 0.1  # of a Gauss-Newton step; if less is kept, that Hessian is a poor guide here
_SHORTEST = 1e-12  # of a step, where a line search gives up
_HALVED_DOWN_TO = 0.01  # of a step that ends on invalid points; an edge that is nearer still is sought faster
_LAST_BITS, _LEAST_CHANGE = 4e-16, 1e-14  # relative and absolute: a change of −ln L that floats cannot show
_BOUNDS_ONE_BY_ONE, _MOST_BOUND_ROUNDS = 8, 12  # each costs a factorisation, so the last rounds hold all that cross
_INVERSE_ITERATIONS = 12  # the direction off a saddle need only be rough
_SADDLE_STEPS = (1, 0.2, 0.03)  # in conditional errors; shorter ones, in case the ground soon rises again
_MOST_CROSSINGS = 40  # rounds, in each of which any number of nuisances cross their kinks
_MOST_STEPS, _MOST_HOPELESS_STEPS = 300, 25


class Step(NamedTuple):
    move: Floats
    edm: float
    factor: Factor
    damping: float
    is_exact: bool  # undamped, and from the exact Hessian


def descend(
    objective: Objective,
    local: Local,
    gives_up_at_edges: bool = False,
    last_edm: float = 0.0,
    most_steps: int = _MOST_STEPS,
) -> Descent:
    """Go downhill from a valid point. `last_edm` is that of the full step which led there, if one did."""
    damping, blocked, short_steps, stuck_at = 0.0, 0, 0, None
    gives_up_on_floors = gives_up_at_edges and objective.has_sharp_floors
    for count in range(most_steps):
        if gives_up_on_floors and short_steps >= _MOST_SHORT_STEPS:
            break
        step = _newton_step(objective, local, damping)
        if step is None or (count >= _MOST_HOPELESS_STEPS and local.value > objective.hopeless):
            break
        if step.edm < _ROUNDING_EDM and damping:  # damping, not convergence, may be what makes it small
            if local is stuck_at:
                break
            damping, step = 0.0, _newton_step(objective, local, 0.0) or step
        is_saddle = step.edm < _ROUNDING_EDM and step.damping > _FLAT_DAMPING
        if is_saddle and (beyond := _leave_saddle(objective, local, step.factor)):
            local = beyond
            continue
        meets_kink = step.edm >= _CONVERGED_EDM and _meets_kink(objective, local.point, step.move)
        if step.edm < _edm_goal(last_edm * step.is_exact, objective.relaxation.barrier):
            if meets_kink:
                return _descend_by_sides(objective, local, gives_up_at_edges, most_steps - count)
            return Descent(_last_step(objective, local, step), True)
        following, length, met_invalid = line_search(objective, local, step.move)
        if meets_kink and length < 1:
            return _descend_by_sides(objective, following or local, gives_up_at_edges, most_steps - count)
        blocked = blocked + 1 if met_invalid else 0
        short_steps += length < _SHORT and not met_invalid
        if following is None:
            if landed := _landed(objective, local, step.move):
                local, last_edm = landed, 0.0
                continue
            if step.edm < _ROUNDING_EDM + ROUNDING * abs(local.value) and not met_invalid:
                return Descent(_last_step(objective, local, step), True)
            if damping >= _MOST_DAMPING:
                break
            damping, stuck_at = max(_RISE_IF_FAILED * damping, _LEAST_IF_FAILED), stuck_at if damping else local
            continue
        local, last_edm = following, step.edm
        if gives_up_at_edges and blocked >= _MOST_BLOCKED_STEPS:
            break
        if length == 1:
            damping = damping / _FALL_IF_WHOLE if damping > _FLAT_DAMPING else 0.0
        elif length < _SHORT and not met_invalid:
            damping = max(_RISE_IF_SHORT * damping, _LEAST_IF_SHORT)
    return Descent(local, False, blocked > 0)


def _meets_kink(objective: Objective, point: Floats, move: Floats) -> bool:
    kinked = objective.kinked_at_zero
    return bool(len(kinked) and (np.sign(point[kinked]) != np.sign(point[kinked] + move[kinked])).any())


def _descend_by_sides(objective: Objective, local: Local, gives_up_at_edges: bool, most_steps: int) -> Descent:
    """Kinks at 0 become bounds, within which all is smooth. Nuisances that end on one cross it if that leads down."""
    kinked, point = objective.kinked_at_zero, local.point.copy()
    sides = np.copysign(1, np.where(point == 0, -local.gradient, point)[kinked])
    for _ in range(_MOST_CROSSINGS):
        lower, upper = objective.lower.copy(), objective.upper.copy()
        lower[kinked[sides > 0]], upper[kinked[sides < 0]] = BESIDE_ZERO, -BESIDE_ZERO
        smooth = replace(objective, lower=lower, upper=upper)
        descent = descend(smooth, smooth.at(smooth.within_bounds(point)), gives_up_at_edges, most_steps=most_steps)
        point = descent.local.point.copy()
        is_held = np.abs(point[kinked]) <= BESIDE_ZERO
        if not is_held.any():
            return descent
        point[kinked[is_held]] *= -1
        falls = sides * (objective.at(point, Order.GRADIENT).gradient / descent.local.curvature.scale)[kinked]
        is_crossing = is_held & (falls > math.sqrt(2 * _CONVERGED_EDM))
        point[kinked[is_held]] = 0
        if not (descent.converged and is_crossing.any()):
            return descent._replace(local=objective.at(point))
        sides[is_crossing] *= -1
    return Descent(objective.at(point), False)


def descend_from_afar(objective: Objective, local: Local) -> Descent:
    """As `descend`, from a point with the Gauss-Newton Hessian, which far away is cheaper and the better guide."""
    for _ in range(_MOST_GAUSS_NEWTON_STEPS):
        step = gauss_newton_step(objective, local)
        if step is None or step.edm < _CONVERGING_EDM:
            break
        order = Order.HESSIAN if step.edm < _NEAR_EDM else Order.GAUSS_NEWTON
        following, length, _ = line_search(objective, local, step.move, order)
        if following is None:
            break
        if order is Order.HESSIAN:
            return descend(objective, following, True, step.edm * (length == 1))
        local = following
        if length < _MISLED:
            break
    return descend(objective, objective.at(local.point), True)


def gauss_newton_step(objective: Objective, local: Local) -> Step | None:
    """The step from a point that was evaluated with the Gauss-Newton Hessian."""
    return damped_step(objective, local, local.curvature, objective.movable(local), None, [SLIGHT_DAMPING])


def _landed(objective: Objective, local: Local, move: Floats) -> Local | None:
    """The point on the bounds that a step reaches, if they are so close that rounding hides the fall."""
    target = moved(objective, local.point, move)
    reached = objective.at_bound(target) & ~objective.at_bound(local.point)
    if not reached.any():
        return None
    landed = objective.at(np.where(reached, target, local.point))
    is_level = landed.value <= local.value + AMPLE_ROUNDING * (1 + abs(local.value))
    return landed if is_level and np.isfinite(landed.gradient[objective.free]).all() else None


def _edm_goal(last_edm: float, barrier: float) -> float:
    """The faster the EDM shrinks, the less the Hessian can change over the last step, which is not evaluated."""
    if 0 < barrier < _CONVERGING_EDM:  # its force, which enters the Hessian, is only right once the EDM is far below it
        return _CONVERGED_EDM
    converging = min(_CONVERGING_EDM, _CONVERGING * last_edm)
    return max(_CONVERGED_EDM, converging, min(_NEARLY_QUADRATIC_EDM, _NEARLY_QUADRATIC * last_edm))


def _newton_step(objective: Objective, local: Local, damping: float) -> Step | None:
    active = objective.movable(local)
    if not np.isfinite(local.gradient[active]).all():
        return None
    if step := damped_step(objective, local, local.curvature, active, None, [damping]):
        return step
    positive = objective.at(local.point, Order.GAUSS_NEWTON).curvature
    # A yield without events has only a slope, and its value, which may be tiny, says nothing of a fitting step.
    is_straight = (positive.diagonal == 0) & (local.gradient != 0)
    scale = np.where(is_straight, np.fmin(positive.scale, np.abs(local.gradient)), positive.scale)
    step = damped_step(objective, local, positive, active, scale, max(damping, SLIGHT_DAMPING) * _GAUSS_NEWTON_RUNGS)
    lifts = max(damping, FAINT_DAMPING) * _EXACT_RUNGS
    if step and step.edm > CREEPING_EDM:
        # On a fold the positive part sees no minimum, while the exact Hessian may only have a flat direction.
        lifted = None if damping else damped_step(objective, local, local.curvature, active, scale, lifts[:1])
        return lifted if lifted and lifted.edm < CREEPING_EDM else step._replace(is_exact=False)
    return damped_step(objective, local, local.curvature, active, scale, lifts) or step


def damped_step(
    objective: Objective,
    local: Local,
    curvature: Curvature,
    active: Mask,
    scale: Floats | None,
    dampings: Iterable[float],
) -> Step | None:
    """−(H + λ diag(scale²))⁻¹ g within the bounds, with the first damping λ that makes the matrix positive."""
    for damping in dampings:
        factor = curvature.factor(active, damping, scale)
        if factor.is_positive:
            break
    else:
        return None
    gradient = np.where(active, local.gradient, 0)
    move = -factor.solve(gradient)
    edm = -0.5 * float(gradient @ move)
    if not math.isfinite(edm):
        return None
    if not objective.is_bounded:
        return Step(move, edm, factor, damping, damping == 0)
    below, above = objective.lower - local.point, objective.upper - local.point
    if not np.count_nonzero(active & ((move < below) | (move > above))):
        return Step(move, edm, factor, damping, damping == 0)
    taken, moving, scale = np.zeros_like(move), active.copy(), curvature.scale if scale is None else scale
    # Stop at the first bound, hold that parameter there, and solve for the rest again.
    for attempt in range(_MOST_BOUND_ROUNDS):
        crossing = moving & ((taken + move < below) | (taken + move > above))
        if not crossing.any():
            taken += move
            break
        bound = np.where(move < 0, below, above)
        lengths = (bound - taken)[crossing] / move[crossing]
        stopped = np.flatnonzero(crossing)[lengths <= (lengths.min() if attempt < _BOUNDS_ONE_BY_ONE else 1)]
        taken += lengths.min() * move
        taken[stopped], moving[stopped] = bound[stopped], False
        slope = np.where(moving, gradient + curvature.matvec(taken) + damping * scale**2 * taken, 0)
        move = -curvature.factor(moving, damping, scale).solve(slope)
    return Step(taken, edm, factor, damping, damping == 0)


def moved(objective: Objective, point: Floats, move: Floats) -> Floats:
    """Rounding must not leave a parameter a hair's breadth from the bound that it was sent to."""
    if not objective.is_bounded:
        return point + move
    lower, upper = objective.lower, objective.upper
    is_below, is_above = move <= lower - point, move >= upper - point
    if not np.count_nonzero(is_below | is_above):
        return point + move
    return np.where(move == 0, point, np.where(is_below, lower, np.where(is_above, upper, point + move)))


def _last_step(objective: Objective, local: Local, step: Step) -> Local:
    """So short a step needs no evaluation: the quadratic model is exact to rounding."""
    if not step.is_exact:
        return local
    point, value, gradient, curvature = local
    change = curvature.matvec(step.move)
    value += float(step.move[objective.free] @ (gradient + 0.5 * change)[objective.free])
    return Local(moved(objective, point, step.move), value, gradient + change, curvature)


def line_search(
    objective: Objective, local: Local, move: Floats, order: Order = Order.HESSIAN
) -> tuple[Local | None, float, bool]:
    """The next point if there is a lower one, the share of the step taken, and whether invalid points were met."""
    slope = float(local.gradient[objective.free] @ move[objective.free])
    rounding = max(_LAST_BITS * abs(local.value), _LEAST_CHANGE)
    length, met_invalid = 1.0, False
    while length > _SHORTEST and slope < 0:
        point = moved(objective, local.point, length * move)
        trial = objective.at(point, order if length == 1 else Order.VALUE)
        rise = trial.value - local.value
        if rise <= ARMIJO * length * slope:
            trial = trial if length == 1 else objective.at(point, order)
            if np.isfinite(trial.gradient[objective.free]).all():
                return trial, length, met_invalid
            rise = np.inf
        if np.isinf(rise):
            met_invalid = True
            length *= LEAST_CUT if length > _HALVED_DOWN_TO else MOST_CUT
        elif -length * slope < rounding:
            break
        else:  # to the lowest point of the parabola through what is known
            length *= min(max(0.5 * length * slope / (length * slope - rise), MOST_CUT), LEAST_CUT)
    return None, 0.0, met_invalid


def _leave_saddle(objective: Objective, local: Local, lifted: Factor) -> Local | None:
    """Go down along the direction of negative curvature, which inverse iteration on the lifted Hessian finds."""
    scale = local.curvature.scale
    direction = np.cos(np.arange(len(scale))) / scale
    for _ in range(_INVERSE_ITERATIONS):
        direction = lifted.solve(direction * scale**2)
        direction /= np.linalg.norm(direction * scale)
    for length in _SADDLE_STEPS:
        ends = [objective.within_bounds(local.point + side * length * direction) for side in (1, -1)]
        values = [objective.value(end) for end in ends]
        if min(values) < local.value - LEAST_FALL - ROUNDING * abs(local.value):
            return objective.at(ends[int(np.argmin(values))])
    return None
