"""−Σ w ln D for a density that is Σ_k c_k b_k: coefficients of the scalars, times stored functions of the event."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program
from likespec.model.channels.unbinned.event_sum import EventData, Sums
from likespec.model.fields.formulas import Derivatives, side_by_side
from likespec.model.term import Order
from likespec.numerics.chunks import in_chunks

_FLOATS_AT_ONCE = 60_000  # values of the bases, so that they stay in cache
_CHEAPER = 4  # times less than other data costs a stored basis, of which a fit makes no arrays of its own


class _WithBases(EventData):
    @property
    def width(self) -> int:
        return super().width // _CHEAPER


class LinearSum:
    """It stands in for an EventSum. Each sum over the events is one matrix product."""

    def __init__(self, terms: Mapping[Node, Node], observables: Sequence[Node], scalars: Sequence[Node]) -> None:
        self._count, self._first_basis = len(terms), len(observables)
        self._bases = Program(list(terms), observables)
        self._coefficients = derivatives = Derivatives(list(terms.values()), scalars)
        self._first = np.array([entry[:2] for entry in derivatives.first], dtype=int).reshape(-1, 2).T
        self._second = np.array([entry[:3] for entry in derivatives.second], dtype=int).reshape(-1, 3).T

    @np.errstate(all="ignore")
    def prepare(self, observables: Sequence[Floats], weights: Floats | None = None) -> EventData:
        bases = in_chunks(self._bases, [column.ravel() for column in observables], self._count)
        return _WithBases((*observables, *(basis.reshape(observables[0].shape) for basis in bases)), weights)

    def _expansion(self, scalars: Floats, derivatives: int) -> Floats:
        values = list(scalars[0]) if len(scalars) == 1 else list(scalars.T[:, :, None])
        return side_by_side(self._coefficients.run(values, derivatives), len(scalars))

    def _blocks(self, points: int, data: EventData) -> Iterator[tuple[slice, slice, Floats]]:
        """Some points and some events, with their bases as (points or 1, bases, events)."""
        columns, length = data.columns[self._first_basis :], max(min(data.length, _FLOATS_AT_ONCE // self._count), 1)
        step, is_shared = max(_FLOATS_AT_ONCE // (self._count * length), 1), len(columns[0]) == 1
        for events in (slice(first, first + length) for first in range(0, data.length, length)):
            for first in range(0, points, step):
                if not (is_shared and first):
                    bases = np.stack([column[first : first + step, events] for column in columns], axis=1)
                yield slice(first, first + step), events, bases

    def density(self, scalars: Floats, data: EventData) -> Floats:
        """D at every event, as (points, events)."""
        coefficients, result = self._expansion(scalars, 0), np.empty((len(scalars), data.length))
        if len(data.columns[0]) == 1 and data.length * self._count <= 8 * _FLOATS_AT_ONCE:
            return coefficients @ np.concatenate(data.columns[self._first_basis :])
        for rows, events, bases in self._blocks(len(scalars), data):
            result[rows, events] = (coefficients[rows, None] @ bases)[:, 0]
        return result

    def __call__(self, scalars: Floats, data: EventData, order: Order, floor: float = 0.0) -> Sums:
        """As for EventSum. By the coefficients, the gradient is −Σ w b/D and the Hessian Σ w b bᵀ/D²."""
        (points, size), count = scalars.shape, self._count
        expansion = self._expansion(scalars, order.derivatives)
        value, slopes = np.zeros(points), np.zeros((points, count))
        products = np.zeros((points, count, count) if order >= Order.GAUSS_NEWTON else 0)
        for rows, events, bases in self._blocks(points, data):
            density = (expansion[rows, None, :count] @ bases)[:, 0] + floor
            weights = (
                None if data.weights is None else data.weights[rows if len(data.weights) > 1 else np.s_[:], events]
            )
            if weights is not None:  # an event of weight 0 may lie anywhere
                density = np.where(weights == 0, 1.0, density)
            value[rows] -= np.log(density).sum(axis=1) if weights is None else np.vecdot(np.log(density), weights)
            if order >= Order.GRADIENT:
                inverse = 1 / density
                weighted = inverse if weights is None else inverse * weights
                slopes[rows] -= (bases @ weighted[:, :, None])[:, :, 0]
            if order >= Order.GAUSS_NEWTON:
                products[rows] += (bases * (weighted * inverse)[:, None]) @ bases.mT
        if order is Order.VALUE:
            return Sums(value, np.zeros((points, size)), np.empty((points, 0, 0)))
        jacobian, end = np.zeros((points, count, size)), count + self._first.shape[1]
        jacobian[:, *self._first] = expansion[:, count:end]
        hessian = jacobian.mT @ products @ jacobian if order >= Order.GAUSS_NEWTON else np.empty((points, 0, 0))
        if order is Order.HESSIAN:
            basis, left, right = self._second
            parts = slopes[:, basis] * expansion[:, end:]
            by_cell = hessian.transpose(1, 2, 0)
            np.add.at(by_cell, (left, right), parts.T)
            np.add.at(by_cell, (right, left), (parts * (left != right)).T)
        return Sums(value, (slopes[:, None] @ jacobian)[:, 0], hessian)
