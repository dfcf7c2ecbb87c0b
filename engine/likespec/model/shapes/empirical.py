"""Shapes taken from data: histograms and kernel estimates."""

import math

import numpy as np

from likespec.arrays import Floats
from likespec.model.shapes.density import Hs3
from likespec.model.shapes.lookup import FixedTable, TabulatedDensity
from likespec.model.shapes.piecewise import Piecewise, resolve

_REACH = 24  # bandwidths, beyond which a kernel is below what a table keeps
_BEYOND_NEAREST = 10  # bandwidths, in quadrature; cells further off add e⁻⁵⁰ of the nearest one
_CELLS = 4  # in a bandwidth, so that the series of each is short
_TERMS = 22  # of a cell's series, which then holds out to that reach
_BLOCK = 2048  # points at a time, which bounds the memory
_MOST_PANELS = 500_000  # a hundred for each of the separate peaks that a spec may have


class Histogram(TabulatedDensity, kind="histogram"):
    proportional_to = "content / width of the bin that holds x"
    positive = ()
    hs3 = Hs3("histogram_dist")

    def tabulate(self) -> FixedTable:
        return FixedTable(Piecewise(self.knots(), (self.arguments["contents"] / np.diff(self.knots()))[:, None]))

    def knots(self) -> Floats:
        return self.arguments["edges"]


class KernelEstimate(TabulatedDensity, kind="kde"):
    """The mirroring is Schuster's (1985)."""

    proportional_to = "Σ_i w_i exp(−(x − x_i)²/(2 bandwidth²)),  mirrored at the ends of the range"
    positive = ()
    hs3 = None

    @property
    def may_be_negative(self) -> bool:  # type: ignore[override]
        return bool((self.arguments["weights"] < 0).any())

    def knots(self) -> Floats:
        """Every second bandwidth, wherever there are events near."""
        events, step = self.arguments["events"], 2 * self.arguments["bandwidth"]
        occupied = np.unique(np.round((events - events[0]) / step))
        grid = events[0] + step * np.unique(occupied[:, None] + np.arange(-_REACH // 2, _REACH // 2 + 1))
        return np.unique(grid.clip(self.observable.lower, self.observable.upper))

    def tabulate(self) -> FixedTable:
        events, weights, bandwidth = (self.arguments[name] for name in ("events", "weights", "bandwidth"))
        images = [(events, weights)]
        for end in (self.observable.lower, self.observable.upper):
            near = np.abs(events - end) < _REACH * bandwidth
            images.append((2 * end - events[near], weights[near]))
        places, weights = (np.concatenate(column) for column in zip(*images, strict=True))
        total = _KernelSum((places - events[0]) / bandwidth, weights)
        edges, _, values = resolve(lambda x: total((x - events[0]) / bandwidth), self.knots(), _MOST_PANELS)
        return FixedTable(Piecewise(edges, values))


class _KernelSum:
    """Σ w exp(−(z − place)²/2), from the Taylor series of narrow cells of events (Greengard and Strain 1991)."""

    def __init__(self, places: Floats, weights: Floats) -> None:
        self._centres, cell = np.unique(np.round(_CELLS * places) / _CELLS, return_inverse=True)
        offsets = places - self._centres[cell]
        term = weights * np.exp(-0.5 * offsets**2)
        self._moments = []
        for power in range(_TERMS):
            self._moments.append(np.bincount(cell, term) / math.factorial(power))
            term = term * offsets

    def __call__(self, z: Floats) -> Floats:
        return np.concatenate([self._block(z[start : start + _BLOCK]) for start in range(0, len(z), _BLOCK)])

    def _block(self, z: Floats) -> Floats:
        centres = self._centres
        above = np.searchsorted(centres, z)
        nearest = np.minimum(*(np.abs(z - centres.take(side, mode="clip")) for side in (above - 1, above)))
        reach = np.hypot(np.minimum(nearest, _REACH), _BEYOND_NEAREST)
        first, last = np.searchsorted(centres, [z - reach, z + reach])
        point = np.repeat(np.arange(len(z)), last - first)
        cell = np.arange(len(point)) + (last - np.cumsum(last - first))[point]
        distance = z[point] - centres[cell]
        series = np.zeros(len(point))
        for moment in reversed(self._moments):
            series = series * distance + moment[cell]
        return np.bincount(point, series * np.exp(-0.5 * distance**2), len(z)).astype(float)
