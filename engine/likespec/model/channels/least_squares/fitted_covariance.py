"""The full normal likelihood ½ rᵀC⁻¹r + ½ ln det C, where parameters scale parts of C = C₀ + Σ_k s_k s_kᵀ ∘ M_k."""

import itertools

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order
from likespec.spec.types import GaussianChannel


class FittedCovariance(LeastSquares):
    """With P = C⁻¹, a = P r and Q = P (r rᵀ + scatter) P, the slope by C is G = (P − Q)/2.

    A parameter moves C by Σ_k D_k N_k + transpose, with D_k = diag ∂s_k and N_k = M_k diag s_k. As tr(D X D′ Y) is
    ∂sᵀ (X ∘ Yᵀ) ∂s′, no matrix is formed for each parameter. Matrices are (points, rows, rows).
    """

    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self.measurements = None  # a saturated model would shrink the errors to nothing
        self._parts = [*self.scaled, *([(np.eye(self.size), self.sigma)] if channel.sigma else [])]

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        model, is_exact = self._expand(theta, total.order), total.order is Order.HESSIAN
        roots = np.concatenate([self._whitening(point) for point in theta])
        precision, misses = roots.mT @ roots, model.value - data.measured
        slope = (precision @ misses[:, :, None])[:, :, 0]
        total.value += 0.5 * np.vecdot(slope, misses) - np.log(np.einsum("tii->ti", roots)).sum(axis=1)
        if data.scatter is not None:  # rows on the model alone would drive the errors to 0
            total.value += 0.5 * (precision * data.scatter).sum(axis=(1, 2))
        if total.order is Order.VALUE:
            return
        squares = slope[:, :, None] * slope[:, None]
        squares = squares if data.scatter is None else squares + precision @ data.scatter @ precision
        columns = theta[:, self.columns.selector]
        scales = [scale.at(columns, total.order.derivatives) for _, scale in self._parts]
        halves = [matrix * scale.value[:, None] for (matrix, _), scale in zip(self._parts, scales, strict=True)]
        self._add_slopes(model, slope, total)
        for scale, half in zip(scales, halves, strict=True):
            self._add_slopes(scale, np.vecdot(precision - squares, half), total)
        if total.order is Order.GRADIENT:
            return
        hessian = model.jacobian.mT @ precision @ model.jacobian
        bend = squares - precision / 2 if is_exact else precision / 2
        for (first, n), (second, m) in itertools.product(zip(scales, halves, strict=True), repeat=2):
            traces = (n @ precision) * (bend @ m.mT) + (precision @ m.mT) * (n @ bend)
            traces += (n @ precision @ m.mT) * bend + precision * (n @ bend @ m.mT)
            hessian = hessian + first.jacobian.mT @ traces @ second.jacobian
        for (matrix, _), scale, half in zip(self._parts, scales, halves, strict=True) if is_exact else ():
            moved = (half @ slope[:, :, None]) * scale.jacobian + half.mT @ (slope[:, :, None] * scale.jacobian)
            mixed = model.jacobian.mT @ precision @ moved
            hessian += scale.jacobian.mT @ ((precision - squares) * matrix) @ scale.jacobian - mixed - mixed.mT
        total.hessian.add(self.columns.block, hessian)

    def sample_size(self, data: Measurements) -> float:
        return self.size

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return np.array([0.5 * self.size * np.log(2 * np.pi)])
