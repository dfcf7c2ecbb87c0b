"""Least squares with known errors: weighted, generalised, and iteratively reweighted."""

from dataclasses import dataclass

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, constant
from likespec.model.channels.least_squares import noise
from likespec.model.channels.least_squares.squares import Squares
from likespec.model.channels.rows import RowTerm, with_columns
from likespec.model.fields.formulas import Vector
from likespec.model.parameters import Columns, ParameterTable
from likespec.model.term import Evaluation, Order, Record, TermData
from likespec.problems import Problem
from likespec.spec.types import GaussianChannel


@dataclass(frozen=True, eq=False)
class Measurements(TermData):
    measured: Floats  # (data sets, rows)
    offsets: Floats | None = None  # of columns with errors from their true values, as (data sets, rows, columns)
    scatter: Floats | None = None  # of Asimov data, which lie on the model: the expectation of r² or of r rᵀ


def sigma_of(channel: GaussianChannel) -> Node:
    if channel.sigma is None:
        return constant(1.0 if channel.covariance is None else 0.0)
    return with_columns(channel.sigma, channel)


def scales_of(channel: GaussianChannel) -> list[Node]:
    return [with_columns(part.scale, channel) for part in channel.scaled]


def has_free_sigma(channel: GaussianChannel, table: ParameterTable) -> bool:
    """Whether free parameters move the errors, through σ or the scale of a part of the covariance."""
    return not table.fixed[Columns(table, [sigma_of(channel), *scales_of(channel)]).indices].all()


class LeastSquares(RowTerm[Measurements]):
    """χ²/2 = |W (f − y)|²/2. Where σ depends on free parameters, W is held during a fit and then refreshed."""

    is_sum_of_squares = True

    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        sigma, scales = sigma_of(channel), scales_of(channel)
        super().__init__(channel, channel.size, table, sigma, *scales)
        self.measurements: int | None = self.size
        self.covariance, symbols = channel.covariance, self.formula.symbols
        has_only_scalars = len(symbols) == len(self.columns) and not any(free.size for free in symbols)
        is_plain = has_only_scalars and channel.covariance is None
        self._squares = Squares(self.formula, self.size, self.columns) if is_plain else None
        self.sigma = Vector(sigma, self.size, self.columns)
        vectors = (Vector(scale, self.size, self.columns) for scale in scales)
        self.scaled = [(part.matrix, vector) for part, vector in zip(channel.scaled, vectors, strict=True)]
        self._sigma_entries = Columns(table, [sigma, *scales]).indices
        self._last: tuple[bytes, Floats] | None = None
        self.is_reweighted = channel.method == "irls" and not table.fixed[self._sigma_entries].all()
        if self.is_reweighted:
            self.only_in_weights = np.setdiff1d(self._sigma_entries, Columns(table, [self.formula]).indices)
            errors = "covariance" if scales else "sigma"
            self.notes = (
                f"channel '{self.name}' is fitted by IRLS: its {errors} is held, then updated until it settles",
            )
            self.not_a_likelihood = (
                f"channel '{self.name}' is fitted by IRLS, as its {errors} depends on parameters "
                f"('method: likelihood' keeps the {'determinant' if scales else 'ln σ term'} instead)"
            )
        measured = np.zeros(self.size) if channel.measured is None else np.broadcast_to(channel.measured, self.size)
        self.observed = Measurements(measured[None])

    def _sigma_at(self, point: Floats) -> Floats:
        return self.sigma.at(point[None, self.columns.selector], 0).value[0]

    def _covariance_at(self, point: Floats) -> Floats | None:
        """Without σ²."""
        covariance = self.covariance
        for matrix, scale in self.scaled:
            factors = scale.at(point[None, self.columns.selector], 0).value[0]
            covariance = covariance + matrix * np.outer(factors, factors)
        return covariance

    def _whitening(self, point: Floats) -> Floats:
        """The covariance is factorised again only if a parameter in σ has moved."""
        key, last = point[self._sigma_entries].tobytes(), self._last
        if last is None or last[0] != key:
            self._last = last = key, noise.whitening(self._sigma_at(point), self._covariance_at(point))
        return last[1]

    def _weights(self, theta: Floats, total: Evaluation) -> Floats:
        """W at the point where IRLS holds it. Otherwise only parameters that the whole batch holds fixed are in it."""
        held = total.relaxation.weights_at
        return self._whitening(held if self.is_reweighted and held is not None else theta[0])

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        sums = self._half_squares(theta, data.measured, self._weights(theta, total), total.order)
        total.add(self.columns.selector, self.columns.block, *sums)

    def _half_squares(self, theta: Floats, measured: Floats, weights: Floats, order: Order) -> tuple[Floats, ...]:
        """½ rᵀr with r = W (f − y), then Jᵀr and JᵀJ + Σ rᵢ ∂²rᵢ by the term's columns, as far as the order asks."""
        if self._squares and len(theta) == 1:
            sums = self._squares.sums(theta[0], measured[0], weights[0], order)[None]
            return 0.5 * sums[:, -1, -1], sums[:, -1, :-1], sums[:, :-1, :-1]
        model = self._expand(theta, order)
        pulls = noise.times(weights, model.value - measured)
        gradient = hessian = np.zeros((len(theta), len(self.columns)))
        if order >= Order.GRADIENT:
            model.add_gradient(slopes := noise.pulled_back(weights, pulls), gradient)
        if order >= Order.GAUSS_NEWTON:
            jacobian = noise.times(weights, model.jacobian)
            hessian = jacobian.mT @ jacobian
        if order is Order.HESSIAN:
            model.add_curvature(slopes, hessian)
        return 0.5 * np.vecdot(pulls, pulls), gradient, hessian

    def add_score_variance(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        if not self.is_reweighted:
            return self.add(theta, data, total)
        positive = Evaluation(theta, Order.GAUSS_NEWTON, total.relaxation)
        self.add(theta, data, positive)
        total.hessian.add(self.columns.block, positive.hessian.among(self.parameters))

    def add_sensitivity(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        self.add_score_variance(theta, data, total)

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return noise.log_norm(self._whitening(point))

    def asimov(self, point: Floats) -> Measurements:
        variance, covariance = self._sigma_at(point) ** 2, self._covariance_at(point)
        scatter = variance if covariance is None else covariance + np.diag(variance)
        return Measurements(self.predicted(point)[None], scatter=scatter[None])

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Measurements:
        pulls = generator.standard_normal((count, self.size))
        return Measurements(self.predicted(point) + noise.coloured(self._whitening(point), pulls))

    def expectations(self, theta: Floats, data: Measurements, events: int | None) -> Floats:
        return noise.times(self._whitening(np.median(theta, axis=0)), self._expand(theta, Order.VALUE).value)

    def records(self, data: Measurements) -> dict[str, Record]:
        return {self.name: Record(self.channel.columns, data.measured[0])}

    def plotted(self, point: Floats, data: Measurements) -> tuple[Floats, Floats | None]:
        covariance = self._covariance_at(point)
        variance = self._sigma_at(point) ** 2 + (0 if covariance is None else covariance.diagonal())
        has_errors = self.channel.sigma is not None or self.covariance is not None
        return data.measured[0], np.tile(np.sqrt(variance), (2, 1)) if has_errors else None

    def residuals(self, point: Floats, data: Measurements) -> Floats:
        """With a covariance, each is the residual of its row given the rows before it."""
        return noise.times(self._whitening(point), data.measured - self.predicted(point))[0]

    def fault(self, point: Floats, data: Measurements) -> Problem | None:
        sigma = self._sigma_at(point)
        is_valid = np.isfinite(sigma) & (sigma > 0 if self.covariance is None else sigma >= 0)
        overflows = ~np.isfinite(self.size * LeastSquares.residuals(self, point, data) ** 2)
        return (
            super().fault(point, data)
            or self._fault_in(~is_valid, "sigma in {} is {:.3g}, not above 0", sigma)
            or self._fault_in(overflows, "the model is so far from {} that the square of the residual overflows")
        )
