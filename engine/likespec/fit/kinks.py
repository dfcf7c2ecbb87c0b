"""Minima that rest in a kink of the likelihood, where Newton's method cannot converge."""

import numpy as np

from likespec.fit.objective import Local, Minimum, Objective
from likespec.fit.solvers.newton import descend
from likespec.numerics.curvature import natural_scale


def settle_in_kinks(objective: Objective, local: Local) -> Minimum | None:
    """Hold the parameters that sit in a kink, minimise the rest, and release those that then want to move."""
    held = np.zeros(len(local.point), dtype=bool)
    for _ in range(40):
        kinks = _kinks(objective.holding(held), local)
        if not len(kinks) and not held.any():
            return None
        held[kinks] = True
        local, converged, _ = descend(objective.holding(held), local)
        if not converged and not len(kinks):
            return None
        if not converged:
            continue
        reach = 1e-3 / natural_scale(local.hessian, local.point)
        moves = [
            (i, local.point + side * reach * (np.arange(len(held)) == i))
            for i in np.flatnonzero(held)
            for side in (1, -1)
        ]
        lower = [(i, point) for i, point in moves if objective.value(point) < local.value - 1e-8]
        if not lower:
            return Minimum(objective, *local, kinked=np.flatnonzero(held))
        held[lower[0][0]] = False
        local, converged, _ = descend(objective.holding(held), objective.at(lower[0][1]))
        if converged and not held.any():
            return Minimum(objective, *local)
    return None


def _kinks(objective: Objective, local: Local) -> np.ndarray:
    """The parameters whose slope jumps from falling to rising here, as at 0 in a piecewise linear interpolation."""
    reach = 1e-5 / natural_scale(local.hessian, local.point)
    suspects = np.flatnonzero(objective.free & ~objective.at_bound(local.point))
    suspects = suspects[np.argsort(np.abs(local.point / reach)[suspects])][:300]
    found = []
    for position in suspects:
        step = np.where(np.arange(len(reach)) == position, reach, 0)
        rises = [objective.value(local.point + side * step) - local.value for side in (1, -1)]
        if 1e-8 + 1e-14 * abs(local.value) < sum(rises) < np.inf:  # a smooth function would give 1e-10
            found.append(position)
    return np.array(found, dtype=int)
