"""The errors of a gaussian channel, as the map W that makes residuals independent and of unit variance.

W is (1, rows) for a row of 1/σ, or (1, rows, rows) for the inverse of a Cholesky factor.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from likespec.arrays import Floats


def whitening(sigma: Floats, covariance: Floats | None) -> Floats:
    """NaN where the errors are not valid."""
    if covariance is None:
        return np.where(sigma > 0, 1 / sigma, np.nan)[None]
    factor, failure = lapack.dpotrf(covariance + np.diag(sigma**2), lower=True)
    if failure or (sigma < 0).any():
        return np.full((1, *factor.shape), np.nan)
    return lapack.dtrtri(factor, lower=True)[0][None]


def times(matrix: Floats, values: Floats) -> Floats:
    """M v, for a matrix stored as W is, and values of (points, rows) or Jacobians of (points, rows, columns)."""
    if matrix.ndim == 2:
        return values * (matrix if values.ndim == 2 else matrix[:, :, None])
    return values @ matrix[0].T if values.ndim == 2 else matrix @ values


def pulled_back(matrix: Floats, values: Floats) -> Floats:
    """Wᵀ v: slopes by whitened residuals as slopes by the model."""
    return values * matrix if matrix.ndim == 2 else values @ matrix[0]


def coloured(matrix: Floats, values: Floats) -> Floats:
    """W⁻¹ v."""
    return values / matrix if matrix.ndim == 2 else linalg.solve_triangular(matrix[0], values.T, lower=True).T


def log_norm(matrix: Floats) -> Floats:
    """½ ln det(2π C)."""
    diagonal = matrix if matrix.ndim == 2 else matrix.diagonal(axis1=1, axis2=2)
    return 0.5 * np.log(2 * np.pi) * diagonal.shape[1] - np.log(diagonal).sum(axis=1)
