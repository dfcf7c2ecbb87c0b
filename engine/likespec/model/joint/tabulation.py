"""Integrals and means that depend on parameters, as nodes of a graph. Their derivatives are those of the integrands."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node
from likespec.expressions.graph import Operand, Operation, placeholders
from likespec.expressions.rewriting import frontier, rewrite
from likespec.model.fields.formulas import Derivatives

Point = tuple[float, ...]  # the values of the scalars
KEPT = 512  # results, at as many points; the searches come back to the same few


class Tabulation(ABC):
    """Something that is linear in each of some `functions`, and that remains a function of scalars and `columns`.

    `inside` are the variables that it does away with. `guides` hold further parameters that it needs.
    """

    def __init__(
        self, functions: Sequence[Node], inside: Sequence[Node], columns: Sequence[Node], guides: Sequence[Node] = ()
    ) -> None:
        held = frontier([*functions, *guides], lambda node: node.is_bulk or bool(node.arguments))
        self.scalars = self.inputs = [node for node in held if node.symbols]
        combined = [node for node in frontier(functions, lambda node: node.is_bulk) if node.symbols]
        if len(combined) < len(self.scalars) and not any(guide.symbols for guide in guides):
            self.scalars, self.inputs = combined, placeholders(len(combined), "#tabulated")
            functions = rewrite(functions, dict(zip(combined, self.inputs, strict=True)).get)
        self.functions, self.columns = list(functions), list(columns)
        self.derivatives = Derivatives(functions, self.inputs, [*columns, *inside])
        first, second = self.derivatives.first, self.derivatives.second
        keys = [*((row,) for row in range(len(functions))), *(entry[:-1] for entry in [*first, *second])]
        self.positions = {key: position for position, key in enumerate(keys)}
        self.counts = np.cumsum([len(functions), len(first), len(second)]).tolist()  # of entries up to each order
        self._recent: dict[Point, tuple[int, Any]] = {}
        self._usual_order = self._latest_order = 0

    def nodes(self) -> list[Node]:
        return [_Entry(self, (row,)).of(*self.columns, *self.scalars) for row in range(len(self.functions))]

    @abstractmethod
    def compute(self, point: Point, order: int, *columns: Floats) -> Any:
        """The functions' results, then those of their derivatives up to `order`, as (entries, values of a column)."""

    def at(self, point: Point, order: int, *columns: Floats) -> Floats:
        return self.compute(point, order, *columns) if columns else self.remembered(point, order)

    def expect(self, order: int) -> None:
        """A graph asks for one order after the other, so each evaluation gets at once what the last came to need."""
        if not order:
            self._usual_order, self._latest_order = self._latest_order, 0
        self._latest_order = max(self._latest_order, order)

    def remembered(self, point: Point, order: int) -> Any:
        if point not in self._recent and len(self._recent) >= KEPT:
            del self._recent[next(iter(self._recent))]
        if self._recent.get(point, (-1, None))[0] < order:
            order = max(order, self._usual_order)
            self._recent[point] = order, self.compute(point, order)
        return self._recent[point][1]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_recent": {}, "_usual_order": 0, "_latest_order": 0}


class _OfTabulation(Operation):
    """Its arguments end with the columns and the scalars."""

    def __init__(self, source: Tabulation, key: Any) -> None:
        super().__init__(type(self).__name__, self._evaluate, self._partials, is_unique=False)
        self.source, self.key = source, key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _OfTabulation) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.source, self.key)

    def _evaluate(self, *arguments: Any) -> Any:
        raise NotImplementedError

    def _partials(self, result: Node, *arguments: Node) -> Sequence[Operand]:
        return [0] * len(arguments)


class _Entries(_OfTabulation):
    """All up to the order `key`, along a leading axis."""

    def _evaluate(self, *arguments: Any) -> Floats:
        source, count = self.source, self.source.counts[self.key]
        source.expect(self.key)
        if not (shape := np.broadcast_shapes(*map(np.shape, arguments))) and not source.columns:
            return source.at(tuple(map(np.float64, arguments)), self.key).ravel()
        full = [np.broadcast_to(argument, shape) for argument in arguments]
        columns, scalars = full[: len(source.columns)], full[len(source.columns) :]
        points = np.broadcast_shapes((1,) * len(shape), *map(np.shape, arguments[len(columns) :]))
        result = np.empty((count, *shape))
        for place in np.ndindex(points):
            rows = tuple(i if size > 1 else slice(None) for i, size in zip(place, points, strict=True))
            point, target = tuple(np.float64(scalar[place]) for scalar in scalars), result[:, *rows]
            found = source.at(point, self.key, *(np.ravel(column[rows]) for column in columns))
            target[...] = found[:count].reshape(target.shape)
        return result


class _Entry(_OfTabulation):
    """`key` is the function, and the scalars by which it is differentiated."""

    def of(self, *arguments: Node) -> Node:
        return self(_Entries(self.source, len(self.key) - 1)(*arguments), *arguments)

    def _evaluate(self, *arguments: Any) -> Any:
        return arguments[0][self.source.positions[self.key]]

    def _partials(self, result: Node, *arguments: Node) -> Sequence[Operand]:
        source, (row, *by) = self.source, self.key
        keys = ((row, *sorted((*by, i))) for i in range(len(source.scalars)))
        slopes = [_Entry(source, key).of(*arguments[1:]) if key in source.positions else 0 for key in keys]
        return [0] * (1 + len(source.columns)) + slopes
