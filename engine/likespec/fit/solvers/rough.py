"""Gauss-Newton steps for very many fits: good enough to compare valleys, and quick along those that are curved."""

from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.fit.objective import ROUNDING, Fits, Objective
from likespec.fit.search.landscape import landscape_of
from likespec.fit.solvers.batch_newton import descend_singly, dot, expanded, gauss_newton_steps, in_groups, moved
from likespec.fit.solvers.newton import ARMIJO, LEAST_CUT, MOST_CUT
from likespec.model.term import Order

_ROUGH_EDM = 0.01  # leaves an error of about 0.001 after the last step
_GROWTH = 3.0  # of the share of a step that is tried, from one step to the next

Selection = Callable[[int, Floats], Mask]  # which fits go on, from the rounds so far and the depths that they promise


def rough_fits(
    objective: Objective,
    starts: Floats,
    most_steps: int,
    sets: Indices | None = None,
    select: Selection | None = None,
    edm_goal: float = _ROUGH_EDM,
    farthest: Floats | None = None,
) -> tuple[Fits, Floats]:
    """With their gradients, by the held parameters too. `sets` are the data sets of the fits, if not one for each.

    A fit stops once a parameter's size is beyond `farthest`.
    """
    state, rows = _Descents(objective, starts, edm_goal), np.arange(len(starts))
    sets = rows if sets is None else sets
    if objective.likelihood.sparsity:
        for row, data_set in enumerate(sets.tolist()):
            state.gradients[row] = descend_singly(objective, data_set, state.fits, row, most_steps).local.gradient
        return state.fits, state.gradients
    for attempt in range(2 * most_steps + 1):
        for group in in_groups(objective, rows):
            state.advance(group, sets[group])
        is_going = (state.slopes[rows] < 0) & (state.steps[rows] < most_steps)
        if farthest is not None:
            is_going &= (np.abs(state.fits.points[rows]) <= farthest).all(axis=1)
        if select:
            is_going &= select(attempt, np.fmin(state.fits.values, state.fits.values + state.slopes / 2))[rows]
        if not len(rows := rows[is_going]):
            break
    return state.fits, state.gradients


class _Descents:
    """Each fit has a point, and a trial: a share of its move from there, plus a mending of the linear parameters."""

    def __init__(self, objective: Objective, starts: Floats, edm_goal: float) -> None:
        count, self._objective, self._edm_goal = len(starts), objective, edm_goal
        self._free = np.flatnonzero(objective.free)
        self._linear = np.flatnonzero(~landscape_of(objective.likelihood).nonlinear[self._free])
        self.fits = Fits(starts, np.full(count, np.inf), np.zeros(count, dtype=bool))
        self.gradients, self.slopes, self.steps = np.full(starts.shape, np.nan), np.zeros(count), np.full(count, -1)
        (self._moves, self._mendings), self._shares = np.zeros((2, count, len(self._free))), np.ones(count)

    def advance(self, rows: Indices, sets: Indices) -> None:
        """Evaluate these trials, and choose the next."""
        objective, shares = self._objective, self._shares[rows]
        trials = moved(objective, self.fits.points[rows], shares[:, None] * self._moves[rows] + self._mendings[rows])
        order = Order.GAUSS_NEWTON if len(self._free) else Order.GRADIENT
        found = (trials, *expanded(objective, sets, trials, order))
        is_down = found[1] < self.fits.values[rows] + ARMIJO * shares * self.slopes[rows]
        if is_down.all():
            return self._accept(rows, *found)
        self._accept(rows[is_down], *(part[is_down] for part in found))
        self._retry(rows[~is_down], *(part[~is_down] for part in found))

    def _steps(self, entries: Indices, points: Floats, gradients: Floats, hessians: Floats) -> tuple[Floats, Floats]:
        """Moves of these entries alone, and their EDM."""
        here, lower, upper = points[:, entries], self._objective.lower[entries], self._objective.upper[entries]
        return gauss_newton_steps(hessians, gradients[:, entries], lower - here, upper - here)

    def _accept(self, rows: Indices, points: Floats, values: Floats, gradients: Floats, hessians: Floats) -> None:
        moves, edm = self._steps(self._free, points, gradients, hessians)
        slopes = dot(np.where(moves == 0, 0, gradients[:, self._free]), moves)
        is_done = edm < self._edm_goal + ROUNDING * np.abs(values)  # so short a step needs no evaluation
        points[is_done] = moved(self._objective, points[is_done], moves[is_done])
        self.fits.put(rows, Fits(points, np.where(is_done, values + slopes / 2, values), is_done))
        self.gradients[rows], self.slopes[rows], self._moves[rows] = gradients, np.where(is_done, 0, slopes), moves
        self._mendings[rows], self._shares[rows] = 0, np.minimum(_GROWTH * self._shares[rows], 1)
        self.steps[rows] += 1

    def _retry(self, rows: Indices, trials: Floats, values: Floats, gradients: Floats, hessians: Floats) -> None:
        """A straight step climbs the wall of a curved valley, and the amplitudes alone can mostly lead back down.

        That is variable projection (Golub and Pereyra, SIAM J. Numer. Anal. 10 (1973) 413). Otherwise it is shortened.
        """
        linear, rises, mendings = self._linear, values - self.fits.values[rows], np.zeros((len(rows), len(self._free)))
        is_mended = np.zeros(len(rows), dtype=bool)
        if 0 < len(linear) < len(self._free):
            moves, _ = self._steps(self._free[linear], trials, gradients, hessians[:, linear[:, None], linear])
            falls = dot(gradients[:, self._free[linear]], moves) / 2
            is_mended = (rises + falls < 0) & ~self._mendings[rows].any(axis=1)
            mendings[:, linear] = np.where(is_mended[:, None], moves, 0)
        expected = self._shares[rows] * self.slopes[rows]
        self._shares[rows] *= np.where(is_mended, 1, np.clip(0.5 * expected / (expected - rises), MOST_CUT, LEAST_CUT))
        self._mendings[rows] = mendings
