"""The true values u of columns with errors: in each row, the lowest minimum of ½ z(u)² + ½ |u − o|².

z is the residual in units of σ. u and the measured values o are in units of their errors from the table's.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.expressions import Differentiator, Node
from likespec.expressions.dependence import Dependence, dependence
from likespec.expressions.features import features
from likespec.expressions.rewriting import polynomial_degree
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns

_MOST_STEPS = 100
_MOST_HALVINGS = 14  # of a step; one that needs more is caught in a kink
_MOST_SMOOTH_HALVINGS = 3 * _MOST_HALVINGS  # where the model has no kinks
_OFF_CENTRE = 1e-3  # where Newton's method starts, since o itself may be a maximum, as under a vertex
_FEW_SEGMENTS, _MANY_SEGMENTS = 8, 32  # of a line, on each of which z counts as straight; few if it turns once at most
_RIVALS = 2  # valleys that are followed to their minima
_MARGIN = 1.0  # by which straight segments may overstate a valley's loss, besides a factor of 2
_MOST_SEARCHES = 4
_FLOATS_AT_ONCE = 200_000  # bounds the memory
_EDM_GOAL, _LOSS_NOISE = 1e-13, 1e-9  # times 1 + loss: where a row has converged, and where a fall is lost in rounding
_MINIMUM_BONUS = 1e-6  # times 1 + loss; a rival so much higher still replaces a point that is no minimum
_SUFFICIENT_FALL = 0.1  # of what the slope promises (Armijo's condition)
_LEAST_STIFFNESS = 1e-6  # beside the 1 that |u − o|² gives; below it, a Newton step is too long to trust
_LEAST_REACH = 1e-6  # of a step, so that a row that has stopped can start again
_BESIDE_CORNER = 1e-9  # just beyond rounding, so that each side of a step is tried
_DIAGONAL_NUDGE = 1e-14  # keeps a row whose slopes are huge from being singular to rounding
_UNKNOWN_LOSS = 50  # for a row without a finite one, which is then searched over ten errors
_REACH_GROWTH = 4  # a step may be so many times the last, which saves halvings
_WIGGLE_REACH, _WIGGLE_NODES = 3, 13  # errors to either side, and the points at which turns are counted there


class Shifted(Vector):
    """A vector that also depends on the true values, as (points, rows, columns)."""

    def __init__(self, nodes: Sequence[Node], shifts: Sequence[Node], size: int, columns: Columns) -> None:
        super().__init__(nodes[0], size, columns, shifts, *nodes[1:])

    def _inputs(self, theta: Floats) -> list[Any]:
        shifts = np.split(theta[:, self._width :], (theta.shape[1] - self._width) // self.size, axis=1)
        return [*(theta[:, np.atleast_1d(at)] for at in self._positions), *shifts]

    def values(self, theta: Floats, shifts: Floats) -> Floats:
        """All the expressions, as (points, rows, expressions)."""
        parts = self._derivatives.run(self._inputs(joined(theta, shifts)), 0)
        return np.stack([np.broadcast_to(part, (len(theta), self.size)) for part in parts], axis=2)


def joined(theta: Floats, shifts: Floats) -> Floats:
    """What `Shifted.at` takes: the parameters, and then the true values column after column."""
    return np.hstack([theta, shifts.mT.reshape(len(theta), -1)])


class RowProblem(NamedTuple):
    theta: Floats  # (points, the term's columns)
    measured: Floats
    inverse: Floats  # 1/σ
    origin: Floats  # o, as (points, rows, columns)


class RowFits(NamedTuple):
    """Each array starts with (points, rows)."""

    shifts: Floats
    loss: Floats
    z: Floats
    slopes: Floats  # of z by u
    curvatures: Floats
    converged: Mask

    def lowest(self, other: "RowFits") -> "RowFits":
        margin = np.where(self.converged, _LOSS_NOISE, -_MINIMUM_BONUS) * (1 + other.loss)
        wins = (other.loss + margin < self.loss) | np.isnan(self.loss)
        return RowFits(*(np.where(wins.T, new.T, old.T).T for new, old in zip(other, self, strict=True)))

    def stiffness(self) -> Floats:
        """1 + ∂z ∂zᵀ + z ∂²z as (points, rows, columns, columns); Gauss-Newton in rows where it is indefinite."""
        positive = np.eye(self.slopes.shape[2]) + self.slopes[..., None] * self.slopes[..., None, :]
        exact = positive + self.z[..., None, None] * self.curvatures
        is_scalar = exact.shape[2] == 1
        least = exact if is_scalar else np.linalg.eigvalsh(np.nan_to_num(exact, posinf=0, neginf=0))[..., :1, None]
        return np.where(least > _LEAST_STIFFNESS, exact, positive)


class TrueValues:
    def __init__(self, model: Node, shifts: Sequence[Node], size: int, columns: Columns) -> None:
        differentiate, count = Differentiator(), len(shifts)
        self.slopes = [differentiate(model, u) for u in shifts]
        curvatures = [differentiate(slope, u) for slope in self.slopes for u in shifts]
        self.model = Shifted([model], shifts, size, columns)
        self._expansion = Shifted([model, *self.slopes, *curvatures], shifts, size, columns)
        # A minimum may lie on a kink, or just before a step.
        places = features(model, shifts[0])[0] if count == 1 else []
        self.corners = [place + side * _BESIDE_CORNER for place in places for side in (-1, 1)]
        self._corners = [Shifted([corner], shifts, size, columns) for corner in self.corners]
        is_plane = not places and all(slope.symbols.isdisjoint(shifts) for slope in self.slopes)
        is_simple = all(dependence(model, u) <= Dependence.MONOTONE or polynomial_degree(model, u) <= 2 for u in shifts)
        self._segments = 0 if is_plane else _FEW_SEGMENTS if is_simple else _MANY_SEGMENTS
        # Lines through o along each axis, and between each pair of axes.
        axes, angles = np.eye(count), np.pi / 8 * np.array([1, 2, 3, 5, 6, 7])
        slanted = [a * np.cos(t) + b * np.sin(t) for a, b in itertools.combinations(axes, 2) for t in angles]
        self._lines = [*axes, *slanted]

    def fit(self, problem: RowProblem) -> RowFits:
        """The loss is NaN where the lowest point that was found is no minimum."""
        best = self._descend(problem, problem.origin + _OFF_CENTRE)
        for corner in self._corners:
            best = best.lowest(self._at(problem, corner.values(problem.theta, problem.origin)))
        for _ in range(_MOST_SEARCHES if self._segments else 0):
            before = best.loss
            for start in self._rivals(problem, best):
                best = best.lowest(self._descend(problem, start))
            if not (best.loss < before / 2 - _MARGIN).any():  # else the next search, over less room, sees more
                break
        return best._replace(loss=np.where(best.converged, best.loss, np.nan))

    def _at(self, problem: RowProblem, shifts: Floats) -> RowFits:
        values, count = self._expansion.values(problem.theta, shifts), shifts.shape[2]
        z, rest = (values[:, :, 0] - problem.measured) * problem.inverse, values[:, :, 1:] * problem.inverse[:, :, None]
        loss = 0.5 * (z**2 + ((shifts - problem.origin) ** 2).sum(axis=2))
        curvatures = rest[:, :, count:].reshape(*z.shape, count, count)
        return RowFits(shifts, loss, z, rest[:, :, :count], curvatures, np.ones(z.shape, dtype=bool))

    def _descend(self, problem: RowProblem, start: Floats) -> RowFits:
        """Newton's method in all rows at once, each halving its own step."""
        rows = self._at(problem, start)
        is_stuck, reach = np.zeros_like(rows.converged), np.full(start.shape, np.inf)
        for _ in range(_MOST_STEPS):
            shifts, loss = rows.shifts, rows.loss
            gradient = rows.z[..., None] * rows.slopes + shifts - problem.origin
            step = np.where(is_stuck[..., None], 0, -solve(rows.stiffness(), gradient[..., None])[..., 0])
            edm = -np.vecdot(step, gradient)
            step *= np.fmin(reach / np.abs(step), 1).min(axis=2, keepdims=True)
            for halvings_left in range(_MOST_HALVINGS if self.corners else _MOST_SMOOTH_HALVINGS, -1, -1):
                rows = self._at(problem, shifts + step)
                fall = -np.vecdot(step, gradient)
                is_worse = (edm > _LOSS_NOISE * (1 + loss)) & ~(rows.loss <= loss - _SUFFICIENT_FALL * fall)
                if not is_worse.any():
                    break
                is_stuck |= is_worse & (halvings_left == 1)
                step = np.where(is_worse[..., None], step / 2 * (halvings_left > 1), step)
            reach = np.fmax(_REACH_GROWTH * np.abs(step).max(axis=2, keepdims=True), _LEAST_REACH)
            if not (is_moving := edm > _EDM_GOAL * (1 + loss)).any():
                break
        return rows._replace(converged=~(is_moving | is_stuck))

    def _rivals(self, problem: RowProblem, best: RowFits) -> list[Floats]:
        """Starts in the deepest other valleys along lines through o. A lower minimum lies within √(2 loss) of it.

        On a segment where z = a + b t, the loss is least at t = −a b/(1 + b²).
        """
        loss = np.nan_to_num(best.loss, nan=_UNKNOWN_LOSS, posinf=_UNKNOWN_LOSS)
        reach = np.arcsinh(np.sqrt(2 * loss) + _OFF_CENTRE)
        t = np.sinh(np.linspace(-1, 1, self._segments + 1)[:, None, None] * reach)
        widths, depths, starts = np.diff(t, axis=0), [], []
        for line in self._lines:
            parts = np.array_split(t, min(1 + t.size // _FLOATS_AT_ONCE, len(t)))
            z = np.concatenate([self._residuals(problem, problem.origin + part[..., None] * line) for part in parts])
            b = np.diff(z, axis=0) / widths
            a = z[:-1] - b * t[:-1]
            lowest = np.minimum(np.maximum(-a * b / (1 + b * b), t[:-1]), t[1:])
            depth, start = 0.5 * ((a + b * lowest) ** 2 + lowest**2), problem.origin + lowest[..., None] * line
            is_rival = (depth < 2 * best.loss + _MARGIN) | ~best.converged | np.isnan(best.loss)
            is_rival &= ~(np.abs(start - best.shifts).max(axis=3) < widths / 2) | ~best.converged
            is_rival[1:] &= ~(depth[:-1] <= depth[1:])
            is_rival[:-1] &= ~(depth[1:] < depth[:-1])
            depths.append(np.where(is_rival & np.isfinite(depth), depth, np.inf))
            starts.append(start)
        depth, start, found = np.concatenate(depths), np.concatenate(starts), []
        for _ in range(_RIVALS * best.shifts.shape[2]):
            if not (is_found := np.isfinite(depth.min(axis=0))).any():
                break
            deepest = depth.argmin(axis=0)[None]
            chosen = np.take_along_axis(start, deepest[..., None], 0)[0]
            found.append(np.where(is_found[..., None], chosen, best.shifts))
            np.put_along_axis(depth, deepest, np.inf, 0)
        return found

    def is_unresolved(self, theta: Floats) -> Mask:
        """The points at which the model turns twice within three errors of most rows, so that any data would fit."""
        # They are uneven, so that no frequency is aliased to a low one.
        nodes = _WIGGLE_REACH * np.sin(np.linspace(-1, 1, _WIGGLE_NODES)) / np.sin(1)
        is_blurred = np.zeros(len(theta), dtype=bool)
        for axis in self._lines[: len(self.slopes)] if self._segments == _MANY_SEGMENTS else ():
            shape = (len(theta), self.model.size, len(axis))
            rises = np.diff([self.model.values(theta, np.broadcast_to(t * axis, shape))[..., 0] for t in nodes], axis=0)
            is_blurred |= ((rises[1:] * rises[:-1] < 0).sum(axis=0) > 1).mean(axis=1) > 0.5
        return is_blurred

    def _residuals(self, problem: RowProblem, shifts: Floats) -> Floats:
        """z at (nodes, points, rows, columns)."""
        values = self.model.values(np.tile(problem.theta, (len(shifts), 1)), shifts.reshape(-1, *shifts.shape[2:]))
        return (values.reshape(shifts.shape[:3]) - problem.measured) * problem.inverse


def solve(matrices: Floats, right: Floats) -> Floats:
    if matrices.shape[-1] == 1:
        return right / matrices
    return np.linalg.solve(matrices * (1 + _DIAGONAL_NUDGE * np.eye(matrices.shape[-1])), right)
