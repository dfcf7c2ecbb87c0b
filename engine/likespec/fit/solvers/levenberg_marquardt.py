"""Sums of squares: Levenberg-Marquardt steps with JᵀJ while far from the minimum, and Newton's close to it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.fit.covariance import inverse_hessian
from likespec.fit.objective import AMPLE_ROUNDING, Descent, Local, Minimum, Objective
from likespec.fit.solvers.newton import Step, damped_step, descend, moved
from likespec.model.term import Order
from likespec.problems import InferenceError

_CLOSE_EDM = 1e-2  # from here Newton's method takes over; farther out, the model's second derivatives mislead
_MOST_STEPS = 2000  # the hardest of NIST's problems take about half as many
_PATIENCE, _STALLED = 50, 1e-5  # so many steps must together gain this much
_LAST_STEPS = _PATIENCE // 5  # of Newton's method, from where these steps have stalled
_LEAST_DAMPING, _MOST_DAMPING = 1e-15, 1e30  # any less is lost to rounding, and so is the step with any more
_FIRST_DAMPING = 1e-3  # once an undamped step has failed; the textbook value
_DAMPING_RUNGS = [30.0**power for power in range(1, 12)]  # tried until the matrix is positive: from the least to past 1
_SAME_END = 1e-6  # in −ln L
_STEP_NOISE = 1e-10  # in −ln L: so small a rise is rounding, and does not count against a step
_MUCH_CLOSER = 1e-2  # of the EDM at which an undamped step went uphill; the next is tried from there
_LEAST_UNIT = 1e-8  # in −ln L, so that the goals of a perfect fit stay within reach
_WEAK_PULL = 0.1  # in events; a bin with fewer lets its expectation reach zero, which is for the log barrier
_LOST = 1e-4  # the information on a parameter in units of its starting value: an error a hundred times that value
_SCATTERED_STARTS, _SCATTER, _INSTEAD_OF_ZERO = 8, 0.7, 0.1  # log-normal, by about a factor of 2, which cannot move a 0
_LEAST_SIZE = 1e-3  # of a starting value, so that relative steps can cross 0

# Gains are shares of the fall that a step promises. A quarter and three quarters are the usual marks of a trust region.
_LEAST_GAIN, _LEAST_UNDAMPED_GAIN = 1e-3, 0.25  # for a step to be taken
_GOOD_GAIN = 0.75  # a step with less may have climbed the wall of a valley
_SHORT_WAY_BACK = 0.3  # of that step; a longer way to the floor is no correction of it
_AS_IF_LINEAR, _FAST_FALL = 0.01, 0.03  # after a gain so near to 1, the damping falls by this factor


class Damping(NamedTuple):
    """How much to start with, and whether a step is measured against a parameter's value or against its effect."""

    first: float = 0.0
    is_relative: bool = False


_CAREFUL = Damping(1.0, is_relative=True)
_HEAVY = Damping(100.0)  # the first steps then follow the gradient


def descend_squares(objective: Objective, first: Local, is_near: bool) -> Minimum | Descent:
    """The first minimum with every parameter measured and no other end below it, or else the lowest descent.

    From a poor start the first way down may end nowhere or on a plateau, so others are then tried.
    """
    lowest = _descend(objective, first, Damping())
    if lowest.converged and is_near:
        return lowest
    if sound := _sound_minimum(objective, lowest):
        return sound
    if lowest.met_invalid and objective.likelihood.has_edges(objective.data, _WEAK_PULL, objective.lower):
        return lowest
    for start, damping, is_scattered in _retries(objective, first.point, lowest.local.point):
        local = objective.at(start, Order.GAUSS_NEWTON)
        if not np.isfinite(local.value):
            continue
        descent = _descend(objective, local, damping)
        rise = descent.local.value - lowest.local.value
        if rise < _SAME_END and (sound := _sound_minimum(objective, descent)):
            return sound
        if abs(rise) < _SAME_END and lowest.converged and descent.converged and is_scattered:
            break  # the same flat valley from elsewhere: the model itself is degenerate
        if rise < -_SAME_END:
            lowest = descent
    return lowest


def _retries(objective: Objective, start: Floats, end: Floats) -> Iterator[tuple[Floats, Damping, bool]]:
    yield start, _CAREFUL, False
    # A parameter may have run off to where it has no effect only because the others started far from their values.
    information = objective.at(end, Order.GAUSS_NEWTON).curvature.diagonal
    is_lost = objective.free & ~(information * np.where(start == 0, 1, start) ** 2 > _LOST)
    if is_lost.any():
        yield np.where(is_lost, start, end), _CAREFUL, False
    yield start, _HEAVY, False
    generator, is_moved = np.random.default_rng(0), objective.free & ~objective.likelihood.parameters.is_constrained
    for _ in range(_SCATTERED_STARTS):
        scattered = np.where(start == 0, _INSTEAD_OF_ZERO, start) * generator.lognormal(0, _SCATTER, len(start))
        yield objective.within_bounds(np.where(is_moved, scattered, start)), _CAREFUL, True


def _sound_minimum(objective: Objective, descent: Descent) -> Minimum | None:
    if descent.converged:
        minimum = Minimum(objective, *descent.local).evaluated()
        with suppress(InferenceError):
            inverse_hessian(minimum)
            return minimum
    return None


def _descend(objective: Objective, local: Local, rule: Damping) -> Descent:
    """Go downhill from a valid point that has the Gauss-Newton Hessian."""
    damping, growth, scale = rule.first, 2.0, np.zeros(len(local.point))
    start, milestone, close = local.point, np.inf, _CLOSE_EDM
    for count in range(_MOST_STEPS):
        # Errors that are far too large make every EDM small, so then χ² itself is the measure.
        unit = min(max(local.value, _LEAST_UNIT), 1.0) if objective.likelihood.has_deviance else 1.0
        close = min(close, _CLOSE_EDM * unit)
        if count % _PATIENCE == 0:
            if milestone - local.value < _STALLED * unit:
                break
            milestone = local.value
        active, curvature = objective.movable(local), local.curvature
        # Moré's rule: a parameter that loses its effect does not thereby earn longer steps.
        scale = _relative_scale(local, np.abs(start), active) if rule.is_relative else np.fmax(scale, curvature.scale)
        step = damped_step(objective, local, curvature, active, scale, _rising_from(damping))
        if step is None:
            break
        if step.edm < close:  # damping, not closeness, may be what makes it small
            bold = damped_step(objective, local, curvature, active, scale, _rising_from(0)) if damping else step
            if bold and bold.edm < close:
                trial = objective.at(moved(objective, local.point, bold.move))
                if trial.value <= local.value + _STEP_NOISE:
                    return descend(objective, trial, True, bold.edm, _PATIENCE)
                close = _MUCH_CLOSER * bold.edm
            if step.edm < AMPLE_ROUNDING * (unit + abs(local.value)):
                break
        trial, gain = _tried(objective, local, step, scale)
        if gain > (_LEAST_GAIN if step.damping else _LEAST_UNDAMPED_GAIN):
            # Nielsen's update (IMM-REP-1999-05), with a faster fall where the model is as good as linear.
            factor = _FAST_FALL if abs(gain - 1) < _AS_IF_LINEAR else max(1 / 3, 1 - (2 * min(gain, 1) - 1) ** 3)
            local, damping, growth = trial, step.damping * factor, 2.0
        elif step.damping > _MOST_DAMPING:
            break
        else:
            damping, growth = step.damping * growth or _FIRST_DAMPING, 2 * growth
    return descend(objective, objective.at(local.point), gives_up_at_edges=True, most_steps=_LAST_STEPS)


def _tried(objective: Objective, local: Local, step: Step, scale: Floats) -> tuple[Local, float]:
    """Where a step leads, and the share of the promised fall that it gains.

    In a curved valley a straight step climbs the wall. A short second step back to the floor then makes it count, as
    the geodesic acceleration of Transtrum and Sethna (arXiv:1201.5885) does.
    """
    move, promised = step.move, step.edm
    if step.damping or objective.is_bounded:
        promised = -float(move @ np.where(objective.free, local.gradient + 0.5 * local.curvature.matvec(move), 0))
    trial = objective.at(moved(objective, local.point, move), Order.GAUSS_NEWTON)
    if local.value - _GOOD_GAIN * promised < trial.value < np.inf:
        back = damped_step(objective, trial, trial.curvature, objective.movable(trial), scale, [step.damping])
        if back and np.linalg.norm(back.move * scale) < _SHORT_WAY_BACK * np.linalg.norm(move * scale):
            corrected = objective.at(moved(objective, trial.point, back.move), Order.GAUSS_NEWTON)
            trial = corrected if corrected.value < trial.value else trial
    is_usable = promised > 0 and math.isfinite(sum(trial.curvature.diagonal[objective.free].tolist()))
    return trial, (local.value - trial.value) / promised if is_usable else 0.0


def _rising_from(damping: float) -> Iterator[float]:
    yield damping
    for rung in _DAMPING_RUNGS:
        yield max(damping, _LEAST_DAMPING) * rung


def _relative_scale(local: Local, start_sizes: Floats, active: Mask) -> Floats:
    """Steps as shares of each value, with a damping of 1 being the curvature of the stiffest parameter."""
    natural, sizes = local.curvature.scale, np.maximum(np.abs(local.point), _LEAST_SIZE * start_sizes)
    return np.where(start_sizes > 0, (natural * sizes)[active].max(initial=0) / sizes, natural)
