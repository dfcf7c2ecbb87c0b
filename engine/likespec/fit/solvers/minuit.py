"""Minuit, as the judge of a minimum and as a minimiser in its own right."""

from __future__ import annotations

import threading
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import AMPLE_ROUNDING, Descent, Local, Objective, is_lower
from likespec.model.term import Order
from likespec.numerics.covariance import Root
from likespec.problems import InferenceError

if TYPE_CHECKING:
    from iminuit import Minuit

_INVALID_RISE = 1e6  # MIGRAD backs away from a large value, but loses its way after an infinite one
_RESOLUTION = 3e-5  # standard deviations, over which −ln L changes by 5e-10
_MOST_JUDGED = 6  # coordinates; iminuit copies its covariance entry by entry, which would outlast a large fit
_KEPT_JUDGES = 8  # enough for each number of coordinates
_JUDGE_TOLERANCE, _FIT_TOLERANCE = 0.01, 1e-5  # Minuit's `tol`; for a likelihood its EDM goal is a thousandth of that
_LEAST_GAIN = 1e-5  # in −ln L: the judge's EDM goal, within which its minimum is no better than ours
_ENOUGH_EDM = 1e-6  # a fit that gets so close counts, even if MIGRAD calls it invalid
_NEXT_TO_A_BOUND = 1e-3  # in conditional errors, and in −ln L: from there a parameter is put on it
_STEP_NOISE = 1e-9  # in −ln L: so small a rise is rounding, and does not count against that move
_MOST_RESTARTS = 6
MAX_MINUIT_PARAMETERS = 2000  # its steps cost the square of their number, and it needs about as many as there are


class _View:
    """The rise of the objective over coordinates z, at the point origin + basis @ z."""

    def __init__(self, objective: Objective, origin: Local, basis: Floats, resolution: float = 0.0) -> None:
        """Within `resolution` of the origin, where rounding would hide any change, the Hessian is the identity."""
        self._objective, self._origin, self._basis, self._least_square = objective, origin, basis, resolution**2
        self._first_slope = _usable_slope(objective, origin) @ basis

    def point(self, z: Floats) -> Floats:
        return self._objective.within_bounds(self._origin.point + self._basis @ z)

    def value(self, z: Floats) -> float:
        square = float(z.dot(z))
        if square <= self._least_square:
            return 0.5 * square + float(z.dot(self._first_slope))
        rise = self._objective.value(self.point(z)) - self._origin.value
        return min(rise, _INVALID_RISE * (1 + square**0.5)) if rise < np.inf else _INVALID_RISE

    def gradient(self, z: Floats) -> Floats:
        if z.dot(z) <= self._least_square:
            return self._first_slope + z
        return _usable_slope(self._objective, self._objective.at(self.point(z), Order.GRADIENT)) @ self._basis


def _usable_slope(objective: Objective, local: Local) -> Floats:
    return np.where(objective.free & np.isfinite(local.gradient), local.gradient, 0)


class _Migrad:
    """A Minuit that can serve one view after another, since making one takes a tenth of a small fit."""

    _view: _View

    def __init__(self, size: int, tolerance: float, **extra: Any) -> None:
        from iminuit import Minuit

        value, gradient = (lambda z: self._view.value(z)), (lambda z: self._view.gradient(z))
        self.minuit = Minuit(value, np.zeros(size), grad=gradient, name=[f"z{i}" for i in range(size)], **extra)
        self.minuit.errordef, self.minuit.errors, self.minuit.tol = Minuit.LIKELIHOOD, np.ones(size), tolerance

    def run(self, view: _View, **options: Any) -> Minuit:
        """Silently: Minuit prints its complaints to standard output, where the JSON goes. The level is global."""
        self._view, level, self.minuit.print_level = view, self.minuit.print_level, -1
        try:
            return self.minuit.migrad(**options)
        finally:
            self.minuit.print_level = level
            del self._view  # it holds the data


@lru_cache(maxsize=_KEPT_JUDGES)
def _judge(size: int, thread: int) -> _Migrad:
    """`thread` is only a key of the cache, so that no two threads share a Minuit."""
    ones = np.ones(size)
    judge = _Migrad(size, _JUDGE_TOLERANCE, g2=lambda z: ones)
    judge.minuit.strategy = 0
    return judge


def judged(objective: Objective, origin: Local, root: Root) -> tuple[bool, Floats | None]:
    """Run MIGRAD from a minimum: whether it ends validly, and the point that it found if that is lower.

    MIGRAD seeds its metric from the diagonal alone, so it gets coordinates in which the Hessian is the identity. Of
    many it gets the first few, and the direction of the gradient among the rest, which leaves the EDM as it is.
    """
    if not root.width:
        return True, None
    steps = np.eye(min(root.width, _MOST_JUDGED), root.width)
    if root.width > _MOST_JUDGED:
        slope = root.whitened(_usable_slope(objective, origin))[_MOST_JUDGED - 1 :]
        if size := np.linalg.norm(slope):
            steps[-1, _MOST_JUDGED - 1 :] = slope / size
    view, judge = (
        _View(objective, origin, root.coloured(steps).T, _RESOLUTION),
        _judge(len(steps), threading.get_ident()),
    )
    judge.minuit.reset()
    minuit = judge.run(view, iterate=1)
    has_gained = (minuit.fval or 0) < -_LEAST_GAIN - AMPLE_ROUNDING * abs(origin.value)
    return minuit.valid and origin.value < np.inf, view.point(np.array(minuit.values)) if has_gained else None


def descend_with_minuit(objective: Objective, local: Local) -> Descent:
    """Let MIGRAD do all the work, in units of each parameter's conditional error, restarting until it stays put."""
    free = np.flatnonzero(objective.free)
    if len(free) > MAX_MINUIT_PARAMETERS:
        limit = f"more than the limit of {MAX_MINUIT_PARAMETERS:,} for 'minimizer: minuit'"
        raise InferenceError(f"this fit has {len(free):,} free parameters, {limit}; leave that key out")
    valid = not len(free)
    for _ in range(0 if valid else _MOST_RESTARTS):
        unit = 1 / objective.at(local.point, Order.GAUSS_NEWTON).curvature.scale
        unit = np.where(np.isfinite(unit) & (unit > 0), unit, 1.0)
        view, migrad = (
            _View(objective, local, unit[:, None] * (np.arange(len(unit))[:, None] == free)),
            _Migrad(len(free), _FIT_TOLERANCE),
        )
        migrad.minuit.limits = ((np.array([objective.lower, objective.upper]) - local.point) / unit).T[free]
        calls = 1000 + 100 * len(free) + 5 * len(free) ** 2  # Minuit's default, with 1000 in place of its 200
        minuit = migrad.run(view, ncall=calls, iterate=2)
        valid, previous = minuit.valid or bool(minuit.fmin and minuit.fmin.edm < _ENOUGH_EDM), local.value
        if (minuit.fval or 0) < 0:
            local = _onto_bounds(objective, view.point(np.array(minuit.values)))
        if not is_lower(local.value, previous):
            break
    return Descent(local, valid)


def _onto_bounds(objective: Objective, point: Floats) -> Local:
    """Minuit's transformation of a bounded parameter only ever approaches the bound."""
    local = objective.at(point)
    target = np.where(local.gradient > 0, objective.lower, objective.upper)
    distance, slope = np.abs(target - point), np.abs(local.gradient)
    is_pushed = objective.free & (slope >= distance * local.curvature.diagonal)
    close = is_pushed & (distance * np.maximum(local.curvature.scale, slope) < _NEXT_TO_A_BOUND)
    snapped = objective.at(np.where(close, target, point)) if close.any() else local
    return snapped if snapped.value <= local.value + _STEP_NOISE else local
