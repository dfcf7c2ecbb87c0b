"""Other values of a parameter that predict much the same, as where a yield is quadratic in a coupling."""

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import Minimum
from likespec.fit.solvers.batch_tools import values_at
from likespec.numerics.curvature import natural_scale

_DISTANCES = np.geomspace(0.3, 1e6, 60)  # in conditional errors
_MOST_SOLUTIONS = 6


def second_solutions(base: Minimum, positions: Indices) -> list[tuple[Floats, Indices]]:
    """The deepest valleys along each of these parameters, with the parameter to hold while the others settle."""
    found = [
        (value, point, position)
        for position in positions[base.objective.free[positions]]
        for value, point in _valleys_along(base, position)
    ]
    found.sort(key=lambda valley: valley[0])
    return [(point, np.array([position])) for _, point, position in found[:_MOST_SOLUTIONS]]


def _valleys_along(base: Minimum, position: int) -> list[tuple[float, Floats]]:
    objective, here = base.objective, base.point[position]
    scale = natural_scale(base.hessian, base.point)[position]
    steps = _DISTANCES / scale if 0 < scale < np.inf else _DISTANCES * 1e-3
    places = np.concatenate([here - steps, [here], here + steps])
    places = np.unique(np.clip(places, objective.lower[position], objective.upper[position]))
    if _is_even(base, position):  # a sign that makes no difference is no other solution
        places = places[places * (here or 1) >= 0]
    points = np.tile(base.point, (len(places), 1))
    points[:, position] = places
    values = np.pad(values_at(objective, points), 1, constant_values=np.inf)
    is_valley = (values[1:-1] < np.minimum(values[:-2], values[2:])) & (np.abs(places - here) > steps[2])
    return [(values[row + 1], points[row]) for row in np.flatnonzero(is_valley)]


def _is_even(base: Minimum, position: int) -> bool:
    size = abs(base.point[position]) + 1 / natural_scale(base.hessian, base.point)[position]
    points = np.tile(base.point, (2, 1))
    points[:, position] = size, -size
    above, below = values_at(base.objective, points)
    return bool(abs(above - below) < 1e-9 * (1 + abs(base.value)))


def are_other_solutions(a: Minimum, b: Minimum, positions: Indices) -> bool:
    """Whether two minima that may be equally deep lie apart in these parameters, by more than a sign."""
    gaps = np.abs(a.point - b.point) * natural_scale(b.hessian, b.point)
    return any(
        gaps[position] > 1
        and not (np.isclose(a.point[position], -b.point[position], 1e-4, 0) and _is_even(b, position))
        for position in positions
    )
