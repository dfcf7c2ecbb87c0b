"""Fits that stop where a parameter has no slope, as at 0 of a signal that goes as g⁴.

No derivative tells there whether the ground falls, and toys without a signal all start there. So values decide.
"""

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.fit.objective import AMPLE_ROUNDING, Objective
from likespec.fit.search.landscape import along_axes, landscape_of
from likespec.model.term import Order

_VISIBLE = 1e-6  # in −ln L: well above rounding, and so little that the leading power sets its sign
_SHORTEST, _HALVINGS = -96, 7  # steps run from 2⁻⁹⁶ of a starting value through 2⁷ octaves


def off_plateaus(objective: Objective, points: Floats, rows: Indices) -> tuple[Indices, Floats]:
    """Those of the data sets `rows` that lie lower beside their points, and where."""
    table, may_be_flat = objective.likelihood.parameters, landscape_of(objective.likelihood).nonlinear & objective.free
    is_flat = may_be_flat & (objective.at_bound(points) | ((points == 0) & ~table.is_constrained))
    if not np.count_nonzero(is_flat):
        return rows[:0], points[:0]
    for part in objective.in_parts(np.flatnonzero(is_flat.any(axis=1)), Order.GRADIENT):
        is_flat[part] &= objective.evaluate(rows[part], points[part], Order.GRADIENT).gradient == 0
    lower = points.copy()
    for position in np.flatnonzero(is_flat.any(axis=0)).tolist():
        for side, bound in ((1, objective.upper[position]), (-1, objective.lower[position])):
            here = points[:, position]
            if len(some := np.flatnonzero(is_flat[:, position] & (lower[:, position] == here) & (here != bound))):
                unit = side * (abs(table.start[position]) or 1) * along_axes([position], len(table))[0]
                lower[some] = _downhill(objective, lower[some], rows[some], unit)
    has_moved = (lower != points).any(axis=1)
    return rows[has_moved], lower[has_moved]


def _downhill(objective: Objective, points: Floats, rows: Indices, unit: Floats) -> Floats:
    """Find the shortest step that changes −ln L, and double it for as long as that leads down."""
    level, octaves = objective.values(points, rows), np.full(len(rows), float(_SHORTEST))
    visible = _VISIBLE + AMPLE_ROUNDING * np.abs(level)
    for span in 2 ** np.arange(_HALVINGS)[::-1]:
        trials = points + np.exp2(octaves + span)[:, None] * unit
        inside = objective.within_bounds(trials)
        is_level = np.abs(objective.values(inside, rows) - level) < visible
        octaves += span * (is_level & (inside == trials).all(axis=1))
    lowest, level, going = points.copy(), level - visible, np.arange(len(rows))
    while len(going):
        octaves += 1
        trials = objective.within_bounds(points[going] + np.exp2(octaves[going])[:, None] * unit)
        falls = (values := objective.values(trials, rows[going])) < level[going]
        going = going[falls]
        lowest[going], level[going] = trials[falls], values[falls] - visible[going]
    return lowest
