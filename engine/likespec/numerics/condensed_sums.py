"""Sums Σ_i a_i f(z_i) over very many points, for any smooth f, as sums over a few nodes.

If polynomials on equal panels match f, the sum is Σ W f(node) with W[p, n] = Σ_i a_i Lₙ(z_i), where L are the Lagrange
polynomials of the panel p. The weights are made from the moments of the points in much narrower cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from likespec.arrays import Floats
from likespec.numerics.chunks import chunks_of

PANELS = (32, 128, 1024)  # to try in turn
_CELLS, _POWERS = 8192, 5  # what the finest panels match, so many powers match far better in such a cell
_CELL_NODES = (1 + chebyshev.chebpts1(_POWERS)) / 2
_NODES = chebyshev.chebpts2(16)  # in a panel. They include its ends, so that no step hides there
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_TOLERANCE = 1e-8  # on the last two terms of the series, relative to the sum of |a f|
_LEAST_GAIN = 4  # times fewer nodes than points
_CHUNK = 8 * _CELLS


class Condensed(NamedTuple):
    nodes: Floats
    weights: Floats  # (sets of a, nodes)
    sizes: Floats  # about Σ|a| in each panel, as (sets of a, panels)

    def matches(self, values: Floats, which: Sequence[int]) -> bool:
        """Whether it serves for functions with these `values` at the nodes, each with one of the sets of a."""
        by_panel, sizes = values.reshape(len(values), -1, len(_NODES)), self.sizes[which]
        series = np.abs(by_panel @ _TO_SERIES[[0, -2, -1]].T)
        return bool(
            (np.vecdot(sizes, series[..., 1] + series[..., 2]) < _TOLERANCE * np.vecdot(sizes, series[..., 0])).all()
        )


def condensed(z: Floats, factors: Sequence[Floats], weights: Floats) -> list[Condensed]:
    """For each a = factor × weights, from the fewest nodes to the most that are worthwhile."""
    levels = [panels for panels in PANELS if _LEAST_GAIN * panels * len(_NODES) < len(z)]
    low, span = z.min(), np.ptp(z)
    if not (levels and 0 < span < np.inf):
        return []
    moments = np.zeros((len(factors), _POWERS, _CELLS))
    for some in chunks_of(len(z), _CHUNK):
        place = (z[some] - low) * (_CELLS / span)
        cell = np.minimum(place.astype(np.intp), _CELLS - 1)
        place -= cell
        for by_power, factor in zip(moments, factors, strict=True):
            term = factor[some] * weights[some]
            for total in by_power:
                total += np.bincount(cell, term, _CELLS)
                term *= place
    at_cell_nodes = moments.mT @ np.linalg.inv(polynomial.polyvander(_CELL_NODES, _POWERS - 1))
    return [_on_panels(at_cell_nodes.reshape(len(factors), panels, -1), low, span / panels) for panels in levels]


def _on_panels(fine: Floats, low: float, width: float) -> Condensed:
    """`fine` are the weights of the cells' nodes, as (sets of a, panels, nodes of its cells)."""
    cells, sizes = fine.shape[2] // _POWERS, np.abs(fine).sum(axis=2)
    places = (np.arange(cells)[:, None] + _CELL_NODES).ravel() * (2 / cells) - 1
    used = np.flatnonzero(sizes.any(axis=0))
    weights = fine[:, used] @ (chebyshev.chebvander(places, len(_NODES) - 1) @ _TO_SERIES)
    nodes = low + width * (used[:, None] + (1 + _NODES) / 2)
    return Condensed(nodes.ravel(), weights.reshape(len(fine), -1), sizes[:, used])
