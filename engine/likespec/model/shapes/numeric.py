"""A shape at fixed parameters, as plain numbers: for checking it, for Asimov events and for drawing from it."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likespec.arrays import Floats
from likespec.expressions import Evaluator, constant, stream
from likespec.model.shapes.density import Density
from likespec.numerics import TINY
from likespec.numerics.chunks import in_chunks
from likespec.numerics.quadrature import GRADED_EDGES, ORDER, Panels, Refinement, gauss_rule, integrate
from likespec.numerics.roots import bisect

Values = Mapping[str, Any]
Ranges = Sequence[tuple[float, float]]
Cases = Sequence[tuple["NumericDensity", Values]]

_DECADES = np.concatenate([[0], np.logspace(-20, 20, 81)])
_CELLS = 32  # for each panel of a sampling table
_GUIDE_BITS = 14  # several slots of a guide table for each cell
_HALVINGS = {False: 36, True: 60}  # to about 1e-11 of a closed range, and to rounding on an open one
_FAR = 1e3  # beyond this on an open range, NaN is an overflow times an underflow, and counts as 0
_NEGLIGIBLE = 1e-15  # the share of the events that an open end may cut off


class NumericDensity:
    """A normalised density as a plain function of its observable. `values` hold parameters and given observables."""

    def __init__(self, density: Density) -> None:
        self.density = density
        self._name = density.observable.name
        self._is_open = bool(np.isinf(density.observable.upper - density.observable.lower))

    @cached_property
    def _pdf(self) -> Evaluator:
        return Evaluator(self.density.normalised(stream(self._name)))

    @cached_property
    def _landmarks(self) -> list[Evaluator]:
        return [Evaluator(landmark) for landmark in self.density.landmarks()]

    def __call__(self, x: Floats, values: Values) -> Floats:
        pdf = np.broadcast_to(self._pdf({**values, self._name: x}), x.shape)
        return np.where(np.abs(x) > _FAR, np.nan_to_num(pdf), pdf) if self._is_open else pdf

    def edges(self, low: float, high: float, values: Values) -> Floats:
        """Panels on each of which a Gauss rule integrates the density. An open end is cut where nothing is left."""
        marks = [float(landmark(values)) for landmark in self._landmarks]
        breaks = sorted({low, high, *(mark for mark in marks if low < mark < high)})
        breaks = [low, 0.0, high] if np.isinf(breaks).all() else breaks
        pieces = [
            b - _DECADES if np.isinf(a) else a + _DECADES if np.isinf(b) else a + (b - a) * GRADED_EDGES
            for a, b in itertools.pairwise(breaks)
        ]
        start = np.unique(np.clip(np.concatenate([*pieces, self.density.knots()]), low, high))
        edges = integrate(lambda x: [self(x, values)], start)[1]
        if np.isfinite(high - low):
            return edges
        masses = np.abs(self.masses(edges[:-1], edges[1:], values))
        negligible = _NEGLIGIBLE * masses.sum()
        first = np.searchsorted(np.cumsum(masses), negligible) if np.isinf(low) else 0
        last = np.searchsorted(np.cumsum(masses[::-1]), negligible) if np.isinf(high) else 0
        return edges[first : len(edges) - last]

    def masses(self, starts: Floats, ends: Floats, values: Values, order: int = ORDER) -> Floats:
        """∫ pdf dx over each panel, by one Gauss rule."""
        nodes, weights = gauss_rule(starts, ends, order)
        return (self(nodes.ravel(), values).reshape(nodes.shape) * weights).sum(axis=1)

    def sampler(self, ranges: Ranges, values: Values) -> Callable[[Floats], Floats]:
        """The inverse of the distribution function over these ranges, from a table of cells of linear density."""
        panels = [self.edges(low, high, values) for low, high in ranges]
        cells = [np.linspace(edges[:-1], edges[1:], _CELLS + 1, axis=1) for edges in panels]
        starts, ends = (np.concatenate([grid[:, part].ravel() for grid in cells]) for part in (np.s_[:-1], np.s_[1:]))
        nodes, weights = gauss_rule(starts, ends, 3)
        parts = np.maximum(self(nodes.ravel(), values).reshape(nodes.shape), 0) * weights
        masses = parts.sum(axis=1)
        cumulative = np.concatenate([[0], np.cumsum(masses)])
        # The tilt that gives each cell its true mean: the mean of 1 + tilt (2u − 1) on [0, 1] is 1/2 + tilt/6.
        tilts = np.clip(3 * np.sqrt(0.6) * (parts[:, 2] - parts[:, 0]) / np.maximum(masses, TINY), -1, 1)

        masses, widths, tops = np.maximum(masses, TINY), ends - starts, np.append(cumulative[1:-1], np.inf)

        def quantile(probability: Floats) -> Floats:
            # Most cells are found without a search, by a guide table (Chen and Asau, AIIE Trans. 6 (1974) 163).
            slots = 2 ** min(probability.size.bit_length(), _GUIDE_BITS)
            guide = np.searchsorted(tops, np.arange(slots + 1) / slots * cumulative[-1], "right")

            def some(values: Sequence[Floats]) -> list[Floats]:
                target, cell = values[0] * cumulative[-1], guide[(values[0] * slots).astype(int)]
                beyond = np.flatnonzero(tops[cell] <= target)
                cell[beyond] = np.searchsorted(tops, target[beyond], "right")
                share, tilt = (target - cumulative[cell]) / masses[cell], tilts[cell]
                position = 2 * share / (1 - tilt + np.sqrt((1 - tilt) ** 2 + 4 * tilt * share) + TINY)
                return [starts[cell] + np.minimum(position, 1) * widths[cell]]

            return in_chunks(some, [probability.ravel()], 1)[0].reshape(probability.shape)

        return quantile

    @cached_property
    def _cumulative(self) -> Evaluator:
        return Evaluator(self.density.fraction(constant(self.density.observable.lower), stream(self._name)))

    def conditional_quantiles(self, probability: Floats, values: Values) -> Floats:
        """The inverse of the distribution function by bisection, where each event has a density of its own."""
        ends = np.clip([self.density.observable.lower, self.density.observable.upper], -_DECADES[-1], _DECADES[-1])
        # Bisecting in asinh x reaches any scale on an open range.
        warp, unwarp = (np.arcsinh, np.sinh) if self._is_open else (np.positive, np.positive)

        def is_before(x: Floats) -> Floats:
            return self._cumulative({**values, self._name: unwarp(x)}) < probability

        low, high = (np.full(probability.shape, warp(end)) for end in ends)
        low, high = bisect(is_before, low, high, _HALVINGS[self._is_open])
        return unwarp((low + high) / 2)


def quadrature_for(
    cases: Cases, ranges: Ranges, order: int, least: int, marks: Sequence[float] = ()
) -> tuple[Floats, Floats]:
    """One rule of few nodes that integrates all these densities, in `least` or more panels a range, cut at `marks`."""
    edges = [_coarse_edges(cases, low, high, order, least) for low, high in sorted(ranges)]
    edges = [np.union1d(cuts, np.clip(marks, cuts[0], cuts[-1])) for cuts in edges]
    nodes, weights = np.hstack([np.reshape(gauss_rule(cuts[:-1], cuts[1:], order), (2, -1)) for cuts in edges])
    return nodes, weights


def _resolve(edges: Floats, cases: Cases, order: int, tolerance: float) -> bool:
    """Whether a finer rule agrees on each panel, and finds all of each density, so that no narrow peak is missed."""
    error = np.zeros(len(edges) - 1)
    for pdf, values in cases:
        finer = pdf.masses(edges[:-1], edges[1:], values)
        if not abs(finer.sum() - 1) < tolerance / 10:
            return False
        error += np.abs(pdf.masses(edges[:-1], edges[1:], values, order) - finer)
    return bool(error.max() < tolerance / 10)


def _coarse_edges(cases: Cases, low: float, high: float, order: int, least: int) -> Floats:
    """As few of the densities' fine edges as a rule of this order needs. Panels here count in those edges."""
    tolerance = 10.0 ** -(order + 1)
    if np.isfinite(high - low) and _resolve(even := np.linspace(low, high, least + 1), cases, order, tolerance):
        return even
    fine = np.unique(np.concatenate([pdf.edges(low, high, values) for pdf, values in cases]))
    even = np.linspace(fine[0], fine[-1], least + 1)
    fine = np.union1d(fine, even)
    cumulative = [np.append(0, np.cumsum(pdf.masses(fine[:-1], fine[1:], values))) for pdf, values in cases]

    def halved(panels: Panels) -> Panels:
        first, last = panels.starts, panels.starts + panels.widths
        middle = np.clip(np.searchsorted(fine, (fine[first] + fine[last]) / 2), first + 1, last - 1)
        return Panels.joined([panels._replace(widths=middle - first), Panels(middle, last - middle, panels.owners)])

    edges, refinement = [fine[-1:]], Refinement(Panels.between(np.searchsorted(fine, even)), halved, np.inf)
    for panels in refinement:
        first, last = panels.starts, panels.starts + panels.widths
        error = sum(
            np.abs(pdf.masses(fine[first], fine[last], values, order) - (exact[last] - exact[first]))
            for (pdf, values), exact in zip(cases, cumulative, strict=True)
        )
        edges.append(fine[first[refinement.settle((panels.widths > 1) & (error > tolerance))]])
    return np.sort(np.concatenate(edges))
