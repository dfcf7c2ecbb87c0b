"""Why a joint shape is no density at some values of the parameters."""

import numpy as np

from likespec.expressions import evaluate
from likespec.model.joint.densities import JointDensity
from likespec.model.joint.meshes import Mesher, PointFunction, even_grid
from likespec.model.shapes.numeric import Values

_POINTS = 4096  # where the sign of a shape is tested: cheap enough for every load


def flaw_of(density: JointDensity, values: Values) -> str | None:
    space = density.space
    points = Mesher(space, ())(values, _POINTS).points if space.simulated else even_grid(space, _POINTS)
    for requirement, condition in density.requirements.items():
        if not np.all(evaluate(condition, {**values, **points})):
            return f"is not valid, since {requirement},"
    heights = PointFunction(density.pdf).at(values)(points)
    is_flawed = heights < 0
    if not (can_be_normalised := np.isfinite(PointFunction(density.norm).at(values)(points)).all()):
        inner = [(x.lower < points[x.name]) & (points[x.name] < x.upper) for x in space.continuous]
        is_flawed |= np.isnan(heights) & np.logical_and.reduce(inner) & ~np.isnan(heights).all()
    names = [x.name for x in space.observables]
    for row in np.flatnonzero(is_flawed)[:1]:
        where = ", ".join(f"{name} = {points[name][row]:.4g}" for name in dict.fromkeys([*names, *points]))
        return f"is {'negative' if heights[row] < 0 else 'not a number'} at {where}"
    if can_be_normalised:
        return None
    if space.simulated:
        return "has no positive mean over the simulated events"
    return f"cannot be normalised over {', '.join(names)}, since its integral is not positive or does not converge,"
