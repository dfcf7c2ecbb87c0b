"""The size of a channel's weights, Σw²/Σw: the variance of a weighted count for each unit of its expectation."""

import numpy as np

from likespec.arrays import Floats

_LEAST_ENTRIES = 10  # effective ones, (Σw)²/Σw², from which a size is taken


def weight_sizes(sums: Floats, squares: Floats) -> Floats:
    """For each bin. Bins that are sparse, empty or negative are pooled with their neighbours."""
    starts, total, variance = [0], 0.0, 0.0
    for end, (count, square) in enumerate(zip(sums.tolist(), squares.tolist(), strict=True), 1):
        total, variance = total + count, variance + square
        if total > 0 and total * total >= _LEAST_ENTRIES * variance:
            starts.append(end)
            total = variance = 0.0
    starts = starts[:-1] or [0]  # what is left at the end joins the last pool
    totals, variances = np.abs(np.add.reduceat(sums, starts)), np.add.reduceat(squares, starts)
    sizes = np.divide(variances, totals, out=np.ones(len(starts)), where=totals * variances > 0)
    return np.repeat(sizes, np.diff([*starts, len(sums)]))


def sizes_along(values: Floats, weights: Floats, squares: Floats) -> tuple[Floats, Floats]:
    """For events: the inner edges of slices of one observable that hold equally many, and the size in each."""
    edges = np.quantile(values, np.linspace(0, 1, int(np.cbrt(len(values))) + 1)[1:-1])
    slots = np.searchsorted(edges, values)
    return edges, weight_sizes(*(np.bincount(slots, terms, len(edges) + 1) for terms in (weights, squares)))
