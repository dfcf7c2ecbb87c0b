"""Losses that give outliers less say than their squares would. They are not likelihoods, so errors are sandwiches."""

import numpy as np
from scipy.special import ndtri

from likespec.arrays import Floats
from likespec.model.channels.least_squares.weighted import LeastSquares, Measurements
from likespec.model.parameters import ParameterTable
from likespec.model.poisson import Loss
from likespec.model.term import Evaluation, Order
from likespec.spec.types import GaussianChannel

_SHARP = 0.05  # of the scatter among neighbouring rows; a smaller δ is a corner that a fit approaches in stages
_ENOUGH_WITHIN = 100  # rows within δ for each parameter; their count then gives the curvature to 10%
_UNIT_SHARE = 0.01  # of the data's spread: a guess at the residuals where no σ is given
_ROUNDING = 1e-13  # of the largest datum; a narrower corner cannot be resolved
_TIED = 1e-6  # of the mean residual; quantiles that are closer than this are ties
_LEAST_RESIDUAL = 1e-15  # keeps the density of a perfect fit finite
_NORMAL_REACH, _NORMAL_NODES = (
    8,
    16000,
)  # of a mean over a normal z: past all its weight, in steps that resolve a corner
_WIDEST_BAND = 0.3  # with few rows, the rule for the bandwidth would reach into the tails


def huber(z: Floats, delta: float) -> Loss:
    """z²/2 for |z| ≤ δ, and δ (|z| − δ/2) beyond."""
    slope = np.clip(z, -delta, delta)
    return Loss(slope * (z - slope / 2), slope, 1.0 * (np.abs(z) <= delta))


def pseudo_huber(z: Floats, delta: float) -> Loss:
    """δ² (√(1 + z²/δ²) − 1), written so that it keeps its digits near 0."""
    root = np.hypot(1, z / delta)
    return Loss(z * (z / (root + 1)), z / root, root**-3)


class RobustLoss(LeastSquares):
    """Σ ρ(z) with z = (f − y)/σ. Asimov data have no scatter, so their errors are those for normal residuals."""

    has_sandwich = True

    def __init__(self, channel: GaussianChannel, table: ParameterTable) -> None:
        super().__init__(channel, table)
        self._rho, self.measurements = huber if channel.loss == "huber" else pseudo_huber, None
        self.delta = 0.0 if channel.loss == "absolute" else channel.delta
        self.not_a_likelihood = f"channel '{self.name}' has the robust loss '{channel.loss}'"
        self._weight = 1.0
        if channel.sigma is None:
            self.notes += (f"channel '{self.name}' has no 'sigma', so its loss acts on the residuals as they are",)
        with np.errstate(all="ignore"):
            scaled = (self.observed.measured * self._whitening(table.start))[0]
            roughness = np.median(np.abs(scaled - (np.roll(scaled, 1) + np.roll(scaled, -1)) / 2))
            self.has_kinks = not self.delta or bool(self.delta < _SHARP * roughness)
            self._unit = _UNIT_SHARE * float(scaled.std()) if channel.sigma is None else 1.0 * self.has_kinks

    def stand_alone(self) -> None:
        """A common factor then moves no result, but frees the tolerances of the fit from the units and from δ."""
        if self._unit:
            self._weight = 1 / float(self._loss(np.array([self._unit])).value[0])

    def _loss(self, z: Floats, width: float = 0.0) -> Loss:
        """A width above δ rounds the corner off further, and keeps the slope far from it."""
        width = max(width, self.delta)
        return Loss(*(part * (self.delta / width) for part in self._rho(z, width)))

    def _curvature(self, z: Floats, loss: Loss, width: float, order: Order) -> Floats:
        """For the Gauss-Newton order, that of the parabola about 0 which touches the loss at z and lies above it.

        In a corner that is not rounded off it is zero or huge, so its expectation stands in.
        """
        if self.has_kinks and not width:
            return np.array([[self._normal_means(self._normal_scale(row))[0]] for row in z])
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

    def _normal_means(self, scale: float = 1.0) -> tuple[float, float]:
        """E ρ″ and E ρ′² for a normal z of this standard deviation; the first is E zρ′/scale² by Stein's lemma."""
        z = np.linspace(-_NORMAL_REACH, _NORMAL_REACH, _NORMAL_NODES)
        slope, density = self._loss(scale * z).slope, np.exp(-(z**2) / 2)
        return float(np.average(z * slope, weights=density)) / scale, float(np.average(slope**2, weights=density))

    def _normal_scale(self, z: Floats) -> float:
        """The standard deviation of the normal distribution that is as dense at 0 as these residuals."""
        return 1 / (np.sqrt(2 * np.pi) * density_at_median(z, len(self.columns)))

    def _narrow_scale(self, point: Floats, data: Measurements) -> float | None:
        """That scale, if δ is so narrow that the few rows within it say little of E ρ″."""
        scale = self._normal_scale(z := self.residuals(point, data))
        is_narrow = self.delta < _band(self.size) * np.sqrt(2 * np.pi) * scale
        is_sparse = np.count_nonzero(np.abs(z) < self.delta) < min(_ENOUGH_WITHIN * len(self.columns), self.size / 2)
        return scale if is_narrow and is_sparse else None

    def kink_width(self, point: Floats, data: Measurements, share: float) -> float:
        sizes = np.sort(np.abs(self.residuals(point, data)))
        typical = np.median(sizes[min(len(self.columns), self.size - 1) :]) or sizes.mean()
        rounding = _ROUNDING * np.abs(data.measured * self._whitening(point)).max()
        return max(share * typical, rounding) or 1.0

    def _add_weighted(self, theta: Floats, weights: Floats | float, total: Evaluation) -> None:
        jacobian = self._expand(theta, Order.GRADIENT).jacobian
        self._add_products(jacobian, self._weights(theta, total) ** 2 * weights, total)

    def add_sensitivity(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        if scale := 1.0 if data.scatter is not None else self._narrow_scale(theta[0], data):
            self._add_weighted(theta, self._weight * self._normal_means(scale)[0], total)
        else:  # a width of δ changes nothing, but asks for each row's own curvature
            total.relaxation = total.relaxation._replace(kink_widths={self: self.delta})
            self.add(theta, data, total)

    def add_score_variance(self, theta: Floats, data: Measurements, total: Evaluation) -> None:
        squares = self._normal_means()[1] if data.scatter is not None else self._squared_slopes(theta[0], data)
        self._add_weighted(theta, self._weight**2 * squares, total)

    def _squared_slopes(self, point: Floats, data: Measurements) -> Floats | float:
        if scale := self._narrow_scale(point, data):
            return self._normal_means(scale)[1]
        return self._loss(self.residuals(point, data)).slope ** 2

    def score_inflation(self, point: Floats, data: Measurements, leverage: float) -> float:
        dof = self._degrees_of_freedom(leverage)
        return 1.0 if data.scatter is not None or self._narrow_scale(point, data) else self.size / dof

    def constant(self, point: Floats, data: Measurements) -> Floats:
        return np.full(1, np.nan)


class AbsoluteLoss(RobustLoss):
    """Σ |z|. A fit follows the minimum of Σ √(z² + ε²) as ε falls to nothing, and so ends in the kinks."""

    def _loss(self, z: Floats, width: float = 0.0) -> Loss:
        if not width:
            return Loss(np.abs(z), np.sign(z))
        return Loss(*(part / width for part in pseudo_huber(z, width)))


def _band(rows: int) -> float:
    """The share of rows on either side of the median that measure the density there.

    It is the bandwidth of Hall and Sheather (JRSS B 50 (1988) 381).
    """
    return min(0.9716 * rows ** (-1 / 3), _WIDEST_BAND)


def density_at_median(residuals: Floats, fitted: int) -> float:
    """Siddiqui's quotient of quantiles.

    The numerator is that of a normal distribution, for which the quotient then has no bias however wide the band.
    The fit passes exactly through as many rows as it has parameters; those would feign a peak, and are left out.
    """
    rest = residuals[np.argsort(np.abs(residuals))[min(fitted, max(len(residuals) - 2, 0)) :]]
    for reach in (_band(len(rest)), 0.5 - 0.25 / len(rest)):  # the second, if ties fill the first
        low, high = np.quantile(rest, [0.5 - reach, 0.5 + reach])
        if high - low > _TIED * np.abs(rest).mean():
            return float(2 * ndtri(0.5 + reach) / np.sqrt(2 * np.pi) / (high - low))
    return 1 / (float(np.abs(rest).mean()) or _LEAST_RESIDUAL)
