"""A table of points as a function, with its derivatives."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import functions as fn
from likespec.expressions.calls import Call
from likespec.expressions.graph import ZERO, Node, Operand
from likespec.expressions.rewriting import parts_along

_ROUNDING = 1e-12  # of a table's span: a point so little beyond an end, as 3 × 0.1 is beyond 0.3, lies on it
_misses: ContextVar[dict["Curve", float] | None] = ContextVar("misses", default=None)


@contextmanager
def watching_ends() -> Iterator[dict["Curve", float]]:
    """Gathers the curves that are read beyond their ends, each with the first such point."""
    found: dict[Curve, float] = {}
    token = _misses.set(found)
    try:
        yield found
    finally:
        _misses.reset(token)


class Curve:
    """Polynomials between the points (x, y). Beyond the ends it is NaN, or with `clamp` keeps its last value."""

    def __init__(self, name: str, x: Floats, y: Floats, method: str, clamp: bool) -> None:
        self.name, self.x, self.y, self.method, self.clamp = name, x, y, method, clamp
        self.digest = hashlib.sha256(x.tobytes() + y.tobytes() + f"{method} {clamp}".encode()).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return Curve, (self.name, self.x, self.y, self.method, self.clamp)

    def __call__(self, u: Node) -> Node:
        return Interpolant(self, 0)(u)

    @cached_property
    def coefficients(self) -> Floats:
        """c[k, i] multiplies (u − x[i])^k between x[i] and x[i + 1]."""
        if self.method == "linear":
            return np.array([self.y[:-1], np.diff(self.y) / np.diff(self.x)])
        from scipy.interpolate import CubicSpline, PchipInterpolator

        return (CubicSpline if self.method == "cubic" else PchipInterpolator)(self.x, self.y).c[::-1].copy()

    @cached_property
    def is_monotone(self) -> bool:
        return self.method != "cubic" and bool((np.diff(self.y) >= 0).all() or (np.diff(self.y) <= 0).all())

    @cached_property
    def is_never_negative(self) -> bool:
        return self.method != "cubic" and bool((self.y >= 0).all())

    def written_out(self, u: Node) -> Node:
        """In plain arithmetic, by halving the table, and held at its ends."""
        u = fn.minimum(fn.maximum(u, self.x[0]), self.x[-1])

        def between(first: int, last: int) -> Node:
            if last - first > 1:
                middle = (first + last) // 2
                return fn.where(fn.less(u, self.x[middle]), between(first, middle), between(middle, last))
            return sum((c * (u - self.x[first]) ** k for k, c in enumerate(self.coefficients[:, first])), ZERO)

        return between(0, len(self.x) - 1)


class Interpolant(Call):
    """The derivative of a curve of some order. At a knot it is that of the piece above."""

    def __init__(self, curve: Curve, order: int) -> None:
        super().__init__(curve.name, (curve.digest, order), self._values, self._slope)
        self.curve, self.order = curve, order

    def __reduce__(self) -> tuple[Any, ...]:
        return Interpolant, (self.curve, self.order)

    def _slope(self, result: Node, u: Node) -> list[Operand]:
        return [Interpolant(self.curve, self.order + 1)(u) if self.order + 1 < len(self.curve.coefficients) else 0]

    @cached_property
    def _coefficients(self) -> Floats:
        return np.array([math.perm(k, self.order) * c for k, c in enumerate(self.curve.coefficients)][self.order :])

    def _values(self, u: Any) -> Any:
        curve, x = self.curve, self.curve.x
        inside = np.clip(u, x[0], x[-1])
        piece = np.searchsorted(x[1:-1], inside, "right")
        offset = inside - x.take(piece)
        total = 0 * offset
        for coefficients in self._coefficients[::-1]:
            total = total * offset + coefficients.take(piece)
        is_beyond = np.abs(u - inside) > _ROUNDING * (x[-1] - x[0])
        if not is_beyond.any() or (curve.clamp and not self.order):
            return total
        if not curve.clamp and (misses := _misses.get()) is not None:
            misses.setdefault(curve, float(np.asarray(u)[is_beyond][0]))
        return np.where(is_beyond, 0.0 if curve.clamp else np.nan, total)[()]


class NearestKnot(Call):
    def __init__(self, curve: Curve) -> None:
        middles = (curve.x[1:] + curve.x[:-1]) / 2
        super().__init__(curve.name, curve.digest, lambda u: curve.x.take(np.searchsorted(middles, u)))
        self.curve = curve

    def __reduce__(self) -> tuple[Any, ...]:
        return NearestKnot, (self.curve,)


def curve_of(node: Node) -> Curve | None:
    """The curve whose value the node is, if any."""
    operation = node.operation
    return operation.curve if isinstance(operation, Interpolant) and not operation.order else None


def curves_along(function: Node, variable: Node) -> list[tuple[Curve, Node]]:
    """Each with its argument, which holds the variable. Those that an inner integral smooths are left out."""
    parts = (part for part in parts_along(function, variable) if variable in part.symbols <= function.symbols)
    return [(curve, part.arguments[0]) for part in parts if (curve := curve_of(part))]
