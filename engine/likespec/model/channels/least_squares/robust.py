"""Losses that give outliers less say than their squares would. They are not likelihoods, so errors are sandwiches."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from likespec.arrays import Floats
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.parameters import ParameterTable
from likespec.model.poisson import Loss
from likespec.model.term import Evaluation, Order
from likespec.spec.types import GaussianChannel


def huber(z: Floats, delta: float) -> Loss:
    slope = np.clip(z, -delta, delta)
    return Loss(slope * (z - slope / 2), slope, 1.0 * (np.abs(z) <= delta))


def pseudo_huber(z: Floats, delta: float) -> Loss:
    """δ² (√(1 + z²/δ²) − 1), written so that it keeps its digits near 0."""
    root = np.hypot(1, z / delta)
    return Loss(z * (z / (root + 1)), z / root, root**-3)


_LOSSES: dict[str, Callable[[Floats, float], Loss]] = {"huber": huber, "pseudo_huber": pseudo_huber}


class RobustLoss(LeastSquares):
    """Σ ρ(z) with z = (f − y)/σ. Asimov data have no scatter, so their errors are those for normal residuals."""

    has_sandwich = True

    def __init__(self, channel: GaussianChannel, table: ParameterTable, is_alone: bool) -> None:
        super().__init__(channel, table)
        self.kind, self.delta, self.measurements = channel.loss, channel.delta, None
        self.not_a_likelihood = f"channel '{self.name}' has the robust loss '{channel.loss}'"
        self._weight = 1.0
        if channel.sigma is None:
            self.notes += (f"channel '{self.name}' has no 'sigma', so its loss acts on the residuals as they are",)
            spread = float(self.observed.measured.std())
            if is_alone and spread:  # this moves no result, but frees the tolerances of the fit from the units
                self._weight = 1 / float(self._loss(np.array([0.01 * spread])).value[0])

    def _loss(self, z: Floats, width: float = 0.0) -> Loss:
        return _LOSSES[self.kind](z, self.delta)

    def _curvature(self, z: Floats, loss: Loss, width: float, order: Order) -> Floats:
        """For the Gauss-Newton order, that of the parabola about 0 which touches the loss at z and lies above it."""
        return loss.curvature if order is Order.HESSIAN else np.where(z == 0, loss.curvature, loss.slope / z)

    def add(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        inverse, width = self._weights(theta, total), (total.relaxation.kink_widths or {}).get(self, 0.0)
        model = self._expand(theta, total.order)
        z = (model.value - data.measured) * inverse
        loss = self._loss(z, width)
        total.value += self._weight * loss.value.sum(axis=1)
        self._add_slopes(model, self._weight * inverse * loss.slope, total)
        if total.order >= Order.GAUSS_NEWTON:
            curvature = self._curvature(z, loss, width, total.order)
            self._add_products(model.jacobian, self._weight * inverse**2 * curvature, total)

    def _normal_means(self) -> tuple[float, float]:
        """E ρ″ and E ρ′² for a standard normal z; the first is E zρ′ by Stein's lemma."""
        z = np.linspace(-8, 8, 16000)
        slope, density = self._loss(z).slope, np.exp(-(z**2) / 2)
        return float(np.average(z * slope, weights=density)), float(np.average(slope**2, weights=density))

    def _add_weighted(self, theta: Floats, weights: Floats | float, total: Evaluation) -> None:
        self._add_products(
            self._expand(theta, Order.GRADIENT).jacobian, self._weights(theta, total) ** 2 * weights, total
        )

    def add_sensitivity(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        if data.scatter is not None:
            self._add_weighted(theta, self._weight * self._normal_means()[0], total)
        else:
            self.add(theta, data, total)

    def add_score_variance(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        squares = self._normal_means()[1] if data.scatter is not None else self._squared_slopes(theta[0], data)
        self._add_weighted(theta, self._weight**2 * squares, total)

    def _squared_slopes(self, point: Floats, data: Measurements) -> Floats | float:
        return self._loss(self.residuals(point, data)).slope ** 2

    def score_inflation(self, leverage: float) -> float:
        self._degrees_of_freedom(leverage)
        return 1.0

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return np.full(1, np.nan)


class AbsoluteLoss(RobustLoss):
    """Σ |z|. A fit follows the minimum of Σ √(z² + ε²) as ε falls to nothing, and so ends in the kinks."""

    has_kinks = True

    def _loss(self, z: Floats, width: float = 0.0) -> Loss:
        if not width:
            return Loss(np.abs(z), np.sign(z))
        return Loss(*(part / width for part in pseudo_huber(z, width)))

    def _curvature(self, z: Floats, loss: Loss, width: float, order: Order) -> Floats:
        """Without smoothing it is zero or infinite, so its expectation stands in."""
        if width:
            return super()._curvature(z, loss, width, order)
        return np.array([[2 * density_at_median(row, len(self.columns))] for row in z])

    def kink_width(self, point: Floats, data: Measurements, share: float) -> float:
        sizes = np.sort(np.abs(self.residuals(point, data)))
        typical = np.median(sizes[min(len(self.columns), self.size - 1) :]) or sizes.mean()
        rounding = 1e-13 * np.abs(data.measured * self._whitening(point)).max()
        return max(share * typical, rounding) or 1.0

    def _squared_slopes(self, point: Floats, data: Measurements) -> float:
        return 1.0


def density_at_median(residuals: Floats, fitted: int) -> float:
    """Siddiqui's quotient of quantiles, with the bandwidth of Hall and Sheather (JRSS B 50 (1988) 381).

    The numerator is that of a normal law, for which the quotient then has no bias however wide the band.
    The fit passes exactly through as many rows as it has parameters; those would feign a peak, and are left out.
    """
    rest = residuals[np.argsort(np.abs(residuals))[min(fitted, max(len(residuals) - 2, 0)) :]]
    for reach in (
        min(0.9716 * len(rest) ** (-1 / 3), 0.3),
        0.5 - 0.25 / len(rest),
    ):  # the second, if ties fill the first
        low, high = np.quantile(rest, [0.5 - reach, 0.5 + reach])
        if high - low > 1e-6 * np.abs(rest).mean():
            return float(2 * ndtri(0.5 + reach) / np.sqrt(2 * np.pi) / (high - low))
    return 1 / (float(np.abs(rest).mean()) or 1e-15)
