"""Pull terms. Their auxiliary observations are data, so they move with Asimov data and toys."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from likespec.arrays import Floats, Indices
from likespec.model import poisson
from likespec.model.parameters import ParameterTable, block, selector
from likespec.model.term import Data, Evaluation, Order, Term
from likespec.spec.types import Correlation, LogNormalPull, NormalPull, PoissonPull

_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


class _Independent(Term):
    """Pull terms that each hold one entry."""

    def __init__(self, entries: Indices, auxiliary: Floats) -> None:
        self.parameters = self.separable = entries
        self.measurements = len(entries)
        self.observed = {"auxiliary": auxiliary[None]}
        self._own = selector(entries)

    def _add(self, total: Evaluation, value: Floats, slope: Floats, curvature: Floats) -> None:
        total.value += value.sum(axis=1)
        if total.order >= Order.GRADIENT:
            total.gradient[:, self._own] += slope
        if total.order >= Order.POSITIVE:
            total.hessian[:, self.parameters, self.parameters] += curvature


class NormalPulls(_Independent):
    """Normal(a | θ, σ), where σ may differ for θ above and below a."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, sigma_above: Floats) -> None:
        super().__init__(entries, mean)
        self._below, self._above = sigma, sigma_above
        self._precision = sigma**-2.0 if np.array_equal(sigma, sigma_above) else None

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        offset = theta[:, self._own] - data["auxiliary"]
        precision = self._precision
        if precision is None:
            precision = np.where(offset > 0, self._above, self._below) ** -2.0
        slope = offset * precision
        self._add(total, 0.5 * offset * slope, slope, precision)

    def constant(self, data: Data) -> Floats:
        return np.sum(np.log((self._below + self._above) / 2) + _HALF_LOG_TWO_PI, keepdims=True)

    def asimov(self, point: Floats) -> Data:
        return {"auxiliary": point[None, self._own]}

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        offset = generator.standard_normal((count, len(self.parameters)))
        if self._precision is not None:
            return {"auxiliary": point[self._own] - offset * self._below}
        is_above = generator.random(offset.shape) * (self._below + self._above) < self._above
        return {"auxiliary": point[self._own] - np.abs(offset) * np.where(is_above, self._above, -self._below)}


class LogNormalPulls(_Independent):
    """Normal(ln a | ln θ, ln κ)."""

    def __init__(self, entries: Indices, median: Floats, kappa: Floats) -> None:
        super().__init__(entries, median)
        self._sigma = np.abs(np.log(kappa))

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        own = theta[:, self._own]
        offset = np.log(own / data["auxiliary"])
        bend = 1 - offset if total.order is Order.HESSIAN else 1
        precision = self._sigma**-2.0
        self._add(total, 0.5 * precision * offset**2, precision * offset / own, precision * bend / own**2)

    def constant(self, data: Data) -> Floats:
        return np.sum(np.log(self._sigma) + _HALF_LOG_TWO_PI, keepdims=True)

    def asimov(self, point: Floats) -> Data:
        return {"auxiliary": point[None, self._own]}

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        return {"auxiliary": point[self._own] * generator.lognormal(0, self._sigma, (count, len(self._sigma)))}


class PoissonPulls(_Independent):
    """Poisson(a | τθ)."""

    def __init__(self, entries: Indices, count: Floats, observed: Floats) -> None:
        super().__init__(entries, observed)
        self._count = count

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        loss = poisson.loss(data["auxiliary"], theta[:, self._own] * self._count, total.order)
        self._add(total, loss.value, loss.slope * self._count, loss.curvature * self._count**2)

    def constant(self, data: Data) -> Floats:
        return poisson.saturated(data["auxiliary"]).sum(axis=1)

    def asimov(self, point: Floats) -> Data:
        return {"auxiliary": point[None, self._own] * self._count}

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        return {"auxiliary": poisson.draw(point[self._own] * self._count, count, generator)}


class CorrelatedPulls(Term):
    """Normal(a | θ, Σ) for several entries together."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, correlation: Floats) -> None:
        self.parameters = entries
        self.measurements = len(entries)
        self.observed = {"auxiliary": mean[None]}
        self.factor = sigma[:, None] * linalg.cholesky(correlation, lower=True)
        self._precision = linalg.cho_solve((self.factor, True), np.eye(len(entries)))
        self._block = block(entries, entries)

    def add(self, theta: Floats, data: Data, total: Evaluation) -> None:
        offset = theta[:, self.parameters] - data["auxiliary"]
        slope = offset @ self._precision
        total.value += 0.5 * (offset * slope).sum(axis=1)
        if total.order >= Order.GRADIENT:
            total.gradient[:, self.parameters] += slope
        if total.order >= Order.POSITIVE:
            total.hessian[self._block] += self._precision

    def constant(self, data: Data) -> Floats:
        return np.sum(np.log(np.diag(self.factor)) + _HALF_LOG_TWO_PI, keepdims=True)

    def asimov(self, point: Floats) -> Data:
        return {"auxiliary": point[None, self.parameters]}

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Data:
        offset = generator.standard_normal((count, len(self.parameters))) @ self.factor.T
        return {"auxiliary": point[self.parameters] + offset}


def pull_terms(table: ParameterTable, correlations: Sequence[Correlation]) -> list[Term]:
    """One term for each family of pulls, and one for each block of correlated ones."""
    first, second, above = np.full((3, len(table)), np.nan)
    family = np.zeros(len(table), dtype=object)
    for parameter in table.declared:
        span, pull = table.span(parameter.name), parameter.pull
        family[span] = type(pull)
        if isinstance(pull, NormalPull):
            first[span], second[span] = pull.mean, pull.sigma
            above[span] = pull.sigma if pull.sigma_above is None else pull.sigma_above
        elif isinstance(pull, LogNormalPull):
            first[span], second[span] = pull.median, pull.kappa
        elif isinstance(pull, PoissonPull):
            first[span], second[span] = pull.count, pull.observed
    terms: list[Term] = []
    for correlation in correlations:
        own = np.array([table.index[name] for name in correlation.entries])
        terms.append(CorrelatedPulls(own, first[own], second[own], correlation.matrix))
        family[own] = None
    if len(own := np.flatnonzero(family == NormalPull)):
        terms.append(NormalPulls(own, first[own], second[own], above[own]))
    if len(own := np.flatnonzero(family == LogNormalPull)):
        terms.append(LogNormalPulls(own, first[own], second[own]))
    if len(own := np.flatnonzero(family == PoissonPull)):
        terms.append(PoissonPulls(own, first[own], second[own]))
    return terms


def priors(table: ParameterTable) -> tuple[Floats, Floats]:
    """The centre and width that each entry's pull term alone would give; NaN for an entry without one."""
    centre, width = np.full((2, len(table)), np.nan)
    for parameter in table.declared:
        span, pull = table.span(parameter.name), parameter.pull
        if isinstance(pull, NormalPull):
            centre[span] = pull.mean
            width[span] = pull.sigma if pull.sigma_above is None else (pull.sigma + pull.sigma_above) / 2
        elif isinstance(pull, LogNormalPull):
            centre[span], width[span] = pull.median, pull.median * np.abs(np.log(pull.kappa))
        elif isinstance(pull, PoissonPull):
            centre[span] = pull.observed / pull.count
            width[span] = np.sqrt(np.where(pull.observed > 0, pull.observed, 1)) / pull.count
    return centre, width
