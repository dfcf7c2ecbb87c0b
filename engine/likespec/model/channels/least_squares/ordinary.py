"""Ordinary least squares: all rows share one σ, which is not known.

Profiling σ out of the normal likelihood leaves (n/2) ln RSS. That has the minimum of RSS, does not depend on the
units, and beside other terms gives the channel the weight n/RSS that its own scatter earns it.
"""

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order, Scatter
from likespec.problems import InferenceError
from likespec.spec.types import GaussianChannel

_RESOLUTION = 1e-9  # of the data's size. Added to the scatter in quadrature, it keeps a perfect fit finite
_ONLY_ROUNDING = 1e3  # times the floor from that; a smaller RSS is noticeably changed by it


class OrdinaryLeastSquares(LeastSquares):
    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self.measurements, self.unweighted_rows = None, self.size
        measured = self.observed.measured[0]
        self._floor = _RESOLUTION**2 * (float(measured @ measured) or 1.0)
        self.not_a_likelihood = (
            f"channel '{self.name}' gives no errors, so that their size is estimated from its residuals "
            "(give 'sigma', or make it a parameter with 'method: likelihood')"
        )
        self.notes = (f"channel '{self.name}' is fitted by ordinary least squares: σ comes from its residuals",)

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        total.add(self.columns.selector, self.columns.block, *self._log_squares(theta, data, total.order))

    def _log_squares(self, theta: Floats, data: Measurements, order: Order) -> tuple[Floats, Floats, Floats]:
        """(n/2) ln(RSS/n), its gradient g = w Jᵀr with w = n/RSS, and its Hessian w ∂²RSS/2 − 2 g gᵀ/n."""
        value, gradient, hessian = self._half_squares(theta, data.measured, self._whitening(theta[0]), order)
        weight = self.size / (2 * value + self._floor)
        gradient = weight[:, None] * gradient
        if order >= Order.GAUSS_NEWTON:
            hessian = weight[:, None, None] * hessian
        if order is Order.HESSIAN:
            hessian -= 2 / self.size * gradient[:, :, None] * gradient[:, None]
        return -0.5 * self.size * np.log(weight), gradient, hessian

    def add_sensitivity(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        total.hessian.add(self.columns.block, self._log_squares(theta, data, Order.GAUSS_NEWTON)[2])

    def add_score_variance(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        squares, hessian = self._residual_sum(theta[0], data), self._log_squares(theta, data, Order.GAUSS_NEWTON)[2]
        total.hessian.add(self.columns.block, hessian * (squares / (squares + self._floor)))

    def score_inflation(self, point: Floats, data: Measurements, leverage: float) -> float:
        return self.size / self._degrees_of_freedom(leverage)

    def scatter(self, point: Floats, data: Measurements, leverage: float) -> Scatter:
        squares, dof = self._residual_sum(point, data), self._degrees_of_freedom(leverage)
        return Scatter(float(np.sqrt(squares / dof)), dof, squares < _ONLY_ROUNDING * self._floor)

    def _residual_sum(self, point: Floats, data: Measurements) -> float:
        return float(np.square(self.residuals(point, data)).sum())

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return np.array([0.5 * self.size * (np.log(2 * np.pi) + 1)])

    def asimov(self, point: Floats) -> Measurements:
        raise InferenceError(f"there are no Asimov data, since {self.not_a_likelihood}")

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Measurements:
        raise InferenceError(f"no data can be drawn, since {self.not_a_likelihood}")
