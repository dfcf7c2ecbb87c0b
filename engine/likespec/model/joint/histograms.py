"""A histogram in any number of observables, whose contents may follow shape systematics."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Node, stream
from likespec.expressions.graph import ONE, ZERO, Operation, topological
from likespec.model.fields.interpolation import SCHEMES
from likespec.model.joint.integrals import Observables
from likespec.spec.types import Observable, Shifts


class _Cell(Operation):
    """The number of the cell that holds a point, with the last observable running fastest; −1 outside the edges."""

    def __init__(self, edges: Sequence[Floats]) -> None:
        super().__init__("cell", self._locate, is_unique=False)
        self._edges = edges

    def __reduce__(self) -> tuple[Any, ...]:
        return _Cell, (self._edges,)

    def _locate(self, *point: Any) -> Any:
        cell, is_inside = 0, True
        for x, edges in zip(point, self._edges, strict=True):
            cell = cell * (len(edges) - 1) + np.searchsorted(edges[1:-1], x, "right")
            is_inside = is_inside & (edges[0] <= x) & (x <= edges[-1])
        return np.where(is_inside, cell, -1.0)[()]


class _Content(Operation):
    def __init__(self, heights: Floats) -> None:
        super().__init__("content", self._read, is_unique=False)
        self._padded = np.append(heights, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Content, (self._padded[:-1],)

    def _read(self, cell: Any) -> Any:
        return self._padded.take(np.asarray(cell).astype(np.intp))


def is_stepped(nodes: Sequence[Node]) -> bool:
    """Whether they depend on the events only through the cells of histograms."""
    parts = topological(nodes, lambda node: () if isinstance(node.operation, _Cell) else node.arguments)
    return not any(part.is_symbol and part.is_bulk for part in parts)


def _even_function(scheme: str, order: int = 0) -> Operation:
    """e(θ) of likespec.model.fields.interpolation, or one of its first two derivatives."""
    slope = _even_function(scheme, order + 1) if order < 2 else None
    partials = (lambda _, x: (slope(x),)) if slope else None
    return Operation(f"{scheme}{'′' * order}", lambda x: SCHEMES[scheme][0](x)[order], partials)


_EVEN = {scheme: _even_function(scheme) for scheme in SCHEMES}


def _sizes(x: Observable, edges: Floats) -> tuple[Floats, Floats]:
    """Of each bin, and of its part inside the range. A discrete observable has as many values in a bin."""
    if not x.values:
        return np.diff(edges), np.diff(edges.clip(x.lower, x.upper))
    counts = np.histogram(x.values, edges)[0].astype(float)
    return np.maximum(counts, 1), counts


class JointHistogram:
    """Σ_k c_k(θ) h_k(x): the nominal contents, and the odd and the even part of each shift."""

    def __init__(self, contents: Floats, edges: Sequence[Floats], observables: Observables) -> None:
        sizes, inside = zip(*map(_sizes, observables, edges), strict=True)
        self._volumes, self._inside = (reduce(np.multiply.outer, parts).ravel() for parts in (sizes, inside))
        self._cell = _Cell(edges)(*(stream(x.name) for x in observables))
        self._contents = contents
        self._parts: list[tuple[Node, Floats]] = [(ONE, contents)]

    def vary(self, shifts: Shifts, nuisances: Sequence[Node]) -> None:
        self._parts += [part for part in self._shifts(shifts, nuisances) if part[1].any()]

    def _shifts(self, shifts: Shifts, nuisances: Sequence[Node]) -> Iterator[tuple[Node, Floats]]:
        strengths = np.ones(len(shifts.nuisances)) if shifts.strengths is None else shifts.strengths
        for (_, up, down, scheme), strength, theta in zip(shifts.rows(), strengths, nuisances, strict=True):
            reach = SCHEMES[scheme][1] * min(1.0, strengths.min()) / strength
            yield strength * theta, (up - down) / 2
            yield strength * reach * _EVEN[scheme](theta / reach), (up + down) / 2 - self._contents

    @property
    def pdf(self) -> Node:
        return sum((factor * _Content(part / self._volumes)(self._cell) for factor, part in self._parts), ZERO)

    @property
    def area(self) -> Node:
        shares = self._inside / self._volumes
        return sum((factor * float(part @ shares) for factor, part in self._parts), ZERO)

    @property
    def growth(self) -> Node:
        """The sum of the contents over the nominal sum. Like the yield, both count what lies inside the ranges."""
        return self.area / (math.fsum(self._contents * self._inside / self._volumes) or 1)
