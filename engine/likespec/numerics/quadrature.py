"""Gauss-Legendre quadrature on panels that are split until the integrand is resolved."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from likespec.arrays import Floats

ORDER = 16
_roots, _weights = legendre.leggauss(ORDER)
NODES, WEIGHTS = (_roots + 1) / 2, _weights / 2
# The mean over a panel and its two highest Legendre coefficients. These bound the error of a rule of half the
# order, so a smooth integrand ends up far more accurate than the tolerance, and a step about as accurate.
PROBES = np.vstack([WEIGHTS, (legendre.legvander(_roots, ORDER - 1)[:, -2:] * (2 * ORDER - 2) * WEIGHTS[:, None]).T])
_TOLERANCE = 1e-8
_SPLIT = 4
_MOST_ROUNDS = 40
_MOST_PANELS = 2048

EVEN_EDGES = np.linspace(0, 1, 5)
_near_end = np.array([0, 1e-6, 1e-4, 2e-3, 0.012, 0.04, 0.1, 0.18, 0.28, 0.39])
GRADED_EDGES = np.concatenate([_near_end, [0.5], 1 - _near_end[::-1]])  # sees a narrow peak at either end

Integrands = Callable[[Floats], Sequence[Any]]


def integrate(integrands: Integrands, edges: Floats) -> tuple[list[Any], Floats]:
    """Integrate functions between the outer `edges`, on panels that resolve the first of them.

    `integrands` takes a list of points and gives arrays whose first axis runs over them. Returns the integrals, which
    are NaN where the accuracy could not be reached, and the edges of the final panels.
    """
    starts, widths = edges[:-1], np.diff(edges)
    totals: list[Any] = []
    accepted = [edges[-1:]]
    magnitude: Any = 0.0
    for rounds_left in range(_MOST_ROUNDS, -1, -1):
        values = integrands((starts[:, None] + widths[:, None] * NODES).ravel())
        guide = np.abs(PROBES @ values[0].reshape(len(starts), ORDER, -1)) * widths[:, None, None]
        rough = guide[:, 1] + guide[:, 2] > _TOLERANCE * (magnitude + guide[:, 0].sum(axis=0)) + 1e-300
        split = rough.any(axis=1)
        exhausted = not rounds_left or split.sum() * _SPLIT > _MOST_PANELS
        if exhausted:
            split[:] = False
        weights = (np.where(split, 0, widths)[:, None] * WEIGHTS).ravel()
        areas = [(weights @ value.reshape(len(weights), -1)).reshape(value.shape[1:]) for value in values]
        totals = [total + area for total, area in zip(totals, areas, strict=True)] if totals else areas
        accepted.append(starts[~split])
        if exhausted:
            totals[0] = np.where(rough.any(axis=0).reshape(totals[0].shape), np.nan, totals[0])
        if not split.any():
            break
        magnitude = magnitude + guide[~split, 0].sum(axis=0)
        widths = np.repeat(widths[split] / _SPLIT, _SPLIT)
        starts = (starts[split, None] + widths.reshape(-1, _SPLIT) * np.arange(_SPLIT)).ravel()
    return [total[()] for total in totals], np.sort(np.concatenate(accepted))
