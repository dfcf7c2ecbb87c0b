"""Sums of squares: Levenberg-Marquardt steps while far from the minimum, and Newton's close to it.

Far away the model's own second derivatives mislead, so these steps use the Hessian's positive part, JᵀJ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.minimize.factor import natural_scale
from likespec.minimize.newton import Descent, descend, moved, plan_with
from likespec.minimize.objective import Local, Objective
from likespec.model.term import Order

_CLOSE = 1e-3  # a predicted fall of −ln L from which Newton's method takes over
_MOST_STEPS = 2000
_PATIENCE = 50  # steps that together must gain something
_LEAST_DAMPING = 1e-15


class Gait(NamedTuple):
    """How boldly to start, and whether a step is long compared with a parameter's effect or with its value."""

    damping: float = 0.0
    is_relative: bool = False


def descend_squares(objective: Objective, local: Local, gait: Gait) -> Descent:
    """Go downhill from a valid point, whose Hessian is of the POSITIVE order."""
    damping, growth, scale = gait.damping, 2.0, np.zeros(len(local.point))
    sizes, milestone = np.abs(local.point), np.inf
    for count in range(_MOST_STEPS):
        if count % _PATIENCE == 0:
            if milestone - local.value < _CLOSE:
                break
            milestone = local.value
        active = objective.free & ~objective.pressed(local)
        scale = _relative_scale(local, sizes, active) if gait.is_relative else _remembered_scale(local, scale)
        plan = plan_with(objective, local, local.hessian, active, scale, _rising_from(damping))
        if plan is None:
            break
        if plan.fall < _CLOSE and plan.damping:  # damping, not closeness, may be what makes it small
            bold = plan_with(objective, local, local.hessian, active, scale, _rising_from(0.0))
            plan = bold if bold and bold.fall < _CLOSE else plan
            if plan is not bold and plan.fall < 1e-13 * (1 + abs(local.value)):
                break
            is_close = plan is bold
        else:
            is_close = plan.fall < _CLOSE
        step = plan.step
        trial = objective.at(moved(objective, local.point, step), Order.HESSIAN if is_close else Order.POSITIVE)
        if is_close:
            is_lower = trial.value <= local.value + 1e-10
            return descend(objective, trial if is_lower else objective.at(local.point), last_fall=plan.fall * is_lower)
        promised = -float(step[active] @ (local.gradient + 0.5 * local.hessian @ step)[active])
        gain = (local.value - trial.value) / promised if promised > 0 else 0.0
        if gain > (1e-3 if plan.damping else 0.25) and np.isfinite(trial.hessian.diagonal()[active]).all():
            # Nielsen's update (IMM-REP-1999-05), with a faster fall where the model is as good as linear.
            local, damping, growth = (
                trial,
                plan.damping * max(0.03 if abs(gain - 1) < 0.01 else 1 / 3, 1 - (2 * gain - 1) ** 3),
                2.0,
            )
        elif plan.damping > 1e30:
            break
        else:
            damping, growth = plan.damping * growth or 1e-3, 2 * growth
    return descend(objective, objective.at(local.point), gives_up_at_edges=True)


def _rising_from(damping: float) -> Iterator[float]:
    yield damping
    for power in range(1, 12):
        yield max(damping, _LEAST_DAMPING) * 30.0**power


def _remembered_scale(local: Local, before: Floats) -> Floats:
    """Moré's rule: a parameter that loses its effect does not thereby earn longer steps."""
    return np.fmax(before, natural_scale(local.hessian, local.point))


def _relative_scale(local: Local, start_sizes: Floats, active: Floats) -> Floats:
    """Steps as shares of each value, with a damping of 1 being the curvature of the stiffest parameter."""
    natural = natural_scale(local.hessian, local.point)
    sizes = np.maximum(np.abs(local.point), 1e-3 * start_sizes)
    stiffest = (natural * sizes)[active].max(initial=0)
    return np.where(start_sizes > 0, stiffest / sizes, natural)
