"""The places where an expression changes sign, found by a search, with exact derivatives."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.derivatives import Differentiator
from likespec.expressions.graph import (
    CONSTANT,
    InternalName,
    Node,
    Operand,
    Operation,
    apply,
    constant,
    placeholders,
    stream,
    topological,
)
from likespec.expressions.program import Program
from likespec.expressions.rewriting import frontier, rewrite, substitute
from likespec.numerics.roots import HALVINGS_TO_ROUNDING, bisect

MOST_ROOTS = 4  # each one adds a piece to an integral
_GRID = np.linspace(0, 1, 513)
_DISTANCES = np.logspace(-16, 16, 256)
_OPEN_GRID = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])
_HALVINGS_TO_A_TURN = 24  # its height is then right to rounding, being flat there
_NEWTON_DRIFT = 1e-6  # a root that Newton's steps move by a larger share is a jump or a pole
_DRIFT_AT_ZERO = 1e-15  # rounding, for a root at 0
_X = stream(InternalName("#root"))


def _entry(roots: Node, number: Node) -> Node:
    """The roots of a function without symbols are known, and must not pass for a vector."""
    return constant(roots.value[int(number.value)]) if roots.operation is CONSTANT else apply(ENTRY, roots, number)


ENTRY = Operation("entry", lambda roots, number: roots[int(number)], build=_entry)


def searched_roots(function: Node, variable: Node, low: Operand, high: Operand) -> list[Node]:
    """A root that does not exist is 0, and all are NaN if there are more than MOST_ROOTS."""
    search = _search(function, variable, low, high)
    step = function / Differentiator()(function, variable)
    roots = []
    for number in range(MOST_ROOTS):
        found = root = ENTRY(search, number)
        for _ in range(2):  # two of Newton's steps from a root give its derivatives to the third order
            root = root - substitute(step, {variable: root})
        is_sound = fn.less(fn.absolute(root - found), _NEWTON_DRIFT * fn.absolute(found) + _DRIFT_AT_ZERO)
        roots.append(fn.where(is_sound, root, fn.where(fn.equal(found, math.inf), 0, found)))
    return roots


def likely_roots(function: Node, variable: Node, low: Operand, high: Operand, most: int = MOST_ROOTS) -> list[Node]:
    """The first few, without derivatives, as hints. All are 0 if there are more than MOST_ROOTS."""
    search = _search(function, variable, low, high)
    roots = (fn.frozen(ENTRY(search, number)) for number in range(most))
    return [fn.where(fn.less(fn.absolute(root), math.inf), root, 0) for root in roots]


def _search(function: Node, variable: Node, low: Operand, high: Operand) -> Node:
    outside = frontier([function], lambda node: variable in node.symbols)
    stand_ins = {variable: _X, **dict(zip(outside, placeholders(len(outside)), strict=True))}
    return _Search(rewrite([function], stand_ins.get)[0], list(stand_ins.values()))(low, high, *outside)


def is_searched(place: Node) -> bool:
    return any(isinstance(part.operation, _Search) for part in topological([place]))


class _Search(Operation):
    """Its value has a leading axis over the roots; those that do not exist are infinite."""

    def __init__(self, function: Node, inputs: list[Node]) -> None:
        super().__init__("search", self._roots, is_unique=False)
        self._definition = (function, inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Search, self._definition

    @cached_property
    def _program(self) -> Program:
        return Program([self._definition[0]], self._definition[1])

    @cached_property
    def _slope(self) -> Program:
        return Program([Differentiator()(self._definition[0], _X)], self._definition[1])

    def _with_turning_points(self, grid: Any, heights: Any, values: tuple[Any, ...]) -> Any:
        """Where the function turns back near 0, it may cross twice in one cell. So the turn becomes a node."""
        around = [(1, 1), *[(0, 0)] * (grid.ndim - 1)]
        sizes = np.pad(np.nan_to_num(np.abs(heights), nan=np.inf, posinf=np.inf), around, constant_values=np.inf)
        signs = np.pad(heights > 0, around, mode="edge")
        is_dip = (sizes[1:-1] < sizes[:-2]) & (sizes[1:-1] <= sizes[2:])
        is_dip &= (signs[:-2] == signs[1:-1]) & (signs[1:-1] == signs[2:])
        if not is_dip.any():
            return grid
        nodes = np.argsort(np.where(is_dip, sizes[1:-1], np.inf), axis=0)[:MOST_ROOTS]
        a, b = (np.take_along_axis(grid, np.clip(nodes + side, 0, len(grid) - 1), axis=0) for side in (-1, 1))
        is_above = np.take_along_axis(signs[1:-1], nodes, axis=0)
        turns, _ = bisect(lambda x: (self._slope([x, *values])[0] < 0) == is_above, a, b, _HALVINGS_TO_A_TURN)
        return np.sort(np.concatenate([grid, turns]), axis=0)

    def _roots(self, low: Any, high: Any, *values: Any) -> Any:
        shape = np.broadcast_shapes(*map(np.shape, (low, high, *values)))
        even, spread = (grid.reshape(-1, *[1] * len(shape)) for grid in (_GRID, _OPEN_GRID))
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0))
        grid = np.where(np.isfinite(high - low), low + (high - low) * even, np.clip(origin + spread, low, high))
        grid = np.broadcast_to(grid, (len(_GRID), *shape))

        def is_positive(x: Any) -> Any:
            return self._program([x, *values])[0] > 0

        heights = np.broadcast_to(self._program([grid, *values])[0], grid.shape)
        signs = is_positive(grid := self._with_turning_points(grid, heights, values))
        changes = np.cumsum(signs[1:] != signs[:-1], axis=0)
        cells = np.stack([np.argmax(changes > number, axis=0) for number in range(MOST_ROOTS)])
        a, b = (np.take_along_axis(grid, cells + side, axis=0) for side in (0, 1))
        starts_positive = np.take_along_axis(signs, cells, axis=0)
        a, b = bisect(lambda x: is_positive(x) == starts_positive, a, b, HALVINGS_TO_ROUNDING)
        exists = np.arange(MOST_ROOTS).reshape(-1, *[1] * len(shape)) < changes[-1]
        return np.where(changes[-1] > MOST_ROOTS, np.nan, np.where(exists, np.where(starts_positive, a, b), np.inf))
