"""The columns that a channel is conditional on, and normalisations that depend on one of them."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, stream
from likespec.expressions.graph import UNIT_INTEGRAL, Operation, topological
from likespec.model.joint.stand_ins import StandIns
from likespec.model.joint.tabulation import Point, Tabulation
from likespec.model.shapes.piecewise import Piecewise, resolve
from likespec.numerics.quadrature import ORDER, Panels

_FEW = 32  # distinct values, which need no table
_MOST_PANELS = 48  # a normalisation that needs more is not smooth, and is computed for each event


class GivenRows:
    """Those of the data, in the order of the first column."""

    def __init__(self, columns: Mapping[str, Floats], weights: Floats | None) -> None:
        self._columns, self._weights = dict(columns), weights

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @cached_property
    def _sorted(self) -> tuple[dict[str, Floats], Floats]:
        """With the share of the weight up to each row. Negative weights take from their neighbours."""
        order = np.argsort(self._columns[self.names[0]], kind="stable")
        weights = np.ones(len(order)) if self._weights is None else self._weights[order]
        below = np.maximum.accumulate(np.cumsum(weights) / weights.sum()).clip(0, 1)
        return {name: values[order] for name, values in self._columns.items()}, below

    def at(self, shares: Floats) -> dict[str, Floats]:
        """The rows at these quantiles."""
        columns, below = self._sorted
        rows = np.searchsorted(below[:-1], shares, "right")
        return {name: values[rows] for name, values in columns.items()}

    def share_below(self, first_column: Floats) -> Floats:
        columns, below = self._sorted
        return np.append(0, below)[np.searchsorted(columns[self.names[0]], first_column)]

    @cached_property
    def extremes(self) -> dict[str, Floats]:
        """The rows in which some column is lowest or highest."""
        rows = np.unique([pick(values) for values in self._columns.values() for pick in (np.argmin, np.argmax)])
        return {name: values[rows] for name, values in self._columns.items()}

    @cached_property
    def stand_ins(self) -> StandIns:
        columns, below = self._sorted
        rows, group = np.unique(np.column_stack(list(columns.values())), axis=0, return_inverse=True)
        return StandIns(dict(zip(columns, rows.T, strict=True)), np.bincount(group, np.diff(below, prepend=0)))

    def interpolated(self, integral: Node, integrand: Node) -> Node:
        """The same values. A numerical integral that is a smooth function of one column is read from a table."""
        used = [free for free in integral.symbols if free.is_bulk]
        if len(used) != 1 or used[0].name not in self._columns or not any(map(_is_costly, topological([integral]))):
            return integral
        distinct = np.unique(self._columns[used[0].name])
        conditions = (part for part in topological([integrand]) if part.operation.logical)
        if len(distinct) > _FEW and any(used == [free for free in c.symbols if free.is_bulk] for c in conditions):
            return integral
        return _AlongColumn(integral, stream(used[0].name), distinct).nodes()[0]


def _is_costly(node: Node) -> bool:
    return node.operation is UNIT_INTEGRAL or node.operation.name not in Operation.registry


class _AlongColumn(Tabulation):
    """A function of one column and its derivatives, from their values at a few places."""

    def __init__(self, function: Node, column: Node, distinct: Floats) -> None:
        super().__init__([function], (), [column])
        self._distinct = distinct if len(distinct) <= _FEW else None
        self._ends = distinct[[0, -1]]

    def at(self, point: Point, order: int, *columns: Floats) -> Floats:
        (x,), read = columns, self.remembered(point, order)
        # Outside the data's values lies only the padding of a batch, or what a caller has made up.
        is_covered = read and len(x) and self._ends[0] <= x.min() and x.max() <= self._ends[1]
        if self._distinct is not None and is_covered:
            is_covered = np.isin(x, self._distinct).all()
        return read(x, self.counts[order]) if is_covered else self._directly(point, order, x)

    def _directly(self, point: Point, order: int, x: Floats) -> Floats:
        return np.array([np.broadcast_to(entry, x.shape) for entry in self.derivatives.run([*point, x], order)])

    def compute(self, point: Point, order: int, *columns: Floats) -> Callable[[Floats, int], Any] | None:
        """How to read so many entries, or None if no table serves."""
        if (distinct := self._distinct) is not None:
            known = self._directly(point, order, distinct)
            return lambda x, count: known[:count, np.searchsorted(distinct, x)]
        edges, _, values = resolve(lambda x: self._directly(point, 0, x)[0], self._ends, _MOST_PANELS)
        if not np.isfinite(values).all():
            return None
        slopes = self._directly(point, order, Panels.between(edges).nodes())[1:] if order else ()
        tables = [Piecewise(edges, entry.reshape(-1, ORDER)) for entry in (values, *slopes)]

        def read(x: Floats, count: int) -> Floats:
            place = tables[0].locate(x)
            return np.array([table.at(place) for table in tables[:count]])

        return read
