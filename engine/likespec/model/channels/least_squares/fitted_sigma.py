"""The full normal likelihood where σ depends on parameters: ½ rᵀC⁻¹r + ½ ln det C, with C = covariance + diag σ²."""

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.least_squares import noise
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements, sigma_of
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order
from likespec.spec.types import GaussianChannel


class FittedSigma(LeastSquares):
    """With P = C⁻¹, a = P r and K = ∂σ², the gradient is Jᵀa + ½ Kᵀ(diag P − a²)."""

    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self.measurements = None  # a saturated model would shrink σ to nothing
        self._variance = Vector(sigma_of(channel) ** 2, self.size, self.columns)

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        columns = theta[:, self.columns.selector]
        model, variance = self._expand(theta, total.order), self._variance.at(columns, total.order.derivatives)
        precision, diagonal, half_log_det = self._precision(self.sigma.at(columns, 0).value)
        misses = model.value - data.measured
        slope = noise.times(precision, misses[:, :, None])[:, :, 0]
        total.value += 0.5 * np.vecdot(slope, misses) + half_log_det
        self._add_slopes(model, slope, total)
        variance_slope, curvature = 0.5 * (diagonal - slope**2), precision**2 * 0.5
        if total.order is Order.HESSIAN:
            curvature = -curvature
        if data.scatter is not None:  # rows on the model alone would drive σ to 0
            product = precision * data.scatter
            total.value += 0.5 * product.reshape(len(product), -1).sum(axis=1)
            squares = product * precision if precision.ndim == 2 else precision @ data.scatter @ precision
            variance_slope -= 0.5 * (squares if squares.ndim == 2 else np.einsum("tii->ti", squares))
            curvature = curvature + precision * squares if total.order is Order.HESSIAN else curvature
        self._add_slopes(variance, variance_slope, total)
        if total.order >= Order.GAUSS_NEWTON:
            is_exact = total.order is Order.HESSIAN
            moves = model.jacobian - slope[:, :, None] * variance.jacobian if is_exact else model.jacobian
            spreads = variance.jacobian.mT @ noise.times(curvature, variance.jacobian)
            hessian = moves.mT @ noise.times(precision, moves) + spreads
            total.hessian.add(self.columns.block, hessian)

    def _precision(self, sigma: Floats) -> tuple[Floats, Floats, Floats]:
        """P as (points, rows, rows), or as its diagonal if there is no covariance; that diagonal; and ½ ln det C."""
        if self.covariance is None:
            return sigma**-2.0, sigma**-2.0, np.log(sigma).sum(axis=1)
        roots = np.concatenate([noise.whitening(row, self.covariance) for row in sigma])
        precision = roots.mT @ roots
        return precision, np.einsum("tii->ti", precision), -np.log(np.einsum("tii->ti", roots)).sum(axis=1)

    def sample_size(self, data: Measurements) -> float:
        return self.size

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return np.array([0.5 * self.size * np.log(2 * np.pi)])
