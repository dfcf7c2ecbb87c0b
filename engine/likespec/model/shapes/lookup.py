"""Tabulated functions as nodes of a graph. The derivative by a parameter is a table of its rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likespec.expressions import Node
from likespec.expressions.graph import Operand, Operation
from likespec.model.shapes.density import Density
from likespec.model.shapes.piecewise import Piecewise

Indexes = tuple[int, ...]  # the scalars by which a function is differentiated, in rising order
Tables = Callable[[Indexes], Piecewise]


class Tabulated(ABC):
    """A function of x and of some scalars. `tables` gives it, and its derivatives, at one set of their values."""

    scalars: Sequence[Node] = ()
    varying: Sequence[int] = ()  # the scalars that have derivatives; the others only guide the panels

    @abstractmethod
    def tables(self, values: tuple[float, ...], batch: int) -> Tables: ...

    def value(self, x: Node) -> Node:
        return _Value(self, (), 0).of(x, *self.scalars)

    def area(self, low: Node, high: Node) -> Node:
        return _Area(self, (), 0)(low, high, *self.scalars)


class FixedTable(Tabulated):
    def __init__(self, table: Piecewise) -> None:
        self._table = table

    def tables(self, values: tuple[float, ...], batch: int) -> Tables:
        return lambda _: self._table


class TabulatedDensity(Density):
    @abstractmethod
    def tabulate(self) -> Tabulated: ...

    @cached_property
    def _table(self) -> Tabulated:
        return self.tabulate()

    def unnormalised_pdf(self, x: Node) -> Node:
        return self._table.value(x)

    def area(self, low: Node, high: Node) -> Node:
        return self._table.area(low, high)


class _Lookup(Operation, ABC):
    """Its arguments are `leading` that vary along the events or bins, and then the scalars."""

    leading = 2

    def __init__(self, source: Tabulated, by: Indexes, by_x: int) -> None:
        super().__init__(type(self).__name__, self._evaluate, self._partials, is_unique=False)
        self.source, self.by, self.by_x = source, by, by_x
        self._identity = (type(self), source, by, by_x)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Lookup) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.by, self.by_x)

    @abstractmethod
    def read(self, table: Piecewise, *leading: Any) -> Any: ...

    def _partials(self, result: Node, *arguments: Node) -> Sequence[Operand]:
        return [0] * len(arguments)

    def _by_scalars(self, arguments: Sequence[Node]) -> list[Operand]:
        def slope(i: int) -> Node:
            return type(self)(self.source, tuple(sorted((*self.by, i))), self.by_x)(*arguments)

        return [slope(i) if i in self.source.varying else 0 for i in range(len(arguments) - self.leading)]

    def _table(self, scalars: Sequence[Any], batch: int) -> Piecewise:
        table = self.source.tables(tuple(np.asarray(scalar).item() for scalar in scalars), batch)(self.by)
        for _ in range(self.by_x):
            table = table.slope
        return table

    def _evaluate(self, *arguments: Any) -> Any:
        leading, scalars = arguments[: self.leading], arguments[self.leading :]
        if all(np.ndim(scalar) == 0 for scalar in scalars):
            return self.read(self._table(scalars, 1), *leading)
        full = np.broadcast_arrays(*arguments)
        points = np.broadcast_shapes((1,) * full[0].ndim, *map(np.shape, scalars))
        result = np.empty(full[0].shape)
        for point in np.ndindex(points):
            rows = tuple(i if size > 1 else slice(None) for i, size in zip(point, points, strict=True))
            table = self._table([scalar[point] for scalar in full[self.leading :]], int(np.prod(points)))
            result[rows] = self.read(table, *(values[rows] for values in full[: self.leading]))
        return result


class _Place(_Lookup):
    """Where x lies among the panels, which a function and all its derivatives share."""

    leading = 1

    def read(self, table: Piecewise, *leading: Any) -> Any:
        return table.locate(*leading)


class _Value(_Lookup):
    def of(self, x: Node, *scalars: Node) -> Node:
        return self(_Place(self.source, (), 0)(x, *scalars), x, *scalars)

    def read(self, table: Piecewise, *leading: Any) -> Any:
        return table.at(np.asarray(leading[0]))

    def _partials(self, result: Node, *arguments: Node) -> Sequence[Operand]:
        return [0, _Value(self.source, self.by, self.by_x + 1)(*arguments), *self._by_scalars(arguments)]


class _Area(_Lookup):
    def read(self, table: Piecewise, *leading: Any) -> Any:
        return table.area(*leading)

    def _partials(self, result: Node, *arguments: Node) -> Sequence[Operand]:
        low, high, *scalars = arguments
        value = _Value(self.source, self.by, 0)
        return [-value.of(low, *scalars), value.of(high, *scalars), *self._by_scalars(arguments)]
