"""The sum of all terms."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from likespec.arrays import Floats, Mask
from likespec.model.breaks import Severity
from likespec.model.parameters import ParameterTable
from likespec.model.term import UNRELAXED, Dataset, Evaluation, Order, Relaxation, Term, TermData, Yields
from likespec.numerics.sparse_curvature import Sparsity, sparsity_of
from likespec.problems import Problem

_FLOATS_AT_ONCE = 3_000_000  # bounds the memory
_MOST_EXPECTATIONS = 4096  # of one term; more add nothing to the angle between two sets of them


class Likelihood:
    """−ln L, less a constant, as a function of parameters and data. It holds no state."""

    def __init__(self, parameters: ParameterTable, terms: Sequence[Term]) -> None:
        self.parameters, self.terms = parameters, tuple(terms)
        self.observed = Dataset(term.observed for term in terms)
        self.used: Mask = np.zeros(len(parameters), dtype=bool)
        self.separable: Mask = np.ones(len(parameters), dtype=bool)  # the Hessian among these is diagonal
        self.moving_breaks, self.moving_steps = np.zeros((2, len(parameters)), dtype=bool)
        for term in terms:
            for some in term.breaks:
                self.moving_breaks[some.entries(Severity.KINK)] = True
            self.moving_steps[term.moving_steps] = True
            self.used[term.parameters] = True
            stays = self.separable[term.separable]
            self.separable[term.parameters], self.separable[term.separable] = False, stays
        self.not_a_likelihood = next((term.not_a_likelihood for term in terms if term.not_a_likelihood), None)
        # Twice the value at the minimum follows χ², even if IRLS makes its differences meaningless.
        self.has_deviance = all(term.measurements is not None and not term.has_sandwich for term in terms)
        self.measurements = sum(term.measurements or 0 for term in terms)
        self.has_sum_of_squares = any(term.is_sum_of_squares for term in terms)
        self.has_kinks = any(term.has_kinks for term in terms)
        self.has_moving_breaks = bool(self.moving_breaks.any())
        self.has_floors = any(term.has_floors or (term.rounded and not term.has_kinks) for term in terms)
        self.kinked_at_zero = np.unique(np.concatenate([np.empty(0, int), *(term.kinked_at_zero for term in terms)]))
        self.is_reweighted = any(term.is_reweighted for term in terms)
        self.penalties = [term for term in terms if term.is_penalty]

    @cached_property
    def sparsity(self) -> Sparsity | None:
        """That of the Hessian, if the model is large and it is sparse."""
        return sparsity_of([clique for term in self.terms for clique in term.cliques], self.separable)

    def pairs(self, data: Dataset) -> Iterator[tuple[Term, TermData]]:
        return zip(self.terms, data, strict=True)

    def evaluate(self, theta: Floats, data: Dataset, order: Order, relaxation: Relaxation = UNRELAXED) -> Evaluation:
        """The value is inf at a point where the model is invalid, and never NaN."""
        sparsity = self.sparsity if order >= Order.GAUSS_NEWTON else None
        total = Evaluation(theta, order, relaxation, sparsity.zeros(len(theta)) if sparsity else None)
        with np.errstate(all="ignore"):
            for term, part in zip(self.terms, data, strict=True):
                if relaxation.rounding and term.rounded:
                    (smooth := term.rounded(relaxation.rounding)).add(theta, smooth.adopted(part), total)
                else:
                    term.add(theta, part, total)
        if len(theta) != 1 or not math.isfinite(total.value[0]):
            total.value[~np.isfinite(total.value)] = np.inf
        return total

    def value(self, point: Floats, data: Dataset) -> float:
        return float(self.evaluate(point[None], data, Order.VALUE).value[0])

    @np.errstate(all="ignore")
    def penalty(self, theta: Floats) -> Floats:
        """The part of the value at each point that is no part of the data's probability."""
        total = Evaluation(theta, Order.VALUE)
        for term in self.penalties:
            term.add(theta, term.observed, total)
        return total.value

    def constant(self, point: Floats, data: Dataset) -> Floats:
        return sum((term.constant(point, part) for term, part in self.pairs(data)), np.zeros(1))

    @np.errstate(all="ignore")
    def asimov(self, point: Floats) -> Dataset:
        return Dataset(term.asimov(point) for term in self.terms)

    @np.errstate(all="ignore")
    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Dataset:
        return Dataset(term.sample(point, count, generator) for term in self.terms)

    @np.errstate(all="ignore")
    def faults(self, point: Floats, data: Dataset) -> list[Problem]:
        return [fault for term, part in self.pairs(data) if (fault := term.fault(point, part))]

    @np.errstate(all="ignore")
    def objections(self, point: Floats, data: Dataset, free: Mask) -> list[Problem]:
        return [objection for term, part in self.pairs(data) if (objection := term.objection(point, part, free))]

    def misfit(self, theta: Floats, data: Dataset) -> Floats:
        return sum((term.misfit(theta, part) for term, part in self.pairs(data)), np.zeros(len(theta)))

    def kink_widths(self, point: Floats, data: Dataset, share: float) -> dict[Term, float]:
        widths = {term: term.kink_width(point, part, share) for term, part in self.pairs(data)}
        return widths | {term.rounded(share): width for term, width in widths.items() if term.rounded}

    def has_walls(self, data: Dataset) -> bool:
        return any(term.has_walls(part) for term, part in self.pairs(data))

    def walls_moved(self, theta: Floats, data: Dataset) -> tuple[Dataset, Mask, Floats]:
        parts, is_met, surplus = list(data), np.ones(len(theta), dtype=bool), np.zeros(len(theta))
        for at, term in enumerate(self.terms):
            if term.has_walls(data[at]):
                parts[at], is_near, more = term.walls_moved(theta, data[at])
                is_met, surplus = is_met & is_near, surplus + more
        return Dataset(parts), is_met, surplus

    def has_edges(self, data: Dataset, strength: float, lower: Floats) -> bool:
        return any(term.has_edges(part, strength) and not term.stays_positive(lower) for term, part in self.pairs(data))

    def edges(self, point: Floats, data: Dataset, strength: float) -> list[str]:
        return [edge for term, part in self.pairs(data) for edge in term.edges(point, part, strength)]

    def subsample(self, data: Dataset) -> Dataset | None:
        smaller = Dataset(term.subsample(part) for term, part in self.pairs(data))
        return None if smaller == data else smaller

    def expectations(self, theta: Floats, data: Dataset, events: int | None) -> Floats:
        """Those of all terms, side by side."""
        step = max(_FLOATS_AT_ONCE // max(self.measurements, events or 0, 1), 1)
        if len(theta) > step:
            return np.vstack([self.expectations(theta[i : i + step], data, events) for i in range(0, len(theta), step)])
        found = [term.expectations(theta, part, events) for term, part in self.pairs(data)]
        return np.concatenate([part[:, :: 1 + part.shape[1] // _MOST_EXPECTATIONS] for part in found], axis=1)

    def yields(self, point: Floats, data: Dataset, with_slopes: bool = True) -> Iterator[Yields]:
        """A few components at a time. Mind the floating-point warnings."""
        return (some for term, part in self.pairs(data) for some in term.yields(point, part, with_slopes))
