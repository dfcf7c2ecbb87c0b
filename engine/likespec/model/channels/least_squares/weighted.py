"""Least squares with known errors: weighted, generalised, and iteratively reweighted."""

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.model.channels.least_squares import noise
from likespec.model.channels.least_squares.squares import Squares
from likespec.model.channels.rows import RowTerm, with_columns
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Data, Evaluation, Order
from likespec.problems import Problem
from likespec.spec.types import GaussianChannel


def sigma_of(channel: GaussianChannel) -> Node:
    if channel.sigma is None:
        return constant(1.0 if channel.covariance is None else 0.0)
    return with_columns(channel.sigma, channel)


def has_free_sigma(channel: GaussianChannel, table: ParameterTable) -> bool:
    return not table.fixed[Columns(table, [sigma_of(channel)]).indices].all()


class LeastSquares(RowTerm):
    """χ²/2 = |W (f − y)|²/2. Where σ depends on free parameters, W is held during a fit and then refreshed."""

    is_sum_of_squares = True
    has_sandwich = False

    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        sigma = sigma_of(channel)
        super().__init__(channel, channel.size, table, sigma)
        self.measurements: int | None = self.size
        self.covariance = channel.covariance
        is_independent = channel.covariance is None
        self._squares = Squares.where_possible(self.formula, self.size, self.columns) if is_independent else None
        self.sigma = Vector(sigma, self.size, self.columns)
        self._sigma_entries = Columns(table, [sigma]).indices
        self._last: tuple[bytes, Floats] | None = None
        self.is_reweighted = has_free_sigma(channel, table) and channel.method == "irls"
        self.has_moving_weights = len(self._sigma_entries) > 0
        if self.is_reweighted:
            self.notes = (f"channel '{self.name}' is fitted by IRLS: its sigma is held, then updated until it settles",)
            self.not_a_likelihood = (
                f"channel '{self.name}' is fitted by IRLS, as its sigma depends on parameters "
                "('method: likelihood' keeps the ln σ term instead)"
            )
        measured = np.zeros(self.size) if channel.measured is None else np.broadcast_to(channel.measured, self.size)
        with np.errstate(all="ignore"):
            self.observed = {"measured": measured[None], "whitening": self._whitening(table.start)}

    def errors(self, point: Floats) -> Floats:
        """The standard deviation of each row."""
        variance = self._sigma_at(point) ** 2
        return np.sqrt(variance if self.covariance is None else variance + self.covariance.diagonal())

    def _sigma_at(self, point: Floats) -> Floats:
        return self.sigma.at(point[None, self.columns.selector], 0).value[0]

    def _whitening(self, point: Floats) -> Floats:
        """The covariance is factorised again only if a parameter in σ has moved."""
        key, last = point[self._sigma_entries].tobytes(), self._last
        if last is None or last[0] != key:
            self._last = last = key, noise.whitening(self._sigma_at(point), self.covariance)
        return last[1]

    def _in_force(self, theta: Floats, data: Data) -> Data:
        """An inference may give other values to the fixed parameters in σ."""
        if self.is_reweighted or not self.has_moving_weights:
            return data
        return {**data, "whitening": self._whitening(theta[0])}

    def reweighted(self, point: Floats, data: Data) -> Data | None:
        if not self.has_moving_weights:
            return None
        fresh = self._whitening(point)
        is_settled = (np.abs(fresh - data["whitening"]) <= 1e-9 * np.abs(fresh).max(axis=-1, keepdims=True)).all()
        return None if is_settled else {**data, "whitening": fresh}

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        data = self._in_force(theta, data)
        if self._squares and len(theta) == 1:
            sums = self._squares.sums(theta[0], data["measured"][0], data["whitening"][0], total.order)
            total.value[0] += 0.5 * sums[-1, -1]
            if total.order >= Order.GRADIENT:
                total.gradient[0, self.columns.selector] += sums[-1, :-1]
            if total.order >= Order.POSITIVE:
                total.hessian[self.columns.block] += sums[:-1, :-1]
            return
        model = self._expand(theta, total.order)
        pulls = noise.whitened(model.value - data["measured"], data)
        total.value += 0.5 * np.vecdot(pulls, pulls)
        if total.order >= Order.GRADIENT:
            self._add_slopes(model, noise.pulled_back(pulls, data), total)
        if total.order >= Order.POSITIVE:
            jacobian = noise.whitened(model.jacobian, data)
            total.hessian[self.columns.block] += jacobian.swapaxes(1, 2) @ jacobian

    def add_score_variance(self, theta: Floats, data: Data, total: Evaluation) -> None:
        if self.is_reweighted:
            total.hessian += self._positive_hessian(theta, data)
        else:
            self.add(theta, data, total)

    def add_sensitivity(self, theta: Floats, data: Data, total: Evaluation) -> None:
        self.add_score_variance(theta, data, total)

    def constant(self, data: Data) -> Floats:
        return noise.log_norm(data)

    def asimov(self, point: Floats) -> Data:
        return {"measured": self.predicted(point)[None], "whitening": self._whitening(point)}

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        data = LeastSquares.asimov(self, point)
        scatter = noise.coloured(generator.standard_normal((count, self.size)), data)
        return {**data, "measured": data["measured"] + scatter}

    def residuals(self, point: Floats, data: Data) -> Floats:
        """With a covariance, each is the residual of its row given the rows before it."""
        return noise.whitened(data["measured"] - self.predicted(point), {"whitening": self._whitening(point)})[0]

    def fault(self, point: Floats, data: Data) -> Problem | None:
        sigma = self._sigma_at(point)
        is_valid = np.isfinite(sigma) & (sigma > 0 if self.covariance is None else sigma >= 0)
        overflows = ~np.isfinite(self.size * LeastSquares.residuals(self, point, data) ** 2)
        return (
            super().fault(point, data)
            or self._fault_in(~is_valid, "sigma in {} is {:.3g}, not above 0", sigma)
            or self._fault_in(overflows, "the model is so far from {} that the square of the residual overflows")
        )
