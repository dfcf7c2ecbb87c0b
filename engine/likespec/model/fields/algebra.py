"""Fields made of other fields, by the product and chain rules."""

from collections.abc import Sequence

import numpy as np

from likespec.arrays import Floats, Indices
from likespec.model.fields.field import Expansion, Field, add_symmetrised
from likespec.numerics.grouping import Grouping, spans


class Scaled(Field):
    """base[r] × factors[groups[r]]: few factors that each multiply many rows."""

    def __init__(self, base: Field, factors: Field, groups: Indices) -> None:
        self.size = base.size
        self._base, self._factors = base, factors
        is_one_to_one = np.array_equal(groups, np.arange(factors.size))
        self._grouping = None if is_one_to_one else Grouping(groups, factors.size)

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        base, factors = self._base.at(theta, derivatives), self._factors.at(theta, derivatives)
        grouping = self._grouping
        spread = factors.value if grouping is None else grouping.spread(factors.value)

        def collect(weights: Floats) -> Floats:
            return weights * base.value if grouping is None else grouping.sum(weights * base.value)

        def jacobian() -> Floats:
            slopes = factors.jacobian if grouping is None else factors.jacobian.take(grouping.groups, axis=1)
            result = slopes * base.value[:, :, None]
            result += base.jacobian * spread[:, :, None]
            return result

        def add_gradient(weights: Floats, out: Floats) -> None:
            base.add_gradient(weights * spread, out)
            factors.add_gradient(collect(weights), out)

        def add_curvature(weights: Floats, out: Floats) -> None:
            base.add_curvature(weights * spread, out)
            factors.add_curvature(collect(weights), out)
            if grouping is None:
                slopes = base.jacobian * weights[:, :, None]
            else:
                slopes = grouping.weighted_sum(weights, base.jacobian)
            add_symmetrised(factors.jacobian.mT @ slopes, out)

        return Expansion(base.value * spread, jacobian, add_gradient, add_curvature)


def product(left: Field, right: Field) -> Field:
    return Scaled(left, right, np.arange(left.size))


class Sum(Field):
    def __init__(self, left: Field, right: Field) -> None:
        self.size = left.size
        self._left, self._right = left, right

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        left, right = self._left.at(theta, derivatives), self._right.at(theta, derivatives)

        def add_gradient(weights: Floats, out: Floats) -> None:
            left.add_gradient(weights, out)
            right.add_gradient(weights, out)

        def add_curvature(weights: Floats, out: Floats) -> None:
            left.add_curvature(weights, out)
            right.add_curvature(weights, out)

        return Expansion(left.value + right.value, lambda: left.jacobian + right.jacobian, add_gradient, add_curvature)


class Folded(Field):
    """f[b] = Σ_t R[b, t] inner[t], for a constant matrix R."""

    def __init__(self, matrix: Floats, inner: Field) -> None:
        self.size = len(matrix)
        self._matrix, self._inner = matrix, inner

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        inner, matrix = self._inner.at(theta, derivatives), self._matrix
        return Expansion(
            inner.value @ matrix.T,
            lambda: matrix @ inner.jacobian,
            lambda weights, out: inner.add_gradient(weights @ matrix, out),
            lambda weights, out: inner.add_curvature(weights @ matrix, out),
        )


class Grouped(Field):
    """f[g] = Σ inner[r] over the rows with groups[r] = g."""

    def __init__(self, inner: Field, groups: Indices, size: int) -> None:
        self.size = size
        self._inner, self._grouping = inner, Grouping(groups, size)

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        inner, grouping = self._inner.at(theta, derivatives), self._grouping
        return Expansion(
            grouping.sum(inner.value),
            lambda: grouping.weighted_sum(None, inner.jacobian),
            lambda weights, out: inner.add_gradient(grouping.spread(weights), out),
            lambda weights, out: inner.add_curvature(grouping.spread(weights), out),
        )


class Stack(Field):
    """Fields end to end."""

    def __init__(self, parts: Sequence[Field]) -> None:
        sizes = [part.size for part in parts]
        self.size, self._parts = sum(sizes), list(zip(parts, spans(sizes), strict=True))

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        parts = [(part.at(theta, derivatives), rows) for part, rows in self._parts]

        def jacobian() -> Floats:
            result = np.empty((len(theta), self.size, theta.shape[1]))
            for part, rows in parts:
                result[:, rows] = part.jacobian
            return result

        def add_gradient(weights: Floats, out: Floats) -> None:
            for part, rows in parts:
                part.add_gradient(weights[:, rows], out)

        def add_curvature(weights: Floats, out: Floats) -> None:
            for part, rows in parts:
                part.add_curvature(weights[:, rows], out)

        return Expansion(np.hstack([part.value for part, _ in parts]), jacobian, add_gradient, add_curvature)


def stack(parts: Sequence[Field]) -> Field:
    return parts[0] if len(parts) == 1 else Stack(parts)
