"""Minuit, as the judge of a minimum and as a minimiser in its own right."""

from collections.abc import Callable
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.minimize.factor import natural_scale
from likespec.minimize.newton import Descent
from likespec.minimize.objective import Local, Minimum, Objective
from likespec.model.term import Order

_INVALID_RISE = 1e6  # MIGRAD backs away from a large value, but loses its way after an infinite one
_RESOLUTION = 1e-6  # standard deviations, over which −ln L changes by 5e-13


def _migrad(
    objective: Objective,
    origin: Local | Minimum,
    move: Callable[[Floats], Floats],
    pull: Callable[[Floats], Floats],
    size: int,
    resolution: float = 0.0,
    **extra: Any,
) -> Any:
    """A Minuit over coordinates z that `move` turns into steps from the origin; `pull` is its transpose.

    Within `resolution` of the origin, where rounding would hide any change, the Hessian is taken as the identity.
    """
    from iminuit import Minuit

    def pulled(slope: Floats) -> Floats:
        return pull(np.where(objective.free & np.isfinite(slope), slope, 0))

    first_slope = pulled(origin.gradient)

    def value(z: Floats) -> float:
        square = float(z @ z)
        if square <= resolution**2:
            return 0.5 * square + float(z @ first_slope)
        rise = objective.value(origin.point + move(z)) - origin.value
        return min(rise, _INVALID_RISE * (1 + square**0.5)) if rise < np.inf else _INVALID_RISE

    def gradient(z: Floats) -> Floats:
        if z @ z <= resolution**2:
            return first_slope + z
        return pulled(objective.at(origin.point + move(z), Order.GRADIENT).gradient)

    # Names in iminuit's own attribute spare it a slow inspection of the signature.
    names = [f"z{i}" for i in range(size)]
    vars(value).update(_parameters=dict.fromkeys(names), errordef=Minuit.LIKELIHOOD)
    return Minuit(value, np.zeros(size), grad=gradient, name=names, **extra)


def certify(minimum: Minimum, whitening: Floats) -> tuple[bool, Floats | None]:
    """Run MIGRAD from a minimum: whether it ends validly, and the point that it found if that is lower.

    MIGRAD seeds its metric from the diagonal alone, so it gets coordinates in which the Hessian is the identity.
    The gradient is evaluated afresh, so that it judges the point and not what Newton's method believed of it.
    """
    size = whitening.shape[1]
    if not size:
        return True, None
    objective = minimum.objective
    origin = objective.at(minimum.point, Order.GRADIENT)

    def move(z: Floats) -> Floats:
        return objective.within_bounds(origin.point + whitening @ z) - origin.point

    minuit = _migrad(
        objective, origin, move, lambda slope: slope @ whitening, size, _RESOLUTION, g2=lambda z: np.ones(size)
    )
    minuit.strategy, minuit.tol = 0, 0.01
    minuit.migrad(iterate=1)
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

        minuit = _migrad(objective, local, move, lambda slope, unit=unit: slope[free] * unit, len(free))  # type: ignore[misc]
        limits = np.stack([objective.lower[free], objective.upper[free]], axis=1) - local.point[free, None]
        minuit.errors = np.ones(len(free))
        minuit.limits = limits / unit[:, None]
        minuit.tol = 1e-5
        minuit.migrad(ncall=20_000 + 500 * len(free))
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
