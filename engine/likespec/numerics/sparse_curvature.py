"""Hessians of large models, stored as their Cholesky factor will be: one dense panel for each front.

A panel has a row for each pivot of its front, and a column for each pivot and each of the rest; a diagonal front has
one column in place of those of its pivots. So an entry lies in the panel of whichever of its two parameters goes first.
All arithmetic is that of LAPACK and BLAS on panels.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.cells import Cells, block, crossed, selector
from likespec.numerics.covariance import Covariance
from likespec.numerics.curvature import LEAST_SHARE, MAX_CELLS, Curvature, HessianSum, check_cells
from likespec.numerics.fronts import Front, fronts_of

_LEAST_SIZE = 500  # parameters; for fewer, the overhead of each front outweighs the zeros
_MOST_STORED = 1 / 3  # of the dense matrix, whose one factorisation is otherwise as fast
_UNITS_AT_ONCE = 512  # bounds the memory of the errors

_Placement = tuple[int, Any, Any]  # a front, an index into its panels, and one into the values of a block


def sparsity_of(cliques: Sequence[Indices], separable: Mask) -> "Sparsity | None":
    """None if the Hessian is better dense. It may be non-zero on its diagonal, and among the members of a clique."""
    if (size := len(separable)) < _LEAST_SIZE:
        return None
    sparsity = Sparsity(fronts_of(cliques, separable), size)
    check_cells(sparsity.starts[-1])
    return sparsity if sparsity.starts[-1] < _MOST_STORED * size**2 or size**2 > MAX_CELLS else None


class Sparsity:
    """Where each entry is stored. The panels of one Hessian lie end to end in one array."""

    def __init__(self, fronts: Sequence[Front], size: int) -> None:
        self.size, self.order = size, np.concatenate([front.pivots for front in fronts])
        self.rank = np.argsort(self.order)
        self.front_of = np.repeat(np.arange(len(fronts)), [len(front.pivots) for front in fronts])[self.rank]
        self.fronts = [front._replace(rest=front.rest[np.argsort(self.rank[front.rest])]) for front in fronts]
        self.squares = [1 if front.is_diagonal else len(front.pivots) for front in fronts]  # columns before the rest
        self.shapes = [(len(f.pivots), square + len(f.rest)) for f, square in zip(fronts, self.squares, strict=True)]
        self.starts = np.cumsum([0, *map(math.prod, self.shapes)]).tolist()
        # For each front, the later ones that hold its rest: which part of it, and in which rows.
        self.receivers = [
            [(at, selector(some), self.rows(at, front.rest[some])) for at, some in self.by_front(front.rest)]
            for front in self.fronts
        ]
        self.updates = [block(front.rest, front.rest) for front in self.fronts]
        self._placements: dict[Cells, Any] = {}
        self.diagonal = self._positions(np.arange(size), np.arange(size))[0]

    def zeros(self, points: int) -> HessianSum:
        return SparseHessianSum(self, points)

    def panel(self, entries: Floats, at: int) -> Floats:
        """A view. Any leading axis of `entries` is kept."""
        return entries[..., self.starts[at] : self.starts[at + 1]].reshape(*entries.shape[:-1], *self.shapes[at])

    def add(self, entries: Floats, where: Cells, values: Floats) -> None:
        """`entries` is (points, all panels). Of two mirror images in different fronts, one is stored."""
        if where not in self._placements:
            place = self.placements if where.is_block else self._positions
            self._placements[where] = place(where.rows, where.columns)
        if not where.is_block:
            positions, kept = self._placements[where]
            entries[:, positions] += values[..., kept]
            return
        values = values if values.ndim == 3 else values[None]
        for at, target, source in self._placements[where]:
            self.panel(entries, at)[target] += values[source]

    def by_front(self, parameters: Indices) -> Iterator[tuple[int, Indices]]:
        """Each front, with the positions of its pivots among these parameters."""
        order = np.argsort(self.rank[parameters], kind="stable")
        fronts, firsts = np.unique(self.front_of[parameters[order]], return_index=True)
        return zip(fronts.tolist(), np.split(order, firsts[1:]), strict=False)

    def _columns(self, at: int, parameters: Indices) -> Indices:
        """The column of each parameter in a panel, or −1. The diagonal of a diagonal front is not among them."""
        pivots, rest, is_diagonal = self.fronts[at]
        ranks = self.rank[rest if is_diagonal else np.concatenate([pivots, rest])]
        found = np.searchsorted(ranks, self.rank[parameters])
        return np.where(np.append(ranks, -1)[found] == self.rank[parameters], found + is_diagonal, -1)

    def rows(self, at: int, parameters: Indices) -> Indices:
        """Of some pivots in their panel."""
        return self.rank[parameters] - self.rank[self.fronts[at].pivots[0]]

    def placements(self, rows: Indices, columns: Indices, must_fit: bool = True) -> list[_Placement]:
        """Of a block."""
        found, by_rank = [], np.argsort(self.rank[columns])
        for at, some in self.by_front(rows):
            places = self._columns(at, columns[by_rank])
            if must_fit:
                self._check(at, columns[by_rank], places)
            if (is_here := places >= 0).any():
                found.append((at, crossed(self.rows(at, rows[some]), places[is_here]), crossed(some, by_rank[is_here])))
        return found

    def _positions(self, rows: Indices, columns: Indices) -> tuple[Indices, slice | Indices]:
        """Of single cells in the whole array, and which of them have one."""
        positions = np.full(len(rows), -1)
        for at, some in self.by_front(rows):
            places = self._columns(at, columns[some])
            places[(rows[some] == columns[some]) & self.fronts[at].is_diagonal] = 0
            self._check(at, columns[some], places)
            inside = self.rows(at, rows[some]) * self.shapes[at][1] + places
            positions[some] = np.where(places >= 0, self.starts[at] + inside, -1)
        return positions[positions >= 0], selector(np.flatnonzero(positions >= 0))

    def _check(self, at: int, columns: Indices, places: Indices) -> None:
        if ((places < 0) & (self.front_of[columns] >= at)).any():
            raise ValueError("a term adds to the Hessian outside of the cliques that it has stated")

    def among(self, entries: Floats, parameters: Indices) -> Floats:
        check_cells(len(entries) * len(parameters) ** 2)
        matrices = np.zeros((len(entries), len(parameters), len(parameters)))
        for at, target, source in self.placements(parameters, parameters, must_fit=False):
            matrices[source] = matrices.mT[source] = self.panel(entries, at)[target]
        np.einsum("tii->ti", matrices)[...] = entries[:, self.diagonal[parameters]]
        return matrices


class SparseHessianSum(HessianSum):
    def __init__(self, sparsity: Sparsity, points: int) -> None:
        self._sparsity, self._entries = sparsity, np.zeros((points, sparsity.starts[-1]))

    def add(self, where: Cells, values: Floats) -> None:
        self._sparsity.add(self._entries, where, values)

    def among(self, entries: Indices) -> Floats:
        return self._sparsity.among(self._entries, entries)

    def curvature(self, point: Floats, separable: Mask) -> Curvature:
        return SparseCurvature(self._sparsity, self._entries[0], point)


class SparseCurvature(Curvature):
    def __init__(self, sparsity: Sparsity, entries: Floats, point: Floats) -> None:
        super().__init__(entries[sparsity.diagonal], point)
        self._sparsity, self._entries = sparsity, entries
        self._latest: tuple[bytes, SparseFactor] | None = None

    def matvec(self, vector: Floats) -> Floats:
        sparsity, product = self._sparsity, np.zeros(len(vector))
        for at, (pivots, rest, is_diagonal) in enumerate(sparsity.fronts):
            square, cross = np.split(sparsity.panel(self._entries, at), [sparsity.squares[at]], axis=1)
            here = vector[pivots]
            product[pivots] += (square[:, 0] * here if is_diagonal else square @ here) + cross @ vector[rest]
            product[rest] += here @ cross
        return product

    def row(self, position: int) -> Floats:
        sparsity, row = self._sparsity, np.zeros(self._sparsity.size)
        last = int(sparsity.front_of[position])
        for at, (pivots, rest, _) in enumerate(sparsity.fronts[: last + 1]):
            for column in np.flatnonzero(rest == position).tolist():
                row[pivots] = sparsity.panel(self._entries, at)[:, sparsity.squares[at] + column]
        pivots, rest, is_diagonal = sparsity.fronts[last]
        stored = sparsity.panel(self._entries, last)[pivots == position][0]
        row[np.append(position if is_diagonal else pivots, rest)] = stored
        return row

    def among(self, entries: Indices | Mask) -> Floats:
        return self._sparsity.among(self._entries[None], np.arange(self._sparsity.size)[entries])[0]

    def _factor(self, active: Mask, lift: Floats | None) -> "SparseFactor":
        """A minimum is asked for the same factor by its errors, its tangents and its refits."""
        key = active.tobytes() + (b"" if lift is None else lift.tobytes())
        if self._latest is None or self._latest[0] != key:
            self._latest = None  # frees the memory first
            self._latest = key, SparseFactor(self._sparsity, self._entries, active, lift)
        return self._latest[1]

    def flat_parameters(self, active: Mask, threshold: float) -> Indices:
        """λ diag (H + λ)⁻¹ is each parameter's share in the directions whose eigenvalue is below the damping λ."""
        if len(unmeasured := np.flatnonzero(active & ~(self.diagonal > 0))):
            return unmeasured
        for damping in threshold * 10.0 ** np.arange(-math.log10(threshold)):
            if (factor := self.factor(active, damping)).is_positive:
                shares = damping * (factor.covariance().errors * self.scale) ** 2
                return np.flatnonzero((shares > LEAST_SHARE * shares.max()) & (shares.sum() > 0.5))
        return unmeasured


class SparseFactor:
    """H + diag(lift) = LLᵀ among `active`, and R = L⁻ᵀ as the root of its inverse.

    Each panel [A B] becomes [T TB], where T is the inverse of A's Cholesky factor, and (TB)ᵀTB is taken from the rest.
    """

    def __init__(self, sparsity: Sparsity, hessian: Floats, active: Mask, lift: Floats | None) -> None:
        self._sparsity, self._active, self.width = sparsity, selector(np.flatnonzero(active)), int(active.sum())
        self._steps: list[tuple[Indices, Indices, Floats, Floats]] = []
        self.is_positive = False
        entries = hessian.copy()
        if lift is not None:
            entries[sparsity.diagonal] += lift
        for at, (pivots, rest, is_diagonal) in enumerate(sparsity.fronts):
            panel, is_held = sparsity.panel(entries, at), ~active[pivots]
            square, cross = panel[:, : sparsity.squares[at]], panel[:, sparsity.squares[at] :]
            panel[is_held], cross[:, ~active[rest]] = 0, 0
            if not is_diagonal:
                square[:, is_held] = 0
            entries[sparsity.diagonal[pivots[is_held]]] = 1
            if not _invert_root(square, is_diagonal):
                return
            square[is_held] = 0
            cross[...] = square * cross if is_diagonal else square @ cross
            sparsity.add(entries[None], sparsity.updates[at], np.negative(update := cross.T @ cross, out=update))
            self._steps.append((pivots, rest, square, cross))
        self.is_positive = True

    def solve(self, vector: Floats) -> Floats:
        return self.coloured(self.whitened(vector)) if self.is_positive else np.full(len(vector), np.nan)

    def covariance(self) -> Covariance:
        return Covariance(self, np.zeros(self._sparsity.size))

    def whitened(self, gradients: Floats) -> Floats:
        work = np.zeros(gradients.shape[::-1])
        work[self._active] = gradients.T[self._active]
        columns = work.reshape(len(work), -1)
        for pivots, rest, inverse, cross in self._steps:
            columns[pivots] = here = _times(inverse, columns[pivots])
            columns[rest] -= cross.T @ here
        return work[self._active].T

    def coloured(self, steps: Floats) -> Floats:
        work = np.zeros((self._sparsity.size, *steps.shape[:-1]))
        work[self._active] = steps.T
        columns = work.reshape(len(work), -1)
        for pivots, rest, inverse, cross in reversed(self._steps):
            here = columns[pivots] - cross @ columns[rest]
            columns[pivots] = _times(inverse if inverse.shape[1] == 1 else inverse.T, here)
        return np.ascontiguousarray(work.T)

    def rows(self, entries: Indices, weights: Floats | None = None) -> Floats:
        weights = np.eye(len(entries)) if weights is None else weights
        found = [np.empty((len(weights), 0))]
        for used, part in self._parts(entries, weights):
            found.append(np.zeros((len(weights), len(part))))
            found[-1][used] = part.T
        return np.hstack(found)

    def among(self, entries: Indices) -> Floats:
        parts = list(self._parts(entries, None))
        is_whole = bool(parts) and len(parts[-1][0]) == len(entries)  # then no second matrix is needed
        matrix = (last := parts.pop()[1]).T @ last if is_whole else np.zeros((len(entries), len(entries)))
        for used, part in parts:
            matrix[None][crossed(used, used)] += part.T @ part
        return matrix

    def variances(self) -> Floats:
        found = np.zeros(self._sparsity.size)
        for first in range(0, len(found), _UNITS_AT_ONCE):
            entries = self._sparsity.order[first : first + _UNITS_AT_ONCE]
            for used, part in self._parts(entries, None):
                found[entries[used]] += np.einsum("ij,ij->j", part, part)
        return found

    def _parts(self, entries: Indices, weights: Floats | None) -> Iterator[tuple[Indices, Floats]]:
        """(weights @ R[entries])ᵀ, a front at a time: which of its columns are not 0 there, and those.

        Only the fronts of these entries take part, and those that they update in turn.
        """
        sparsity, count = self._sparsity, len(entries if weights is None else weights)
        pending: dict[int, Floats] = {}

        def right_side(at: int) -> Floats:
            if at not in pending:
                pending[at] = np.zeros((len(sparsity.fronts[at].pivots), count))
            return pending[at]

        for at, some in sparsity.by_front(entries):
            rows = sparsity.rows(at, entries[some])
            if weights is None:
                right_side(at)[rows, some] = 1
            else:
                right_side(at)[rows] = weights.T[some]
        while pending:
            here, (_, _, inverse, cross) = pending.pop(at := min(pending)), self._steps[at]
            used = np.flatnonzero(here.any(axis=0))
            yield used, (part := _times(inverse, here[:, selector(used)]))
            update = cross.T @ part
            for later, part_of_rest, rows in sparsity.receivers[at]:
                right_side(later)[None][crossed(rows, used)] -= update[part_of_rest]


def _times(inverse: Floats, columns: Floats) -> Floats:
    """That of a diagonal front is one column."""
    return inverse * columns if inverse.shape[1] == 1 else inverse @ columns


def _invert_root(square: Floats, is_diagonal: bool) -> bool:
    """Replace a matrix with the inverse of its Cholesky factor, if it is positive."""
    if is_diagonal:
        if not ((square > 0) & (square < np.inf)).all():
            return False
        square **= -0.5
        return True
    triangle, failure = lapack.dpotrf(square.T, lower=True)
    if failure or not np.isfinite(triangle.diagonal()).all():  # LAPACK need not notice a NaN
        return False
    square[...] = lapack.dtrtri(triangle, lower=True, overwrite_c=True)[0]
    return True
