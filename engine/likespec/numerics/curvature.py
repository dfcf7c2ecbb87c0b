"""Hessians. Only this module knows how one is stored: others add to it, solve with it, or ask for a part of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NewType

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask

_WORTH_ELIMINATING = 48  # separable parameters; for fewer, one dense Cholesky factor is faster
_LEAST_SHARE = 1e-3  # of the largest; a parameter with a smaller share in a flat direction is not blamed

Cells = NewType("Cells", tuple[Any, ...])  # places in a Hessian, from `block` or `cells`


def selector(indices: Indices) -> slice | Indices:
    """A slice where one will do, since that makes a view and not a copy."""
    is_run = len(indices) > 0 and bool((np.diff(indices) == 1).all())
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_run else indices


def block(rows: Indices, columns: Indices) -> Cells:
    """Every pair of a row and a column. Values for it are (points, rows, columns)."""
    row_selector, column_selector = selector(rows), selector(columns)
    if isinstance(row_selector, slice) or isinstance(column_selector, slice):
        return Cells((slice(None), row_selector, column_selector))
    return Cells((slice(None), rows[:, None], columns))


def cells(rows: Indices, columns: Indices) -> Cells:
    """The distinct pairs (rows[k], columns[k]). Values for them are (points, k)."""
    return Cells((slice(None), rows, columns))


class HessianSum:
    """The Hessians at a batch of points, while the terms add to them."""

    __slots__ = ("_matrices",)

    def __init__(self, points: int, size: int) -> None:
        self._matrices = np.zeros((points, size, size))

    def add(self, where: Cells, values: Floats) -> None:
        self._matrices[where] += values

    def among(self, entries: Indices) -> Floats:
        """Dense matrices, as (points, entries, entries). The entries rise."""
        if len(entries) == self._matrices.shape[1]:
            return self._matrices
        return self._matrices.take(entries, axis=1).take(entries, axis=2)

    def curvature(self, point: Floats, separable: Mask) -> "Curvature":
        """The Hessian of the first point."""
        return Curvature(self._matrices[0], point, separable)


class Curvature:
    """A Hessian H at a point. Among the `separable` parameters, such as one for each bin, it is diagonal."""

    __slots__ = ("_matrix", "_point", "_scale", "_separable")

    def __init__(self, matrix: Floats, point: Floats, separable: Mask) -> None:
        self._matrix, self._point, self._separable = matrix, point, separable
        self._scale: Floats | None = None

    @property
    def diagonal(self) -> Floats:
        return self._matrix.diagonal()

    @property
    def scale(self) -> Floats:
        """√|Hᵢᵢ|, the inverse of a conditional error, which frees steps and damping from the parameters' units."""
        if self._scale is None:
            self._scale = natural_scale(self._matrix.diagonal(), self._point)
        return self._scale

    def matvec(self, vector: Floats) -> Floats:
        return self._matrix @ vector

    def row(self, position: int) -> Floats:
        return self._matrix[position]

    def among(self, entries: Indices | Mask) -> Floats:
        return self._matrix[np.ix_(entries, entries)]

    def factor(self, active: Mask, damping: float = 0.0, scale: Floats | None = None) -> "Factor":
        """Of H + damping × diag(scale²) among the active parameters."""
        lift = damping * (self.scale if scale is None else scale) ** 2 if damping else None
        return Factor(self._matrix, active, self._separable, lift)

    def flat_parameters(self, active: Mask, threshold: float) -> Indices:
        """Those in the directions whose eigenvalue, with H scaled to a unit diagonal, is below the threshold."""
        factor = self.factor(active)
        unmeasured = factor.eliminated[self.diagonal[factor.eliminated] <= 0]
        if len(unmeasured) or not np.isfinite(factor.reduced).all():
            return unmeasured
        scale = self.scale[factor.dense]
        levels, directions = np.linalg.eigh(factor.reduced / np.outer(scale, scale))
        shares = (directions[:, levels < threshold] ** 2).sum(axis=1)
        return factor.dense[shares > _LEAST_SHARE * shares.max(initial=0)]


def natural_scale(diagonal: Floats, point: Floats) -> Floats:
    """√|Hᵢᵢ|. A parameter without curvature has only its value to tell its units."""
    size = np.abs(diagonal)
    if np.count_nonzero(size) == size.size:
        return np.sqrt(size)
    return np.where(size > 0, np.sqrt(size), 1 / np.where(point == 0, 1.0, np.abs(point)))


class Factor:
    """The Cholesky factor of H + diag(lift) among `active`; the other parameters do not move.

    Many separable parameters s are first eliminated from the dense ones d: H_dd − H_ds diag(H_ss)⁻¹ H_sd.
    """

    def __init__(self, matrix: Floats, active: Mask, separable: Mask, lift: Floats | None) -> None:
        self._size = len(active)
        self.dense: Indices = active.nonzero()[0]
        self.eliminated: Indices = self.dense[:0]
        if len(self.dense) >= _WORTH_ELIMINATING and np.count_nonzero(active & separable) >= _WORTH_ELIMINATING:
            self.dense, self.eliminated = np.flatnonzero(active & ~separable), np.flatnonzero(active & separable)
        self._is_whole = len(self.dense) == self._size > 0
        rows = matrix if self._is_whole else matrix.take(self.dense, axis=0)
        self.reduced = rows.copy() if self._is_whole else rows.take(self.dense, axis=1)
        if lift is not None:
            self.reduced.flat[:: len(rows) + 1] += lift[self.dense]
        self.is_positive = True
        if len(self.eliminated):
            self._pivots = (matrix.diagonal() if lift is None else matrix.diagonal() + lift)[self.eliminated]
            self.is_positive = bool((self._pivots > 0).all())
            cross = rows.take(self.eliminated, axis=1)
            self._response = -cross / np.where(self._pivots > 0, self._pivots, np.inf)  # of the eliminated to the rest
            self.reduced += self._response @ cross.T
        if len(rows):
            self._triangle, failure = lapack.dpotrf(self.reduced.T, lower=True)
            # LAPACK need not notice a NaN.
            self.is_positive &= failure == 0 and math.isfinite(sum(self._triangle.diagonal().tolist()))

    def solve(self, vector: Floats) -> Floats:
        """H⁻¹v, with v and the result over all parameters."""
        if self._is_whole:
            return lapack.dpotrs(self._triangle, vector, lower=True)[0]
        result, dense = np.zeros(self._size), vector[self.dense]
        if len(self.eliminated):
            dense = dense + self._response @ vector[self.eliminated]
        if len(dense):
            result[self.dense] = dense = lapack.dpotrs(self._triangle, dense, lower=True)[0]
        if len(self.eliminated):
            result[self.eliminated] = vector[self.eliminated] / self._pivots + dense @ self._response
        return result

    def covariance(self) -> "Covariance":
        """The inverse. Its root R has a column for each dense parameter, and RᵀHR = 1."""
        lone = np.zeros(self._size)
        inverse = lapack.dtrtri(self._triangle, lower=True)[0].T if len(self.dense) else np.zeros((0, 0))
        if self._is_whole:
            return Covariance(inverse, lone)
        root = np.zeros((self._size, len(inverse)))
        root[self.dense] = inverse
        if len(self.eliminated):
            root[self.eliminated], lone[self.eliminated] = self._response.T @ inverse, 1 / self._pivots
        return Covariance(root, lone)


@dataclass(frozen=True, eq=False)
class Covariance:
    """RRᵀ + diag(lone), kept in that form because it may have thousands of rows. Those of held parameters are 0."""

    root: Floats
    lone: Floats

    @cached_property
    def errors(self) -> Floats:
        return np.sqrt(np.vecdot(self.root, self.root) + self.lone)

    def whitening(self) -> Floats:
        """A square root with a column for every parameter that moves."""
        separate = np.flatnonzero(self.lone)
        return np.hstack([self.root, np.sqrt(self.lone)[:, None] * (np.arange(len(self.lone))[:, None] == separate)])

    def times(self, vectors: Floats) -> Floats:
        """The product with each row of `vectors`."""
        return vectors @ self.root @ self.root.T + vectors * self.lone

    def among(self, entries: Indices) -> Floats:
        root = self.root[entries]
        matrix = root @ root.T
        matrix.flat[:: len(matrix) + 1] += self.lone[entries]
        return matrix

    def propagated(self, jacobian: Floats) -> Floats:
        """√diag(J C Jᵀ), the errors of functions whose Jacobian J is (functions, parameters)."""
        jacobian = np.where(self.errors > 0, jacobian, 0)
        return np.sqrt(((jacobian @ self.root) ** 2).sum(axis=1) + jacobian**2 @ self.lone)
