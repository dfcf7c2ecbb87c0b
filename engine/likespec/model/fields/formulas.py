"""Expressions as fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Differentiator, Node, Program
from likespec.expressions.graph import ZERO
from likespec.expressions.integrals import lower_integrals
from likespec.model.fields.field import Expansion, Field
from likespec.model.parameters import Columns
from likespec.numerics.grouping import Grouping


class Derivatives:
    """Some expressions with those of their first and second derivatives that are not zero.

    `first` lists (expression, input, node); `second` lists (expression, input, input, node), each pair once.
    `given` are further inputs, by which nothing is differentiated.
    """

    def __init__(self, nodes: Sequence[Node], inputs: Sequence[Node], given: Sequence[Node] = ()) -> None:
        self._nodes, self._inputs = list(nodes), [*inputs, *given]
        self._programs: dict[int, Program] = {}
        position = {symbol: i for i, symbol in enumerate(inputs)}
        differentiate = Differentiator()

        def slopes(node: Node, least: int) -> list[tuple[int, Node]]:
            used = sorted(i for symbol in node.symbols if (i := position.get(symbol, -1)) >= least)
            return [(i, slope) for i in used if (slope := differentiate(node, inputs[i])) is not ZERO]

        self.first = [(row, i, slope) for row, node in enumerate(nodes) for i, slope in slopes(node, 0)]
        self.second = [(row, i, j, second) for row, i, slope in self.first for j, second in slopes(slope, i)]

    def run(self, values: Sequence[Any], derivatives: int) -> list[Any]:
        """The values of the expressions, then of `first` and of `second` as far as they are asked for."""
        if derivatives not in self._programs:
            entries: list[Any] = [*self.first * (derivatives >= 1), *self.second * (derivatives >= 2)]
            self._programs[derivatives] = Program([*self._nodes, *(entry[-1] for entry in entries)], self._inputs)
        return self._programs[derivatives](values)


class _Formula(Field):
    """A subclass supplies the values of the inputs that are `given`."""

    def __init__(self, nodes: Sequence[Node], columns: Columns, given: Sequence[Node] = ()) -> None:
        symbols = frozenset().union(*(node.symbols for node in nodes)).difference(given)
        inputs = sorted(symbols, key=columns.order_of)
        self._positions = [columns.of_symbol(symbol) for symbol in inputs]
        self._width, self._derivatives = len(columns), Derivatives(lower_integrals(nodes), inputs, given)

    def _inputs(self, theta: Floats) -> list[Any]:
        if len(theta) == 1:  # arithmetic on NumPy scalars is ten times faster than on arrays of one
            point = theta[0]
            return [point[position] for position in self._positions]
        # What depends only on values that all points share is computed once.
        is_shared = np.logical_and.reduce(theta == theta[:1]).tolist() if len(theta) else [False] * self._width
        return [
            theta[0, at] if not at.ndim and is_shared[at] else theta[:, at].reshape(len(theta), -1)
            for at in self._positions
        ]


def side_by_side(values: Sequence[Any], points: int) -> Floats:
    """Scalar results, each a number or a column with one number for each point, as (points, results)."""
    if points == 1:
        return np.array(values, dtype=float).reshape(1, -1)
    table = np.empty((len(values), points, 1))
    for row, value in zip(table, values, strict=True):
        row[...] = value
    return table[:, :, 0].T


class Scalars(_Formula):
    """A list of scalar expressions."""

    def __init__(self, nodes: Sequence[Node], columns: Columns, given: Sequence[Node] = ()) -> None:
        super().__init__(nodes, columns, given)
        self.size = len(nodes)
        first, second, at = self._derivatives.first, self._derivatives.second, self._positions
        self._first_rows = np.array([row for row, _, _ in first], dtype=int)
        self._first_columns = np.array([at[i] for _, i, _ in first], dtype=int)
        self._by_column = Grouping(self._first_columns, self._width)
        # Entries off the diagonal count twice, once on each side.
        sides = [(k, row, at[i], at[j]) for k, (row, i, j, _) in enumerate(second)]
        sides += [(k, row, j, i) for k, row, i, j in sides if i != j]
        self._second_entries, self._second_rows, left, right = np.array(sides, dtype=int).reshape(-1, 4).T
        cells, groups = np.unique(left * self._width + right, return_inverse=True)
        self._cells = (slice(None), *np.divmod(cells, max(self._width, 1)))
        self._by_cell = Grouping(groups, len(cells))

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        results = side_by_side(self._derivatives.run(self._inputs(theta), derivatives), len(theta))
        end = self.size + len(self._first_rows)
        first, second = results[:, self.size : end], results[:, end:]

        def jacobian() -> Floats:
            result = np.zeros((len(theta), self.size, self._width))
            result[:, self._first_rows, self._first_columns] = first
            return result

        def add_gradient(weights: Floats, out: Floats) -> None:
            out += self._by_column.sum(weights.take(self._first_rows, axis=1) * first)

        def add_curvature(weights: Floats, out: Floats) -> None:
            if second.size:
                parts = weights.take(self._second_rows, axis=1) * second.take(self._second_entries, axis=1)
                out[self._cells] += self._by_cell.sum(parts)

        return Expansion(results[:, : self.size], jacobian, add_gradient, add_curvature)


class Vector(_Formula):
    """One expression over `size` bins or data points. A vector parameter in it acts entry by entry."""

    def __init__(self, node: Node, size: int, columns: Columns, given: Sequence[Node] = (), *more: Node) -> None:
        super().__init__([node, *more], columns, given)
        self.size = size

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        value, *results = self._derivatives.run(self._inputs(theta), derivatives)
        at, shape = self._positions, (len(theta), self.size)
        first = [(at[i], slope) for (_, i, _), slope in zip(self._derivatives.first, results, strict=False)]

        def jacobian() -> Floats:
            result = np.zeros((len(theta), self._width, self.size))  # filled row by row, which is contiguous
            for position, slope in first:
                if np.ndim(position):
                    result[:, position, np.arange(self.size)] += slope
                else:
                    result[:, position] += slope
            return result.mT

        def add_gradient(weights: Floats, out: Floats) -> None:
            for position, slope in first:
                out[:, position] += weights * slope if np.ndim(position) else _dot(weights, slope)

        def add_curvature(weights: Floats, out: Floats) -> None:
            for (_, i, j, _), second in zip(self._derivatives.second, results[len(first) :], strict=True):
                part = weights * second if np.ndim(at[i]) or np.ndim(at[j]) else _dot(weights, second)
                out[:, at[i], at[j]] += part
                if i != j:
                    out[:, at[j], at[i]] += part

        return Expansion(np.broadcast_to(value, shape), jacobian, add_gradient, add_curvature)


def _dot(weights: Floats, values: Any) -> Floats:
    return np.vecdot(weights, values) if np.shape(values)[-1:] == weights.shape[-1:] else (weights * values).sum(axis=1)
