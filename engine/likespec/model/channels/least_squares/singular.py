"""Least squares with a singular covariance: the residual is projected off the lost directions.

As many rows then follow from the others. Their rows of the whitening are 0, and WᵀW is the pseudo-inverse.
"""

import numpy as np
from scipy import linalg

from likespec.arrays import Floats, Mask
from likespec.model.channels.least_squares import noise
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.parameters import ParameterTable
from likespec.problems import Problem
from likespec.spec.singularity import rounding
from likespec.spec.types import GaussianChannel

_SLACK = 0.01  # of a standard deviation, and of a gradient's length: predictions are rounded too
_MOST_SIGMAS = 4  # of the variance that rounding may hide in a lost direction, by which data may lie along it
_TIE_BREAK = 1.001  # the weight of the last row over that of the first, so that rounding does not choose among equals


class SingularCovariance(LeastSquares):
    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        assert channel.lost and channel.covariance is not None
        self.lost, self._names = channel.lost, table.names
        vectors, widths = self.lost.vectors, self.lost.widths
        # The rows that weigh most in those directions, and among equals the last.
        pivots = linalg.qr(vectors * np.linspace(1, _TIE_BREAK, channel.size), mode="r", pivoting=True)[1]
        self._kept = kept = np.sort(pivots[len(vectors) :])
        projector = np.eye(channel.size) - (widths[:, None] * vectors.T) @ (vectors / widths)
        total = channel.covariance + np.diag(widths**2 - channel.covariance.diagonal())  # with σ² added
        projected = projector @ total @ projector.T
        self._matrix = np.zeros((1, channel.size, channel.size))
        self._matrix[0, kept] = noise.whitening(np.zeros(len(kept)), projected[np.ix_(kept, kept)])[0] @ projector[kept]
        self._root = projected @ self._matrix[0, kept].T
        super().__init__(channel, table)
        self.measurements = len(kept)
        self.notes = (
            f"the covariance of channel '{self.name}' is singular within the rounding of its entries, so its "
            f"{self.size} rows count as {len(kept)} in the fit and in the degrees of freedom",
        )

    def _whitening(self, point: Floats) -> Floats:
        return self._matrix

    def constant(self, point: Floats, data: Measurements) -> Floats:
        """With the product of the covariance's other eigenvalues for its determinant."""
        heights = linalg.svdvals(self._root)
        return np.log(np.sqrt(2 * np.pi) * heights).sum(keepdims=True)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Measurements:
        scatter = generator.standard_normal((count, len(self._kept))) @ self._root.T
        return Measurements(self.predicted(point) + scatter)

    def residuals(self, point: Floats, data: Measurements) -> Floats:
        """A row that follows from the others has none."""
        return np.where(self._matrix[0].any(axis=1), super().residuals(point, data), np.nan)

    def objection(self, point: Floats, data: Measurements, free: Mask) -> Problem | None:
        assert self.place
        vectors, widths, variances = self.lost.vectors, self.lost.widths, self.lost.variances[:, None]
        model, measured = self.model.at(point[None, self.columns.selector], 1), data.measured[0]
        # The residual, and then the slope by each parameter, in units of the rows' errors.
        moves = np.column_stack([measured - model.value[0], np.where(free[self.parameters], model.jacobian[0], 0)])
        moves, whitening = moves / widths[:, None], self._matrix[0] * widths
        # Rounding also turns a lost direction, most of all towards those of little variance.
        allowed = 2 * variances * np.linalg.norm(whitening.T @ (whitening @ moves), axis=0)
        allowed += _SLACK * np.append(1, np.linalg.norm(moves[:, 1:], axis=0))
        allowed[:, 0] += _MOST_SIGMAS * np.sqrt(variances[:, 0]) + np.minimum(
            np.abs(vectors) @ (rounding(measured) / widths), 1
        )
        for column in np.flatnonzero((np.abs(vectors @ moves) > allowed).any(axis=0))[-1:]:
            name = self._names[self.parameters[column - 1]] if column else None
            cause = f"the model moves along it with '{name}'" if name else "the data differ from the model along it"
            return Problem(
                self.place,
                f"the covariance of channel '{self.name}' is not positive definite: it is singular within the "
                f"rounding of its entries, with no variance in one direction, but {cause}",
                "normalise the model as the data are, leave a row out, or give the covariance with more digits",
            )
        return None
