"""Cholesky factors of the Hessian among some of the parameters."""

import numpy as np
from scipy.linalg import lapack

from likespec.arrays import Floats, Indices, Mask

_WORTH_ELIMINATING = 48


class Factor:
    """Solves with H + damping × diag(scale²) among `active`; the other parameters do not move.

    Many separable parameters, such as one for each bin, are first eliminated by a Schur complement.
    """

    def __init__(self, hessian: Floats, active: Mask, separable: Mask, scale: Floats, damping: float = 0.0) -> None:
        eliminated = active & separable
        if np.count_nonzero(eliminated) < _WORTH_ELIMINATING:
            eliminated = np.zeros_like(active)
        self.size = len(active)
        self.dense: Indices = np.flatnonzero(active & ~eliminated)
        self.eliminated: Indices = np.flatnonzero(eliminated)
        rows = hessian.take(self.dense, axis=0)
        matrix = rows.take(self.dense, axis=1)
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
            self.is_positive &= failure == 0 and bool(np.isfinite(self._triangle.trace()))

    def solve(self, vector: Floats) -> Floats:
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
    if diagonal.all():
        return np.sqrt(diagonal)
    return np.where(diagonal > 0, np.sqrt(diagonal), 1 / np.where(point == 0, 1.0, np.abs(point)))
