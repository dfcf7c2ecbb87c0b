"""Constraint terms. Their auxiliary observations a are data, so they move with Asimov data and toys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg

from likespec.arrays import Floats, Indices, Mask
from likespec.model import poisson
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order, Term, TermData
from likespec.numerics.curvature import block, cells, selector
from likespec.spec.types import Correlation, LogNormalPull, NormalPull, PoissonPull

_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Auxiliary(TermData):
    values: Floats  # (data sets, entries)


class _Constraints(Term[Auxiliary]):
    """One for each entry, unless a subclass couples them."""

    def __init__(self, entries: Indices, observed: Floats) -> None:
        self.parameters = self.separable = entries
        self.measurements, self.observed = len(entries), Auxiliary(observed[None])
        self._entries, self._cells = selector(entries), cells(entries, entries)

    def _add(self, total: Evaluation, value: Floats, slope: Floats, curvature: Floats) -> None:
        total.value += value.sum(axis=1)
        if total.order >= Order.GRADIENT:
            total.gradient[:, self._entries] += slope
        if total.order >= Order.GAUSS_NEWTON:
            total.hessian.add(self._cells, curvature)

    def asimov(self, point: Floats) -> Auxiliary:
        return Auxiliary(point[None, self._entries])

    def with_observed(self, data: Auxiliary, entries: Mask) -> Auxiliary:
        return Auxiliary(np.where(entries[self._entries], self.observed.values, data.values))

    def auxiliary(self, data: Auxiliary) -> dict[int, float]:
        return dict(zip(self.parameters.tolist(), data.values[0].tolist(), strict=True))


class NormalConstraints(_Constraints):
    """Normal(a | θ, σ), where σ may differ for θ above and below a."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, sigma_above: Floats) -> None:
        super().__init__(entries, mean)
        self._below, self._above = sigma, sigma_above
        self._precision = sigma**-2.0 if np.array_equal(sigma, sigma_above) else None

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        offset, precision = theta[:, self._entries] - data.values, self._precision
        if precision is None:
            precision = np.where(offset > 0, self._above, self._below) ** -2.0
        slope = offset * precision
        self._add(total, 0.5 * offset * slope, slope, precision)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log((self._below + self._above) / 2) + _HALF_LOG_TWO_PI, keepdims=True)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        offset = generator.standard_normal((count, len(self.parameters)))
        if self._precision is not None:
            return Auxiliary(point[self._entries] - offset * self._below)
        is_above = generator.random(offset.shape) * (self._below + self._above) < self._above
        return Auxiliary(point[self._entries] - np.abs(offset) * np.where(is_above, self._above, -self._below))


class LogNormalConstraints(_Constraints):
    """Normal(ln a | ln θ, ln κ)."""

    def __init__(self, entries: Indices, median: Floats, kappa: Floats) -> None:
        super().__init__(entries, median)
        self._sigma = np.abs(np.log(kappa))

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        values, precision = theta[:, self._entries], self._sigma**-2.0
        offset = np.log(values / data.values)
        curvature = precision * (1 - offset if total.order is Order.HESSIAN else 1) / values**2
        self._add(total, 0.5 * precision * offset**2, precision * offset / values, curvature)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log(self._sigma) + _HALF_LOG_TWO_PI, keepdims=True)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(point[self._entries] * generator.lognormal(0, self._sigma, (count, len(self._sigma))))


class PoissonConstraints(_Constraints):
    """Poisson(a | τθ)."""

    def __init__(self, entries: Indices, count: Floats, observed: Floats) -> None:
        super().__init__(entries, observed)
        self._count = count

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        loss = poisson.loss(data.values, theta[:, self._entries] * self._count, total.order)
        self._add(total, loss.value, loss.slope * self._count, loss.curvature * self._count**2)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return poisson.saturated(data.values).sum(axis=1)

    def asimov(self, point: Floats) -> Auxiliary:
        return Auxiliary(point[None, self._entries] * self._count)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(poisson.draw(point[self._entries] * self._count, count, generator))


class CorrelatedConstraints(_Constraints):
    """Normal(a | θ, Σ) for several entries together."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, correlation: Floats) -> None:
        super().__init__(entries, mean)
        self.separable, self._cells = entries[:0], block(entries, entries)
        self._root = sigma[:, None] * linalg.cholesky(correlation, lower=True)
        self._precision = linalg.cho_solve((self._root, True), np.eye(len(entries)))

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        offset = theta[:, self._entries] - data.values
        slope = offset @ self._precision
        self._add(total, 0.5 * offset * slope, slope, self._precision)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log(np.diag(self._root)) + _HALF_LOG_TWO_PI, keepdims=True)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(point[self._entries] + generator.standard_normal((count, len(self._root))) @ self._root.T)


def constraint_terms(table: ParameterTable, correlations: Sequence[Correlation]) -> list[Term]:
    """One term for each family of constraints, and one for each block of correlated ones."""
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
        entries = np.array([table.index[name] for name in correlation.entries])
        terms.append(CorrelatedConstraints(entries, first[entries], second[entries], correlation.matrix))
        family[entries] = None
    if len(entries := np.flatnonzero(family == NormalPull)):
        terms.append(NormalConstraints(entries, first[entries], second[entries], above[entries]))
    if len(entries := np.flatnonzero(family == LogNormalPull)):
        terms.append(LogNormalConstraints(entries, first[entries], second[entries]))
    if len(entries := np.flatnonzero(family == PoissonPull)):
        terms.append(PoissonConstraints(entries, first[entries], second[entries]))
    return terms


@lru_cache(maxsize=4)
def priors(table: ParameterTable) -> tuple[Floats, Floats]:
    """The centre and width that each entry's constraint term alone would give; NaN for an entry without one."""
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
