"""Ordinary least squares: all rows share one σ, which is not known.

Profiling σ out of the normal likelihood leaves (n/2) ln RSS. That has the minimum of RSS, does not depend on the
units, and beside other terms gives the channel the weight n/RSS that its own scatter earns it.
"""

import numpy as np

from likespec.arrays import Floats
from likespec.model.channels.least_squares.weighted import LeastSquares
from likespec.model.parameters import ParameterTable
from likespec.model.term import Data, Evaluation, Order
from likespec.problems import InferenceError
from likespec.spec.types import GaussianChannel

_RESOLUTION = 1e-9  # of the data's size. Added to the scatter in quadrature, it keeps a perfect fit finite


class OrdinaryLeastSquares(LeastSquares):
    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self.measurements = None
        measured = self.observed["measured"][0]
        self._floor = _RESOLUTION**2 * (float(measured @ measured) or 1.0)
        self.not_a_likelihood = (
            f"channel '{self.name}' gives no errors, so that their size is estimated from its residuals "
            "(give 'sigma', or make it a parameter with 'method: likelihood')"
        )
        self.notes = (f"channel '{self.name}' is fitted by ordinary least squares: σ comes from its residuals",)

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        plain = Evaluation(theta, total.order)
        super().add(theta, data, plain)
        squares = 2 * plain.value + self._floor
        total.value += 0.5 * self.size * np.log(squares / self.size)
        weight = self.size / squares[:, None]
        if total.order >= Order.GRADIENT:
            gradient = weight * plain.gradient
            total.gradient += gradient
        if total.order >= Order.POSITIVE:
            total.hessian += weight[:, :, None] * plain.hessian
        if total.order is Order.HESSIAN:
            total.hessian -= 2 / self.size * gradient[:, :, None] * gradient[:, None]

    def add_sensitivity(self, theta: Floats, data: Data, total: Evaluation) -> None:
        total.hessian += self._positive_hessian(theta, data)

    def add_score_variance(self, theta: Floats, data: Data, total: Evaluation) -> None:
        squares = self._residual_sum(theta[0], data)
        total.hessian += self._positive_hessian(theta, data) * (squares / (squares + self._floor))

    def score_inflation(self, leverage: float) -> float:
        return self.size / self._degrees_of_freedom(leverage)

    def scatter(self, point: Floats, data: Data, leverage: float) -> tuple[float, float]:
        """The residual σ and its degrees of freedom, n − p."""
        dof = self._degrees_of_freedom(leverage)
        return float(np.sqrt(self._residual_sum(point, data) / dof)), dof

    def is_perfect(self, point: Floats, data: Data) -> bool:
        """Whether the residuals are too small for the value to be −ln L."""
        return self._residual_sum(point, data) < 1e3 * self._floor

    def _residual_sum(self, point: Floats, data: Data) -> float:
        return float(np.square(self.residuals(point, data)).sum())

    def constant(self, data: Data) -> Floats:
        return np.array([0.5 * self.size * (np.log(2 * np.pi) + 1)])

    def asimov(self, point: Floats) -> Data:
        raise InferenceError(f"there are no Asimov data, since {self.not_a_likelihood}")

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        raise InferenceError(f"no data can be drawn, since {self.not_a_likelihood}")
