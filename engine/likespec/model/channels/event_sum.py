"""−Σ w ln D over events, with its derivatives by the few scalars that the density D depends on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, Program
from likespec.expressions.graph import ADD, DIVIDE, MULTIPLY, SUBTRACT
from likespec.expressions.rewriting import frontier, linear_terms
from likespec.model.fields.formulas import Derivatives, side_by_side
from likespec.model.term import Data, Order

CHUNK = 8192  # events at a time, so that the intermediate arrays stay in cache
WEIGHTS = "#weights"


class Sums(NamedTuple):
    value: Floats
    gradient: Floats
    hessian: Floats


class EventSum:
    """Every derivative of D is a sum of a few functions of the event, the bases, with scalar coefficients.

    Only the bases are computed for each event; the coefficients multiply their sums.
    """

    def __init__(self, density: Node, observables: Sequence[Node], scalars: Sequence[Node]) -> None:
        self._observables, self._scalars = list(observables), list(scalars)
        derivatives = Derivatives([density], scalars)
        bases: dict[Node, int] = {}

        def expand(node: Node) -> Iterator[tuple[int, Node]]:
            return ((bases.setdefault(base, len(bases)), factor) for base, factor in linear_terms(node).items())

        first = [(i, base, factor) for _, i, slope in derivatives.first for base, factor in expand(slope)]
        self._slope_bases = len(bases)
        second = [(i, j, base, factor) for _, i, j, bend in derivatives.second for base, factor in expand(bend)]
        self._first = np.array([entry[:2] for entry in first], dtype=int).reshape(-1, 2).T
        self._second = np.array([entry[:3] for entry in second], dtype=int).reshape(-1, 3).T
        self._coefficients = Program([entry[-1] for entry in (*first, *second)], scalars)
        outputs = [density, *bases]
        self._stored = _worth_storing(outputs, set(observables))
        self._storing = Program(self._stored, observables)
        inputs = [*observables, *self._stored, *scalars]
        self._programs = [Program(outputs[:n], inputs) for n in (1, 1 + self._slope_bases, len(outputs))]
        self._keys = [*(x.name for x in observables), *(f"#stored{i}" for i in range(len(self._stored)))]

    def prepare(self, events: Mapping[str, Floats], weights: Floats | None) -> Data:
        """Data from (data sets, events) arrays, with the costly functions that depend on the events alone."""
        columns = [events[x.name] for x in self._observables]
        with np.errstate(all="ignore"):
            data = dict(zip(self._keys, [*columns, *self._storing(columns)], strict=True))
        return data if weights is None else {**data, WEIGHTS: weights}

    def density(self, scalars: Floats, data: Data) -> Floats:
        """D at every event, as (points, events)."""
        result = np.empty((len(scalars), data[self._keys[0]].shape[1]))
        for rows, events, (density,) in self._chunks(scalars, data, 0):
            result[rows, events] = density
        return result

    def _chunks(self, scalars: Floats, data: Data, derivatives: int) -> Iterator[tuple[slice, slice, list[Any]]]:
        columns = [data[key] for key in self._keys]
        count = columns[0].shape[1]
        step = max(1, CHUNK // max(count, 1))
        length = -(-count // max(1, round(count / CHUNK))) or 1
        for first in range(0, len(scalars), step):
            rows = slice(first, min(first + step, len(scalars)))
            values = _unpacked(scalars[rows])
            for start in range(0, count, length):
                events = slice(start, min(start + length, count))
                parts = [_part(column, rows, events) for column in columns]
                yield rows, events, self._programs[derivatives]([*parts, *values])

    def __call__(self, scalars: Floats, data: Data, order: Order, floor: float = 0.0) -> Sums:
        points, slopes = len(scalars), self._slope_bases
        value = np.zeros(points)
        sums = np.zeros((points, 1 + self._second[2].max(initial=slopes)))  # Σ w base / D
        products = np.zeros((points, slopes, slopes))  # Σ w base base / D²
        for rows, events, (density, *bases) in self._chunks(scalars, data, order.derivatives):
            shape = (rows.stop - rows.start, events.stop - events.start)
            density = _full(density + floor if floor else density, shape)
            weights = _part(data[WEIGHTS], rows, events) if WEIGHTS in data else None
            value[rows] -= np.log(density).sum(axis=1) if weights is None else np.vecdot(np.log(density), weights)
            if order is Order.VALUE:
                continue
            inverse = 1 / density
            weighted = inverse if weights is None else inverse * weights
            for position, base in enumerate(bases):
                sums[rows, position] += np.vecdot(_full(base, shape), weighted)
            if order >= Order.POSITIVE:
                scores = [base * inverse for base in bases[:slopes]]
                for i, score in enumerate(scores):  # for so few rows, dot products beat a matrix product
                    left = score if weights is None else score * weights
                    for j in range(i + 1):
                        products[rows, i, j] += np.vecdot(left, scores[j])
        return Sums(value, *self._derivatives(scalars, sums, products, order))

    def _derivatives(self, scalars: Floats, sums: Floats, products: Floats, order: Order) -> tuple[Floats, Floats]:
        points, size = scalars.shape
        gradient, hessian = np.zeros((points, size)), np.zeros((points, size, size))
        if order is Order.VALUE:
            return gradient, hessian
        coefficients = side_by_side(self._coefficients(_unpacked(scalars)), points)
        count = self._first.shape[1]
        mixing = np.zeros((points, size, self._slope_bases))
        mixing[:, *self._first] = coefficients[:, :count]
        gradient = -(mixing @ sums[:, : self._slope_bases, None])[:, :, 0]
        if order >= Order.POSITIVE:
            half = mixing @ (products * (1 - np.eye(self._slope_bases) / 2)) @ mixing.swapaxes(1, 2)
            if order is Order.HESSIAN:
                i, j, base = self._second
                np.subtract.at(half, (slice(None), i, j), coefficients[:, count:] * sums[:, base] / (1 + (i == j)))
            hessian = half + half.swapaxes(1, 2)
        return gradient, hessian


def _unpacked(scalars: Floats) -> list[Any]:
    return list(scalars[0]) if len(scalars) == 1 else list(scalars.T[:, :, None])


def _part(column: Floats, rows: slice, events: slice) -> Floats:
    return column[:, events] if len(column) == 1 else column[rows, events]


def _full(values: Any, shape: tuple[int, int]) -> Floats:
    return values if getattr(values, "shape", None) == shape else np.broadcast_to(values, shape)


def _worth_storing(outputs: Sequence[Node], observables: set[Node]) -> list[Node]:
    """Functions of the events alone, except for arithmetic, which is quicker to redo than to fetch."""

    def is_redone(node: Node) -> bool:
        cheap = node.operation in (ADD, SUBTRACT, MULTIPLY, DIVIDE) or node.operation.logical
        return cheap or not node.arguments or not node.symbols or not node.symbols <= observables

    return frontier(outputs, is_redone)
