"""Minuit, as the judge of a minimum and as a minimiser in its own right."""

import threading
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.fit.objective import Local, Objective
from likespec.fit.solvers.newton import Descent
from likespec.model.term import Order
from likespec.numerics.curvature import natural_scale

_INVALID_RISE = 1e6  # MIGRAD backs away from a large value, but loses its way after an infinite one
_RESOLUTION = 3e-5  # standard deviations, over which −ln L changes by 5e-10


class _View:
    """The objective over coordinates z that `move` turns into steps from the origin; `pull` is its transpose.

    Within `resolution` of the origin, where rounding would hide any change, the Hessian is taken as the identity.
    """

    def __init__(
        self,
        objective: Objective,
        origin: Local,
        move: Callable[[Floats], Floats],
        pull: Callable[[Floats], Floats],
        resolution: float = 0.0,
    ) -> None:
        self._objective, self._origin, self._move, self._pull = objective, origin, move, pull
        self._least_square = resolution**2
        self._first_slope = self._pulled(origin.gradient)

    def _pulled(self, slope: Floats) -> Floats:
        return self._pull(np.where(self._objective.free & np.isfinite(slope), slope, 0))

    def value(self, z: Floats) -> float:
        square = float(z.dot(z))
        if square <= self._least_square:
            return 0.5 * square + float(z.dot(self._first_slope))
        rise = self._objective.value(self._origin.point + self._move(z)) - self._origin.value
        return min(rise, _INVALID_RISE * (1 + square**0.5)) if rise < np.inf else _INVALID_RISE

    def gradient(self, z: Floats) -> Floats:
        if z.dot(z) <= self._least_square:
            return self._first_slope + z
        return self._pulled(self._objective.at(self._origin.point + self._move(z), Order.GRADIENT).gradient)


@cache
def _lean_minuit() -> Any:
    from iminuit import Minuit

    class LeanMinuit(Minuit):
        print_level: int

        def migrad(self, *arguments: Any, **options: Any) -> Any:
            """Silently: Minuit prints its complaints to standard output, where the JSON goes. The level is global."""
            level, self.print_level = self.print_level, -1
            try:
                return super().migrad(*arguments, **options)
            finally:
                self.print_level = level

        def _make_covariance(self) -> None:
            """Copying Minuit's covariance, which is never used here, takes longer than MIGRAD itself."""

    return LeanMinuit


def _migrad(value: Callable[[Floats], float], gradient: Callable[[Floats], Floats], size: int, **extra: Any) -> Any:
    minuit = _lean_minuit()(value, np.zeros(size), grad=gradient, name=[f"z{i}" for i in range(size)], **extra)
    minuit.errordef = minuit.LIKELIHOOD
    minuit.errors = np.ones(size)
    return minuit


class _Judge:
    """A Minuit that serves again and again, since making one takes a tenth of a small fit."""

    _view: _View

    def __init__(self, size: int) -> None:
        ones = np.ones(size)
        self._minuit = _migrad(lambda z: self._view.value(z), lambda z: self._view.gradient(z), size, g2=lambda z: ones)
        self._minuit.strategy, self._minuit.tol = 0, 0.01

    def migrad(self, view: _View) -> Any:
        self._view = view
        try:
            return self._minuit.reset().migrad(iterate=1)
        finally:
            del self._view  # it holds the data


@lru_cache(maxsize=8)
def _judge(size: int, thread: int) -> _Judge:
    """`thread` is only a key of the cache, so that no two threads share a Minuit."""
    return _Judge(size)


def certify(objective: Objective, origin: Local, whitening: Floats) -> tuple[bool, Floats | None]:
    """Run MIGRAD from a minimum: whether it ends validly, and the point that it found if that is lower.

    MIGRAD seeds its metric from the diagonal alone, so it gets coordinates in which the Hessian is the identity.
    """
    size = whitening.shape[1]
    if not size:
        return True, None

    def move(z: Floats) -> Floats:
        return objective.within_bounds(origin.point + whitening @ z) - origin.point

    view = _View(objective, origin, move, lambda slope: slope @ whitening, _RESOLUTION)
    minuit = _judge(size, threading.get_ident()).migrad(view)
    is_lower = minuit.fval < -1e-5 - 1e-13 * abs(origin.value)
    lower = origin.point + move(np.array(minuit.values)) if is_lower else None
    return minuit.valid and origin.value < np.inf, lower


def descend_with_minuit(objective: Objective, local: Local) -> Descent:
    """Let MIGRAD do all the work, in units of each parameter's conditional error, restarting until it stays put."""
    free = np.flatnonzero(objective.free)
    valid = not len(free)
    for _ in range(0 if valid else 6):
        unit = 1 / natural_scale(objective.at(local.point, Order.POSITIVE).hessian, local.point)[free]
        unit = np.where(np.isfinite(unit) & (unit > 0), unit, 1.0)

        def move(z: Floats, unit: Floats = unit) -> Floats:
            step = np.zeros(len(objective.free))
            step[free] = z * unit
            return step

        view = _View(objective, local, move, lambda slope, unit=unit: slope[free] * unit)  # type: ignore[misc]
        minuit = _migrad(view.value, view.gradient, len(free))
        limits = np.stack([objective.lower[free], objective.upper[free]], axis=1) - local.point[free, None]
        minuit.limits = limits / unit[:, None]
        minuit.tol = 1e-5
        minuit.migrad(ncall=1000 + 100 * len(free) + 5 * len(free) ** 2, iterate=2)
        valid = minuit.valid or minuit.fmin.edm < 1e-6
        previous = local.value
        if minuit.fval < 0:
            local = _onto_bounds(objective, objective.within_bounds(local.point + move(np.array(minuit.values))))
        if local.value > previous - 1e-4:
            break
    return Descent(local, valid)


def _onto_bounds(objective: Objective, point: Floats) -> Local:
    """Minuit's transformation of a bounded parameter only ever approaches the bound."""
    local = objective.at(point)
    target = np.where(local.gradient > 0, objective.lower, objective.upper)
    with np.errstate(invalid="ignore"):
        distance = np.abs(target - point)
        pushed = np.abs(local.gradient) >= distance * local.hessian.diagonal()
        close = objective.free & pushed & (distance * natural_scale(local.hessian, point) < 1e-3)
        close &= distance * np.abs(local.gradient) < 1e-3
    snapped = objective.at(np.where(close, target, point)) if close.any() else local
    return snapped if snapped.value <= local.value + 1e-9 else local
