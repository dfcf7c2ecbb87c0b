"""Hessians: what others may ask of one, and the dense sort. `sparse_curvature` has the other."""

import math
from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.cells import Cells
from likespec.numerics.covariance import Covariance, DenseRoot
from likespec.problems import InferenceError

MAX_CELLS = 150_000_000  # of one matrix, or 1.2 GB; a fit holds a few at once
LEAST_SHARE = 1e-3  # of the largest; a parameter with a smaller share in a flat direction is not blamed
_FLAT_UP_TO = 400  # parameters; for more, the flat indices of a block take too much memory to keep
_WORTH_ELIMINATING = 48  # separable parameters; for fewer, one dense Cholesky factor is faster
SLIGHT_DAMPING, FAINT_DAMPING = 1e-9, 1e-10  # either lifts a flat direction above rounding, and hardly moves others


def check_cells(count: int) -> None:
    if count > MAX_CELLS:
        raise InferenceError(
            f"this needs a matrix of {count:,} entries among the parameters, more than the limit of {MAX_CELLS:,}: "
            "too many of them are coupled to each other. Fix or merge some"
        )


class HessianSum(ABC):
    """The Hessians at a batch of points, while the terms add to them."""

    __slots__ = ()

    @abstractmethod
    def add(self, where: Cells, values: Floats) -> None:
        """All that is added must be symmetric in sum."""

    @abstractmethod
    def among(self, entries: Indices) -> Floats:
        """Dense matrices, as (points, entries, entries). The entries rise."""

    @abstractmethod
    def curvature(self, point: Floats, separable: Mask) -> "Curvature":
        """The Hessian of the first point. Among `separable` parameters, such as one for each bin, it is diagonal."""


class Factor(Protocol):
    """The Cholesky factor of a Hessian among some active parameters; the others do not move."""

    is_positive: bool

    def solve(self, vector: Floats) -> Floats:
        """H⁻¹v, with v and the result over all parameters."""

    def covariance(self) -> Covariance:
        """The inverse. Its root R has RᵀHR = 1."""


class Curvature(ABC):
    """A Hessian H at a point."""

    __slots__ = ("_point", "_scale", "diagonal")

    def __init__(self, diagonal: Floats, point: Floats) -> None:
        self.diagonal, self._point = diagonal, point
        self._scale: Floats | None = None

    @property
    def scale(self) -> Floats:
        """√|Hᵢᵢ|, the inverse of a conditional error, which frees steps and damping from the parameters' units."""
        if self._scale is None:
            self._scale = natural_scale(self.diagonal, self._point)
        return self._scale

    def factor(self, active: Mask, damping: float = 0.0, scale: Floats | None = None) -> Factor:
        """Of H + damping × diag(scale²) among the active parameters."""
        return self._factor(active, damping * (self.scale if scale is None else scale) ** 2 if damping else None)

    @abstractmethod
    def _factor(self, active: Mask, lift: Floats | None) -> Factor: ...

    @abstractmethod
    def matvec(self, vector: Floats) -> Floats: ...

    @abstractmethod
    def row(self, position: int) -> Floats: ...

    @abstractmethod
    def among(self, entries: Indices | Mask) -> Floats: ...

    @abstractmethod
    def flat_parameters(self, active: Mask, threshold: float) -> Indices:
        """Those in the directions whose eigenvalue, with H scaled to a unit diagonal, is below the threshold."""


class DenseHessianSum(HessianSum):
    __slots__ = ("_matrices",)

    def __init__(self, points: int, size: int) -> None:
        self._matrices = np.zeros((points, size, size))

    def add(self, where: Cells, values: Floats) -> None:
        points, size, _ = self._matrices.shape
        if points == 1 and where.is_scattered and size <= _FLAT_UP_TO:
            self._matrices.ravel()[where.flat(size)] += values.ravel()
        else:
            self._matrices[where.index] += values

    def among(self, entries: Indices) -> Floats:
        if len(entries) == self._matrices.shape[1]:
            return self._matrices
        return self._matrices.take(entries, axis=1).take(entries, axis=2)

    def curvature(self, point: Floats, separable: Mask) -> Curvature:
        return DenseCurvature(self._matrices[0], point, separable)


class DenseCurvature(Curvature):
    __slots__ = ("_matrix", "_separable")

    def __init__(self, matrix: Floats, point: Floats, separable: Mask) -> None:
        super().__init__(matrix.diagonal(), point)
        self._matrix, self._separable = matrix, separable

    def matvec(self, vector: Floats) -> Floats:
        if math.isfinite((product := self._matrix @ vector).sum()):
            return product
        return self._matrix[:, vector != 0] @ vector[vector != 0]  # one that is held need not have derivatives

    def row(self, position: int) -> Floats:
        return self._matrix[position]

    def among(self, entries: Indices | Mask) -> Floats:
        return self._matrix[np.ix_(entries, entries)]

    def _factor(self, active: Mask, lift: Floats | None) -> Factor:
        return _DenseFactor(self._matrix, active, self._separable, lift)

    def flat_parameters(self, active: Mask, threshold: float) -> Indices:
        factor = _DenseFactor(self._matrix, active, self._separable, None)
        unmeasured = factor.eliminated[self.diagonal[factor.eliminated] <= 0]
        if len(unmeasured) or not np.isfinite(factor.reduced).all():
            return unmeasured
        scale = self.scale[factor.dense]
        levels, directions = np.linalg.eigh(factor.reduced / np.outer(scale, scale))
        shares = (directions[:, levels < threshold] ** 2).sum(axis=1)
        return factor.dense[shares > LEAST_SHARE * shares.max(initial=0)]


def natural_scale(diagonal: Floats, point: Floats) -> Floats:
    """√|Hᵢᵢ|. A parameter without curvature has only its value to tell its units."""
    size = np.abs(diagonal)
    if np.count_nonzero(size) == size.size:
        return np.sqrt(size)
    return np.where(size > 0, np.sqrt(size), 1 / np.where(point == 0, 1.0, np.abs(point)))


class _DenseFactor:
    """Of H + diag(lift).

    Many separable parameters s are first eliminated from the dense ones d: H_dd − H_ds diag(H_ss)⁻¹ H_sd.
    """

    def __init__(self, matrix: Floats, active: Mask, separable: Mask, lift: Floats | None) -> None:
        self._size = len(active)
        self.dense: Indices = active.nonzero()[0]
        self.eliminated: Indices = self.dense[:0]
        if len(self.dense) >= _WORTH_ELIMINATING and np.count_nonzero(active & separable) >= _WORTH_ELIMINATING:
            self.dense, self.eliminated = np.flatnonzero(active & ~separable), np.flatnonzero(active & separable)
        self._is_whole = len(self.dense) == self._size > 0
        if len(self.dense) and self.dense[-1] - self.dense[0] < len(self.dense):  # a run, as when the first is held
            rows = matrix[run := slice(self.dense[0], self.dense[-1] + 1)]
            self.reduced = rows[:, run].copy()
        else:
            rows = matrix.take(self.dense, axis=0)
            self.reduced = rows.take(self.dense, axis=1)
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

    def covariance(self) -> Covariance:
        lone = np.zeros(self._size)
        inverse = lapack.dtrtri(self._triangle, lower=True)[0].T if len(self.dense) else np.zeros((0, 0))
        if self._is_whole:
            return Covariance(DenseRoot(inverse), lone)
        root = np.zeros((self._size, len(inverse)))
        root[self.dense] = inverse
        if len(self.eliminated):
            root[self.eliminated], lone[self.eliminated] = self._response.T @ inverse, 1 / self._pivots
        return Covariance(DenseRoot(root), lone)
