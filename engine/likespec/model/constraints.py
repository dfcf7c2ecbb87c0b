"""Constraint terms. Their auxiliary observations a are data, so they move with Asimov data and toys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import linalg

from likespec.arrays import Floats, Indices, Mask
from likespec.model import poisson
from likespec.model.parameters import ParameterTable
from likespec.model.term import Evaluation, Order, Sources, Term, TermData
from likespec.numerics.cells import block, cells, selector
from likespec.spec.types import Correlation, Parameter

_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Auxiliary(TermData):
    values: Floats  # (data sets, entries)


class _ConstraintTerm(Term[Auxiliary]):
    """One for each entry, unless a subclass couples them."""

    def __init__(self, entries: Indices, observed: Floats) -> None:
        self.parameters = self.separable = entries
        self.measurements, self.observed = len(entries), Auxiliary(observed[None])
        self._entries, self._cells = selector(entries), cells(entries, entries)

    def asimov(self, point: Floats) -> Auxiliary:
        return Auxiliary(point[None, self._entries])

    def with_observed(self, data: Auxiliary, entries: Mask) -> Auxiliary:
        return Auxiliary(np.where(entries[self._entries], self.observed.values, data.values))

    def auxiliary(self, data: Auxiliary) -> dict[int, float]:
        return dict(zip(self.parameters.tolist(), data.values[0].tolist(), strict=True))


class NormalTerm(_ConstraintTerm):
    """Normal(a | θ, σ), where σ may differ for θ above and below a."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, upper_sigma: Floats) -> None:
        super().__init__(entries, mean)
        self._below, self._above = sigma, upper_sigma
        self._precision = sigma**-2.0 if np.array_equal(sigma, upper_sigma) else None

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        offset, precision = theta[:, self._entries] - data.values, self._precision
        if precision is None:
            precision = np.where(offset > 0, self._above, self._below) ** -2.0
        slope = offset * precision
        total.add(self._entries, self._cells, 0.5 * np.vecdot(offset, slope), slope, precision)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log((self._below + self._above) / 2) + _HALF_LOG_TWO_PI, keepdims=True)

    def shifts_by_source(self, point: Floats, data: Auxiliary, response: Floats) -> Sources:
        sigma = np.where(point[self._entries] > data.values[0], self._above, self._below)
        return Sources(response[self._entries] / sigma)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        offset = generator.standard_normal((count, len(self.parameters)))
        if self._precision is not None:
            return Auxiliary(point[self._entries] - offset * self._below)
        is_above = generator.random(offset.shape) * (self._below + self._above) < self._above
        return Auxiliary(point[self._entries] - np.abs(offset) * np.where(is_above, self._above, -self._below))


class LogNormalTerm(_ConstraintTerm):
    """Normal(ln a | ln θ, ln κ)."""

    def __init__(self, entries: Indices, median: Floats, kappa: Floats) -> None:
        super().__init__(entries, median)
        self._sigma = np.abs(np.log(kappa))

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        values, precision = theta[:, self._entries], self._sigma**-2.0
        offset = np.log(values / data.values)
        curvature = precision * (1 - offset if total.order is Order.HESSIAN else 1) / values**2
        value = (0.5 * precision * offset**2).sum(axis=1)
        total.add(self._entries, self._cells, value, precision * offset / values, curvature)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log(self._sigma) + _HALF_LOG_TWO_PI, keepdims=True)

    def shifts_by_source(self, point: Floats, data: Auxiliary, response: Floats) -> Sources:
        return Sources(response[self._entries] / (self._sigma * point[self._entries]))

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(point[self._entries] * generator.lognormal(0, self._sigma, (count, len(self._sigma))))


class PoissonTerm(_ConstraintTerm):
    """Poisson(a | τθ)."""

    def __init__(self, entries: Indices, count: Floats, observed: Floats) -> None:
        super().__init__(entries, observed)
        self._count = count

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        value, slope, curvature = poisson.loss(data.values, theta[:, self._entries] * self._count, total.order)
        total.add(self._entries, self._cells, value.sum(axis=1), slope * self._count, curvature * self._count**2)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return poisson.saturated(data.values).sum(axis=1)

    def shifts_by_source(self, point: Floats, data: Auxiliary, response: Floats) -> Sources:
        values = point[self._entries]
        return Sources(response[self._entries] * np.sqrt(data.values[0]) / np.where(values > 0, values, np.inf))

    def asimov(self, point: Floats) -> Auxiliary:
        return Auxiliary(point[None, self._entries] * self._count)

    def counts(self, data: Auxiliary) -> Floats:
        return data.values

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(poisson.draw(point[self._entries] * self._count, count, generator))


class CorrelatedTerm(_ConstraintTerm):
    """Normal(a | θ, Σ) for several entries together."""

    def __init__(self, entries: Indices, mean: Floats, sigma: Floats, correlation: Floats) -> None:
        super().__init__(entries, mean)
        self.separable, self._cells = entries[:0], block(entries, entries)
        self._root = sigma[:, None] * linalg.cholesky(correlation, lower=True)
        self._precision = linalg.cho_solve((self._root, True), np.eye(len(entries)))
        self._sigma, self._correlation = sigma, correlation

    def add(self, theta: Floats, data: Auxiliary, total: Evaluation) -> None:
        offset = theta[:, self._entries] - data.values
        slope = offset @ self._precision
        total.add(self._entries, self._cells, (0.5 * offset * slope).sum(axis=1), slope, self._precision)

    def constant(self, point: Floats, data: Auxiliary) -> Floats:
        return np.sum(np.log(np.diag(self._root)) + _HALF_LOG_TWO_PI, keepdims=True)

    def shifts_by_source(self, point: Floats, data: Auxiliary, response: Floats) -> Sources:
        return Sources(response[self._entries] @ self._precision * self._sigma, self._correlation)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Auxiliary:
        return Auxiliary(point[self._entries] + generator.standard_normal((count, len(self._root))) @ self._root.T)


# The term of each family, and the attributes of its constraints that follow the entries as arguments.
TERMS: dict[str, tuple[Callable[..., Term], tuple[str, ...]]] = {
    "normal": (NormalTerm, ("mean", "sigma", "upper_sigma")),
    "lognormal": (LogNormalTerm, ("median", "kappa")),
    "poisson": (PoissonTerm, ("count", "observed")),
}


def constraint_terms(table: ParameterTable, correlations: Sequence[Correlation]) -> list[Term]:
    """One term for each block of correlated normal constraints, and one for the rest of each family."""
    members: dict[str, list[Parameter]] = {family: [] for family in TERMS}
    for parameter in table.declared:
        if constraint := parameter.term:
            members[constraint.family].append(parameter)
    terms: list[Term] = []
    is_alone = np.ones(len(table), dtype=bool)
    for correlation in correlations:
        entries, (mean, sigma) = table.entries(correlation.entries), priors(table)
        terms.append(CorrelatedTerm(entries, mean[entries], sigma[entries], correlation.matrix))
        is_alone[entries] = False
    for family, parameters in members.items():
        if parameters and is_alone[entries := np.concatenate([table.span(p.name) for p in parameters])].any():
            term, names = TERMS[family]
            arguments = [np.concatenate([getattr(p.constraint, name) for p in parameters]) for name in names]
            terms.append(term(*(values[is_alone[entries]] for values in (entries, *arguments))))
    return terms


@lru_cache(maxsize=4)
def priors(table: ParameterTable) -> tuple[Floats, Floats]:
    """The centre and width that each entry's constraint term alone would give; NaN for an entry without one."""
    centre, width = np.full((2, len(table)), np.nan)
    for parameter in table.declared:
        if parameter.constraint:
            span = table.span(parameter.name)
            centre[span], width[span] = parameter.constraint.prior()
    return centre, width
