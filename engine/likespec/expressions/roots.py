"""The places where an expression changes sign, found by a search, with exact derivatives."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from likespec.expressions import functions as fn
from likespec.expressions.derivatives import Differentiator
from likespec.expressions.graph import InternalName, Node, Operand, Operation, placeholders, stream, topological
from likespec.expressions.program import Program
from likespec.expressions.rewriting import frontier, rewrite, substitute
from likespec.numerics.roots import HALVINGS_TO_ROUNDING, bisect

MOST_ROOTS = 4  # each one adds a piece to an integral
_GRID = np.linspace(0, 1, 513)
_DISTANCES = np.logspace(-16, 16, 256)
_OPEN_GRID = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])
_NEWTON_DRIFT = 1e-6  # a root that Newton's steps move by a larger share is a jump or a pole
_DRIFT_AT_ZERO = 1e-15  # rounding, for a root at 0
_X = stream(InternalName("#root"))
_ENTRY = Operation("entry", lambda roots, number: roots[int(number)])


def searched_roots(function: Node, variable: Node, low: Operand, high: Operand) -> list[Node]:
    """A root that does not exist is 0, and all are NaN if there are more than MOST_ROOTS."""
    outside = frontier([function], lambda node: variable in node.symbols)
    stand_ins = {variable: _X, **dict(zip(outside, placeholders(len(outside)), strict=True))}
    search = _Search(rewrite([function], stand_ins.get)[0], list(stand_ins.values()))(low, high, *outside)
    step = function / Differentiator()(function, variable)
    roots = []
    for number in range(MOST_ROOTS):
        found = root = _ENTRY(search, number)
        for _ in range(2):  # two of Newton's steps from a root give its derivatives to the third order
            root = root - substitute(step, {variable: root})
        is_sound = fn.less(fn.absolute(root - found), _NEWTON_DRIFT * fn.absolute(found) + _DRIFT_AT_ZERO)
        roots.append(fn.where(is_sound, root, fn.where(fn.equal(found, math.inf), 0, found)))
    return roots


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

    def _roots(self, low: Any, high: Any, *values: Any) -> Any:
        shape = np.broadcast_shapes(*map(np.shape, (low, high, *values)))
        even, spread = (grid.reshape(-1, *[1] * len(shape)) for grid in (_GRID, _OPEN_GRID))
        origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0))
        grid = np.where(np.isfinite(high - low), low + (high - low) * even, np.clip(origin + spread, low, high))
        grid = np.broadcast_to(grid, (len(_GRID), *shape))

        def is_positive(x: Any) -> Any:
            return self._program([x, *values])[0] > 0

        signs = is_positive(grid)
        changes = np.cumsum(signs[1:] != signs[:-1], axis=0)
        cells = np.stack([np.argmax(changes > number, axis=0) for number in range(MOST_ROOTS)])
        a, b = (np.take_along_axis(grid, cells + side, axis=0) for side in (0, 1))
        starts_positive = np.take_along_axis(signs, cells, axis=0)
        a, b = bisect(lambda x: is_positive(x) == starts_positive, a, b, HALVINGS_TO_ROUNDING)
        exists = np.arange(MOST_ROOTS).reshape(-1, *[1] * len(shape)) < changes[-1]
        return np.where(changes[-1] > MOST_ROOTS, np.nan, np.where(exists, np.where(starts_positive, a, b), np.inf))
