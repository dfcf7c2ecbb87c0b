"""The errors of a gaussian channel, as the map W that makes residuals independent and of unit variance.

W travels with the data, under the key 'whitening': as a row of 1/σ, or as the inverse of a Cholesky factor.
"""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from likespec.arrays import Floats
from likespec.model.term import Data


def whitening(sigma: Floats, covariance: Floats | None) -> Floats:
    """NaN where the errors are not valid."""
    if covariance is None:
        return np.where(sigma > 0, 1 / sigma, np.nan)[None]
    factor, failure = lapack.dpotrf(covariance + np.diag(sigma**2), lower=True)
    if failure or (sigma < 0).any():
        return np.full((1, *factor.shape), np.nan)
    return lapack.dtrtri(factor, lower=True)[0][None]


def whitened(values: Floats, data: Data) -> Floats:
    """W v, for values or Jacobians with the rows on their second axis."""
    own = data["whitening"]
    if own.ndim == 2:
        return values * (own if values.ndim == 2 else own[:, :, None])
    return values @ own[0].T if values.ndim == 2 else own @ values


def pulled_back(values: Floats, data: Data) -> Floats:
    """Wᵀ v: slopes by whitened residuals as slopes by the model."""
    own = data["whitening"]
    return values * own if own.ndim == 2 else values @ own[0]


def coloured(values: Floats, data: Data) -> Floats:
    """W⁻¹ v."""
    own = data["whitening"]
    return values / own if own.ndim == 2 else linalg.solve_triangular(own[0], values.T, lower=True).T


def log_norm(data: Data) -> Floats:
    """½ ln det(2π C)."""
    own = data["whitening"]
    diagonal = own if own.ndim == 2 else own.diagonal(axis1=1, axis2=2)
    return 0.5 * np.log(2 * np.pi) * diagonal.shape[1] - np.log(diagonal).sum(axis=1)
