"""Cholesky factors of the Hessian among some of the parameters."""

import math

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask

_WORTH_ELIMINATING = 48


class Factor:
    """Solves with H + damping × diag(scale²) among `active`; the other parameters do not move.

    Many separable parameters, such as one for each bin, are first eliminated by a Schur complement.
    """

    def __init__(self, hessian: Floats, active: Mask, separable: Mask, scale: Floats, damping: float = 0.0) -> None:
        self.size = len(active)
        self.dense: Indices = active.nonzero()[0]
        self.eliminated: Indices = self.dense[:0]
        if len(self.dense) >= _WORTH_ELIMINATING and np.count_nonzero(active & separable) >= _WORTH_ELIMINATING:
            self.dense, self.eliminated = np.flatnonzero(active & ~separable), np.flatnonzero(active & separable)
        self._is_whole = len(self.dense) == self.size > 0
        rows = hessian if self._is_whole else hessian.take(self.dense, axis=0)
        matrix = rows.copy() if self._is_whole else rows.take(self.dense, axis=1)
        if damping:
            matrix.flat[:: len(matrix) + 1] += damping * scale[self.dense] ** 2
        self.is_positive = True
        if len(self.eliminated):
            self._pivots = hessian.diagonal()[self.eliminated] + damping * scale[self.eliminated] ** 2
            self.is_positive = bool((self._pivots > 0).all())
            cross = rows.take(self.eliminated, axis=1)
            self._response = -cross / np.where(self._pivots > 0, self._pivots, np.inf)  # of the eliminated to the rest
            matrix += self._response @ cross.T
        self.reduced = matrix
        if len(matrix):
            self._triangle, failure = lapack.dpotrf(matrix.T, lower=True)
            # LAPACK need not notice a NaN.
            self.is_positive &= failure == 0 and math.isfinite(sum(self._triangle.diagonal().tolist()))

    def solve(self, vector: Floats) -> Floats:
        if self._is_whole:
            return lapack.dpotrs(self._triangle, vector, lower=True)[0]
        result = np.zeros(self.size)
        dense = vector[self.dense]
        if len(self.eliminated):
            dense = dense + self._response @ vector[self.eliminated]
        if len(dense):
            result[self.dense] = dense = lapack.dpotrs(self._triangle, dense, lower=True)[0]
        if len(self.eliminated):
            result[self.eliminated] = vector[self.eliminated] / self._pivots + dense @ self._response
        return result

    def spread(self, moves: Floats) -> Floats:
        """Columns of moves of the dense parameters as moves of all, with the eliminated ones following."""
        if self._is_whole:
            return moves
        result = np.zeros((self.size, moves.shape[1]))
        result[self.dense] = moves
        if len(self.eliminated):
            result[self.eliminated] = self._response.T @ moves
        return result

    def whitening(self) -> Floats:
        """Directions W, one for each dense parameter, with WᵀHW = 1."""
        if not len(self.dense):
            return np.zeros((self.size, 0))
        return self.spread(lapack.dtrtri(self._triangle, lower=True)[0].T)

    def lone_variances(self) -> Floats:
        """The inverse is WWᵀ with this added to its diagonal."""
        variances = np.zeros(self.size)
        if len(self.eliminated):
            variances[self.eliminated] = 1 / self._pivots
        return variances


def natural_scale(hessian: Floats, point: Floats) -> Floats:
    """The inverse of a typical step of each parameter, which makes damping independent of units."""
    diagonal = np.abs(hessian.diagonal())
    if np.count_nonzero(diagonal) == len(diagonal):
        return np.sqrt(diagonal)
    return np.where(diagonal > 0, np.sqrt(diagonal), 1 / np.where(point == 0, 1.0, np.abs(point)))
