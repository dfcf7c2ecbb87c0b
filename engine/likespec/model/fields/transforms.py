"""Fields that change the rows of one other field."""

from collections.abc import Callable

import numpy as np

from likespec.arrays import Floats, Indices, Mask
from likespec.model.fields.field import Expansion, Field, add_symmetrised, outer
from likespec.numerics.grouping import Grouping

_Parts = tuple[Floats, Floats, Floats | None]


class Elementwise(Field):
    """g(inner[r]), where `function(x, *constants)` gives g, g′ and g″ as (points, rows), or None for a g″ of 0."""

    def __init__(self, inner: Field, function: Callable[..., _Parts], *constants: Floats) -> None:
        self.size = inner.size
        self._inner, self._function, self._constants = inner, function, constants

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        inner = self._inner.at(theta, derivatives)
        value, slope, curvature = self._function(inner.value, *self._constants)

        def add_curvature(weights: Floats, out: Floats) -> None:
            inner.add_curvature(weights * slope, out)
            if curvature is not None:
                out += outer(inner.jacobian, weights * curvature, inner.jacobian)

        return Expansion(
            value,
            lambda: inner.jacobian * slope[:, :, None],
            lambda weights, out: inner.add_gradient(weights * slope, out),
            add_curvature,
        )


def floor(x: Floats, floors: Floats) -> _Parts:
    return np.maximum(x, floors), (x >= floors).astype(float), None


def rounded_floor(x: Floats, floors: Floats, widths: Floats) -> _Parts:
    """floor + (d + √(d² + width²))/2 with d = x − floor: at most half the width above max(x, floor), with no kink."""
    is_rounded = widths > 0
    gap = np.where(is_rounded, x - floors, 1.0)
    root = np.hypot(gap, widths)
    excess = widths**2 / (2 * (root + np.abs(gap)))
    slope = np.where(is_rounded, (1 + gap / root) / 2, x >= floors)
    return np.maximum(x, floors) + excess, slope, widths**2 / (2 * root**3)


def exponential(x: Floats, chosen: Mask) -> _Parts:
    """exp(x) in the chosen rows, and x in the others."""
    power = np.exp(x, out=np.zeros_like(x), where=chosen)
    return np.where(chosen, power, x), np.where(chosen, power, 1.0), power


def square(x: Floats) -> _Parts:
    return x * x, 2 * x, np.full_like(x, 2.0)


class Gathered(Field):
    """inner[sources[r]] × coefficients[r]."""

    def __init__(self, inner: Field, sources: Indices, coefficients: Floats | None = None) -> None:
        self.size = len(sources)
        self._inner, self._sources, self._coefficients = inner, Grouping(sources, inner.size), coefficients

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        inner, sources, coefficients = self._inner.at(theta, derivatives), self._sources, self._coefficients

        def scaled(values: Floats) -> Floats:
            return values if coefficients is None else values * coefficients

        def jacobian() -> Floats:
            result = inner.jacobian.take(sources.groups, axis=1)
            return result if coefficients is None else np.multiply(result, coefficients[:, None], out=result)

        return Expansion(
            scaled(sources.spread(inner.value)),
            jacobian,
            lambda weights, out: inner.add_gradient(sources.sum(scaled(weights)), out),
            lambda weights, out: inner.add_curvature(sources.sum(scaled(weights)), out),
        )


class Normalised(Field):
    """Each row times a = factor / S^power, where S is the sum of its group. A group whose S is 0 takes 1 for it."""

    def __init__(self, inner: Field, groups: Indices, factors: Floats, powers: Floats | float) -> None:
        self.size = inner.size
        self._inner, self._grouping = inner, Grouping(groups, len(factors))
        self._factors, self._powers = factors, powers

    def at(self, theta: Floats, derivatives: int) -> Expansion:
        inner, grouping, powers = self._inner.at(theta, derivatives), self._grouping, self._powers
        sums = grouping.sum(inner.value)
        sums = np.where(sums == 0, 1.0, sums)
        level = self._factors / sums**powers
        slope = -powers * level / sums
        spread = grouping.spread(level)

        def jacobian() -> Floats:
            result = (grouping.weighted_sum(None, inner.jacobian) * slope[:, :, None]).take(grouping.groups, axis=1)
            result *= inner.value[:, :, None]
            result += inner.jacobian * spread[:, :, None]
            return result

        def pulled_back(weights: Floats) -> Floats:
            return weights * spread + grouping.spread(slope * grouping.sum(weights * inner.value))

        def add_curvature(weights: Floats, out: Floats) -> None:
            inner.add_curvature(pulled_back(weights), out)
            of_sums = grouping.weighted_sum(None, inner.jacobian)
            half_curvature = -0.5 * (powers + 1) / sums * grouping.sum(weights * inner.value)  # a″/a′ = −(power + 1)/S
            mixed = grouping.weighted_sum(weights, inner.jacobian) + of_sums * half_curvature[:, :, None]
            add_symmetrised(outer(mixed, slope, of_sums), out)

        return Expansion(
            inner.value * spread,
            jacobian,
            lambda weights, out: inner.add_gradient(pulled_back(weights), out),
            add_curvature,
        )
