"""The sum of all terms."""

import math
from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.parameters import ParameterTable
from likespec.model.term import Data, Evaluation, Order, Term, Yields
from likespec.problems import Problem

Dataset = tuple[Data, ...]  # one item for each term


class Likelihood:
    """−ln L, less a constant, as a function of parameters and data. It holds no state."""

    def __init__(self, parameters: ParameterTable, terms: Sequence[Term]) -> None:
        self.parameters = parameters
        self.terms = tuple(terms)
        self.observed: Dataset = tuple(term.observed for term in terms)
        self.used: Mask = np.zeros(len(parameters), dtype=bool)
        self.separable: Mask = np.ones(len(parameters), dtype=bool)  # the Hessian among these is diagonal
        for term in terms:
            self.used[term.parameters] = True
            self.separable[np.setdiff1d(term.parameters, term.separable)] = False
        # Entries that separate terms each find separable are separable in the sum too, as no term couples them.
        self.not_a_likelihood = next((term.not_a_likelihood for term in terms if term.not_a_likelihood), None)
        # Twice the value at the minimum follows χ², even if IRLS makes its differences meaningless.
        self.has_deviance = all(term.measurements is not None and not term.has_sandwich for term in terms)
        self.has_sum_of_squares = any(term.is_sum_of_squares for term in terms)
        self.has_kinks = any(term.has_kinks for term in terms)
        self.has_moving_weights = any(term.has_moving_weights for term in terms)

    def evaluate(self, theta: Floats, data: Dataset, order: Order) -> Evaluation:
        """The value is inf at a point where the model is invalid, and never NaN."""
        total = Evaluation(theta, order)
        with np.errstate(all="ignore"):
            for term, own in zip(self.terms, data, strict=True):
                term.add(theta, own, total)
        if len(theta) != 1 or not math.isfinite(total.value[0]):
            total.value[~np.isfinite(total.value)] = np.inf
        return total

    def value(self, point: Floats, data: Dataset) -> float:
        return float(self.evaluate(point[None], data, Order.VALUE).value[0])

    def constant(self, data: Dataset) -> Floats:
        return sum((term.constant(own) for term, own in zip(self.terms, data, strict=True)), np.zeros(1))

    def asimov(self, point: Floats) -> Dataset:
        with np.errstate(all="ignore"):
            return tuple(term.asimov(point) for term in self.terms)

    def sample(self, point: Floats, count: int, generator: np.random.Generator) -> Dataset:
        with np.errstate(all="ignore"):
            return tuple(term.sample(point, count, generator) for term in self.terms)

    def faults(self, point: Floats, data: Dataset) -> list[Problem]:
        with np.errstate(all="ignore"):
            found = [term.fault(point, own) for term, own in zip(self.terms, data, strict=True)]
        return [fault for fault in found if fault]

    def objections(self, point: Floats, data: Dataset, free: Mask) -> list[Problem]:
        with np.errstate(all="ignore"):
            found = [term.objection(point, part, free) for term, part in zip(self.terms, data, strict=True)]
        return [objection for objection in found if objection]

    def softened(self, data: Dataset, strength: float) -> Dataset | None:
        return _where_changed(data, [term.softened(own, strength) for term, own in zip(self.terms, data, strict=True)])

    def reweighted(self, point: Floats, data: Dataset) -> Dataset | None:
        return _where_changed(data, [term.reweighted(point, own) for term, own in zip(self.terms, data, strict=True)])

    def smoothed(self, point: Floats, data: Dataset, share: float) -> Dataset | None:
        pairs = zip(self.terms, data, strict=True)
        return _where_changed(data, [term.smoothed(point, own, share) for term, own in pairs])

    def thinned(self, data: Dataset) -> Dataset | None:
        return _where_changed(data, [term.thinned(own) for term, own in zip(self.terms, data, strict=True)])

    def edges(self, point: Floats, data: Dataset, strength: float) -> list[str]:
        with np.errstate(all="ignore"):
            return [e for term, own in zip(self.terms, data, strict=True) for e in term.edges(point, own, strength)]

    def yields(self, point: Floats, data: Dataset) -> Yields:
        with np.errstate(all="ignore"):
            parts = [part for term, own in zip(self.terms, data, strict=True) if (part := term.yields(point, own))]
        return Yields(
            [label for part in parts for label in part.labels],
            np.concatenate([np.empty(0), *(part.values for part in parts)]),
            np.concatenate([np.empty((0, len(point))), *(part.jacobian for part in parts)]),
        )


def _where_changed(data: Dataset, changes: Sequence[Data | None]) -> Dataset | None:
    if all(change is None for change in changes):
        return None
    return tuple(own if change is None else change for own, change in zip(data, changes, strict=True))


def select(data: Dataset, which: Indices | Mask | slice) -> Dataset:
    """Some of a batch of data sets."""
    return tuple({key: array if len(array) == 1 else array[which] for key, array in own.items()} for own in data)
