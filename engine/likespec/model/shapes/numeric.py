"""A shape at fixed parameters, tabulated: for checking it, for Asimov events and for drawing from it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from likespec.arrays import Floats
from likespec.expressions import Evaluator, constant, evaluate, stream
from likespec.model.shapes.density import Density
from likespec.numerics import quadrature

Values = Mapping[str, Any]
Ranges = Sequence[tuple[float, float]]

_DECADES = np.concatenate([[0], np.logspace(-20, 20, 81)])
_CELLS = 32  # for each panel of a sampling table

_leggauss = cache(legendre.leggauss)


def gauss_rule(starts: Floats, ends: Floats, order: int) -> tuple[Floats, Floats]:
    """Nodes and weights, as (panels, order)."""
    roots, weights = _leggauss(order)
    widths = (ends - starts)[:, None]
    return starts[:, None] + widths * (roots + 1) / 2, widths * weights / 2


class NumericDensity:
    """A normalised density as a plain function of its observable. `values` hold parameters and given observables."""

    def __init__(self, density: Density) -> None:
        self.density = density
        self._name = density.observable.name

    @cached_property
    def _height(self) -> Evaluator:
        return Evaluator(self.density.normalised(stream(self._name)))

    @cached_property
    def _landmarks(self) -> list[Evaluator]:
        return [Evaluator(landmark) for landmark in self.density.landmarks()]

    def unnormalised(self, x: Floats, values: Values) -> Floats:
        return evaluate(self.density.unnormalised_pdf(stream(self._name)), {**values, self._name: x})

    def __call__(self, x: Floats, values: Values) -> Floats:
        heights = np.broadcast_to(self._height({**values, self._name: x}), x.shape)
        return np.where(np.abs(x) > 1e3, np.nan_to_num(heights), heights) if self._is_open else heights

    @property
    def _is_open(self) -> bool:
        return bool(np.isinf(self.density.observable.upper - self.density.observable.lower))

    def unmet_requirement(self, values: Values) -> str | None:
        conditions = self.density.requirements().items()
        return next((words for words, condition in conditions if not np.all(evaluate(condition, values))), None)

    def edges(self, low: float, high: float, values: Values) -> Floats:
        """Panels on each of which a Gauss rule integrates the density. An open end is cut where nothing is left."""
        marks = [float(landmark(values)) for landmark in self._landmarks]
        breaks = sorted({low, high, *(mark for mark in marks if low < mark < high)})
        breaks = [low, 0.0, high] if np.isinf(breaks).all() else breaks
        pieces = [
            b - _DECADES if np.isinf(a) else a + _DECADES if np.isinf(b) else a + (b - a) * quadrature.GRADED_EDGES
            for a, b in itertools.pairwise(breaks)
        ]
        start = np.unique(np.clip(np.concatenate([*pieces, self.density.knots()]), low, high))
        edges = quadrature.integrate(lambda x: [self(x, values)], start)[1]
        if np.isfinite(high - low):
            return edges
        masses = np.abs(self.masses(edges[:-1], edges[1:], values))
        negligible = 1e-15 * masses.sum()
        first = np.searchsorted(np.cumsum(masses), negligible) if np.isinf(low) else 0
        last = np.searchsorted(np.cumsum(masses[::-1]), negligible) if np.isinf(high) else 0
        return edges[first : len(edges) - last]

    def masses(self, starts: Floats, ends: Floats, values: Values, order: int = quadrature.ORDER) -> Floats:
        nodes, weights = gauss_rule(starts, ends, order)
        return (self(nodes.ravel(), values).reshape(nodes.shape) * weights).sum(axis=1)

    def sampler(self, ranges: Ranges, values: Values) -> Callable[[Floats], Floats]:
        """The inverse of the distribution function over these ranges, from a table of cells of linear density."""
        panels = [self.edges(low, high, values) for low, high in ranges]
        cells = [np.linspace(edges[:-1], edges[1:], _CELLS + 1, axis=1) for edges in panels]
        starts, ends = (np.concatenate([own[:, part].ravel() for own in cells]) for part in (np.s_[:-1], np.s_[1:]))
        nodes, weights = gauss_rule(starts, ends, 3)
        parts = np.maximum(self(nodes.ravel(), values).reshape(nodes.shape), 0) * weights
        masses = parts.sum(axis=1)
        cumulative = np.concatenate([[0], np.cumsum(masses)])
        # The tilt that gives each cell its true mean: the mean of 1 + tilt (2u − 1) on [0, 1] is 1/2 + tilt/6.
        tilts = np.clip(3 * np.sqrt(0.6) * (parts[:, 2] - parts[:, 0]) / np.maximum(masses, 1e-300), -1, 1)

        def quantile(probability: Floats) -> Floats:
            target = probability * cumulative[-1]
            cell = np.minimum(np.searchsorted(cumulative, target, "right") - 1, len(masses) - 1)
            share, tilt = (target - cumulative[cell]) / np.maximum(masses[cell], 1e-300), tilts[cell]
            position = 2 * share / (1 - tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * share) + 1e-300)
            return starts[cell] + np.minimum(position, 1) * (ends - starts)[cell]

        return quantile

    @cached_property
    def _cumulative(self) -> Evaluator:
        return Evaluator(self.density.fraction(constant(self.density.observable.lower), stream(self._name)))

    def conditional_quantiles(self, probability: Floats, values: Values) -> Floats:
        """The inverse of the distribution function by bisection, where each event has a density of its own."""
        observable = self.density.observable
        # Bisecting in asinh x reaches any scale on an open range.
        warp, unwarp = (np.arcsinh, np.sinh) if self._is_open else (np.positive, np.positive)
        low, high = (
            np.full(probability.shape, warp(np.clip(end, -1e20, 1e20))) for end in (observable.lower, observable.upper)
        )
        for _ in range(60 if self._is_open else 36):
            middle = (low + high) / 2
            is_below = self._cumulative({**values, self._name: unwarp(middle)}) < probability
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return unwarp((low + high) / 2)


def quadrature_for(
    cases: Sequence[tuple[NumericDensity, Values]], ranges: Ranges, order: int, least: int
) -> tuple[Floats, Floats]:
    """One rule of few nodes that integrates all these densities, with at least `least` panels in each range."""
    accepted = []
    for low, high in ranges:
        fine = np.unique(np.concatenate([pdf.edges(low, high, values) for pdf, values in cases]))
        even = np.linspace(fine[0], fine[-1], least + 1)
        fine = np.union1d(fine, even)
        cumulative = [np.concatenate([[0], np.cumsum(p.masses(fine[:-1], fine[1:], values))]) for p, values in cases]
        cuts = np.searchsorted(fine, even)
        first, last = cuts[:-1], cuts[1:]
        while len(first):
            error = np.zeros(len(first))
            for (pdf, values), exact in zip(cases, cumulative, strict=True):
                error += np.abs(pdf.masses(fine[first], fine[last], values, order) - (exact[last] - exact[first]))
            split = (error > 10.0 ** -(order + 1)) & (last - first > 1)
            accepted.append(gauss_rule(fine[first[~split]], fine[last[~split]], order))
            first, last = first[split], last[split]
            middle = np.clip(np.searchsorted(fine, (fine[first] + fine[last]) / 2), first + 1, last - 1)
            first, last = np.concatenate([first, middle]), np.concatenate([middle, last])
    nodes, weights = (np.concatenate([rule[side].ravel() for rule in accepted]) for side in (0, 1))
    return np.sort(nodes), weights[np.argsort(nodes)]
