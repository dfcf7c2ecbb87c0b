"""Sums of squares: Levenberg-Marquardt steps while far from the minimum, and Newton's close to it.

Far away the model's own second derivatives mislead, so these steps use the Hessian's positive part, JᵀJ.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.objective import Local, Objective
from likespec.fit.solvers.newton import Descent, Plan, descend, moved, plan_with
from likespec.model.term import Order
from likespec.numerics.curvature import natural_scale

_CLOSE = 1e-2  # a predicted fall of −ln L from which Newton's method takes over
_MOST_STEPS = 2000
_PATIENCE = 50  # steps that together must gain more than _STALLED
_STALLED = 1e-5
_LEAST_DAMPING = 1e-15


class Gait(NamedTuple):
    """How boldly to start, and whether a step is long compared with a parameter's effect or with its value."""

    damping: float = 0.0
    is_relative: bool = False


def descend_squares(objective: Objective, local: Local, gait: Gait) -> Descent:
    """Go downhill from a valid point, whose Hessian is of the POSITIVE order."""
    damping, growth, scale = gait.damping, 2.0, np.zeros(len(local.point))
    start, milestone, close = local.point, np.inf, _CLOSE
    for count in range(_MOST_STEPS):
        # Errors that are far too large make every fall small, so then χ² itself is the measure.
        unit = min(max(local.value, 1e-8), 1.0) if objective.likelihood.has_deviance else 1.0
        close = min(close, _CLOSE * unit)
        if count % _PATIENCE == 0:
            if milestone - local.value < _STALLED * unit:
                break
            milestone = local.value
        active = objective.movable(local)
        scale = _relative_scale(local, np.abs(start), active) if gait.is_relative else _remembered_scale(local, scale)
        plan = plan_with(objective, local, local.hessian, active, scale, _rising_from(damping))
        if plan is None:
            break
        if plan.fall < close:  # damping, not closeness, may be what makes it small
            bold = plan_with(objective, local, local.hessian, active, scale, _rising_from(0)) if damping else plan
            if bold and bold.fall < close:
                trial = objective.at(moved(objective, local.point, bold.step))
                if trial.value <= local.value + 1e-10:
                    return descend(objective, trial, True, bold.fall, _PATIENCE)
                close = 1e-2 * bold.fall
            if plan.fall < 1e-13 * (unit + abs(local.value)):
                break
        trial, gain = _tried(objective, local, plan, scale)
        if gain > (1e-3 if plan.damping else 0.25):
            # Nielsen's update (IMM-REP-1999-05), with a faster fall where the model is as good as linear.
            factor = 0.03 if abs(gain - 1) < 0.01 else max(1 / 3, 1 - (2 * min(gain, 1) - 1) ** 3)
            local, damping, growth = trial, plan.damping * factor, 2.0
        elif plan.damping > 1e30:
            break
        else:
            damping, growth = plan.damping * growth or 1e-3, 2 * growth
    return descend(objective, objective.at(local.point), gives_up_at_edges=True, most_steps=_PATIENCE // 5)


def _tried(objective: Objective, local: Local, plan: Plan, scale: Floats) -> tuple[Local, float]:
    """Where a step leads, and the share of the promised fall that it gains.

    In a bent valley a straight step climbs the wall. A short second step back to the floor then makes it count, as
    the geodesic acceleration of Transtrum and Sethna (arXiv:1201.5885) does.
    """
    step = plan.step
    promised = plan.fall
    if plan.damping or objective.is_bounded:
        promised = -float(step @ np.where(objective.free, local.gradient + 0.5 * (local.hessian @ step), 0))
    trial = objective.at(moved(objective, local.point, step), Order.POSITIVE)
    if local.value - 0.75 * promised < trial.value < np.inf:
        back = plan_with(objective, trial, trial.hessian, objective.movable(trial), scale, [plan.damping])
        if back and np.linalg.norm(back.step * scale) < 0.3 * np.linalg.norm(step * scale):
            corrected = objective.at(moved(objective, trial.point, back.step), Order.POSITIVE)
            trial = corrected if corrected.value < trial.value else trial
    is_usable = promised > 0 and math.isfinite(sum(trial.hessian.diagonal()[objective.free].tolist()))
    return trial, (local.value - trial.value) / promised if is_usable else 0.0


def _rising_from(damping: float) -> Iterator[float]:
    yield damping
    for power in range(1, 12):
        yield max(damping, _LEAST_DAMPING) * 30.0**power


def _remembered_scale(local: Local, before: Floats) -> Floats:
    """Moré's rule: a parameter that loses its effect does not thereby earn longer steps."""
    return np.fmax(before, natural_scale(local.hessian, local.point))


def _relative_scale(local: Local, start_sizes: Floats, active: Mask) -> Floats:
    """Steps as shares of each value, with a damping of 1 being the curvature of the stiffest parameter."""
    natural = natural_scale(local.hessian, local.point)
    sizes = np.maximum(np.abs(local.point), 1e-3 * start_sizes)
    stiffest = (natural * sizes)[active].max(initial=0)
    return np.where(start_sizes > 0, stiffest / sizes, natural)
