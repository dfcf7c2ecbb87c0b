"""Fits of a batch that end where an empty bin expects nothing, by the method of multipliers.

Expectations may fall below zero against a soft wall, which is moved until they rest on the edge. Unlike a log barrier,
that leaves no invalid point for a step along a curved edge to run into.
"""

from collections.abc import Callable

import numpy as np

from likespec.arrays import Mask
from likespec.fit.objective import Fits, Objective

_MOST_MOVES = 8  # of the walls; each brings a fit some ten times closer to its edge


def descend_to_edges(objective: Objective, fits: Fits, descend: Callable[[Objective, Fits], Mask]) -> Mask:
    """Move the unfinished fits downhill. Like `descend`, it returns those that an edge has stopped."""
    likelihood, rows = objective.likelihood, fits.unfinished
    if not (len(rows) and likelihood.has_walls(objective.data)):
        return descend(objective, fits)
    walled, found = objective.relaxed(has_walls=True), Fits(*(part.copy() for part in fits))
    is_blocked = descend(walled, found)
    data, found = objective.data.take(rows), found.take(rows)
    for moves in range(_MOST_MOVES + 1):
        data, is_met, surplus = likelihood.walls_moved(found.points, data)
        is_kept = is_met & (found.converged | (not moves))  # the way so far counts, unless walls have shaped it
        fits.put(rows[is_kept], found._replace(values=found.values - surplus).take(is_kept))
        is_left = ~is_kept & (found.converged | (not objective.has_sharp_floors))  # or else to the remedy for floors
        is_blocked[rows] = is_left | (is_blocked[rows] & (not moves))
        if moves == _MOST_MOVES or not len(going := np.flatnonzero(is_left & np.isfinite(found.values))):
            break
        rows, data, found = rows[going], data.take(going), found.take(going)
        found.converged[:] = False
        descend(walled.on(data), found)
    return is_blocked
