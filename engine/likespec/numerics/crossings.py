"""Where values at scattered points of a plane cross zero along some edges, by splines through the nearest points."""

from typing import NamedTuple

import numpy as np

from likespec.arrays import Floats, Indices, Mask

_NEIGHBOURS, _LEFT_OUT = 30, 4  # points of a spline, and the nearest of those, on which it is tested
_SHARES = np.linspace(0, 1, 33)  # of an edge, between which a spline is as good as straight
_SINGULAR = 1e-11
_ANYWHERE = 0.5  # the error of a crossing of which only the edge is known


class Crossings(NamedTuple):
    """As (edges, sets of heights)."""

    shares: Floats  # of the way along each edge
    errors: Floats  # as shares too: by how much the spline misses the nearest points if it is not told them


class Splines:
    """For each edge, Σ cᵢ |x − xᵢ|⁵ plus a quadratic, through the nearest of the points whose values are `known`.

    An edge runs from a point below zero to one that is not. The points should be about as dense along x as along y.
    """

    def __init__(self, points: Floats, edges: Indices, known: Mask) -> None:
        from scipy.spatial import KDTree

        middles, usable = points[edges].mean(axis=1), np.flatnonzero(known)
        count = min(_NEIGHBOURS, len(usable))
        near = usable[KDTree(points[usable]).query(middles, 1 + np.arange(count))[1]]
        self.used, ranks = np.unique(np.hstack([edges, near]), return_inverse=True)
        self._ends, self._near = np.split(ranks.reshape(len(edges), -1), [2], axis=1)
        nodes, along = points[near] - middles[:, None], (_SHARES[:, None] - 0.5) * np.diff(points[edges], axis=1)
        size = np.abs(np.hstack([nodes, along])).max(axis=(1, 2), keepdims=True)
        rows = _basis(nodes / size, nodes / size)
        system = np.block([[rows], [rows[:, :, count:].mT, np.zeros((len(edges), 6, 6))]])
        inverse, basis = np.linalg.pinv(system, _SINGULAR, hermitian=True), _basis(along / size, nodes / size)
        weights, inverse = basis @ inverse, inverse[:, :, :count]
        self._along = weights[:, :, :count]
        # Rippa's formula. A point without which the quadratic is not determined has 0 on the diagonal.
        diagonal = np.einsum("eii->ei", inverse[:, :count])[:, :_LEFT_OUT, None]
        self._misses = inverse[:, : diagonal.shape[1]] / np.where(np.abs(diagonal) > _SINGULAR**0.5, diagonal, np.nan)
        # Beyond its points a spline misses by more than among them, in the ratio of its power function.
        power = np.abs(np.vecdot(weights, basis)) * np.abs(diagonal).mean(axis=1)
        self._remoteness = np.sqrt(np.maximum(power, 1))

    def crossings(self, heights: Floats) -> Crossings:
        """Of heights as (points that are `used`, sets). Where a spline does not cross, a straight line does."""
        near = heights[self._near]
        curve = self._along @ near
        is_crossed = (curve[:, 0] < 0) & (curve[:, -1] >= 0)
        curve = np.where(is_crossed[:, None], curve, np.column_stack([1 - _SHARES, _SHARES]) @ heights[self._ends])
        after = (curve >= 0).argmax(axis=1)
        low, high = (np.take_along_axis(curve, at[:, None], axis=1)[:, 0] for at in (after - 1, after))
        slopes = (high - low) / _SHARES[1]
        misses = np.abs(self._misses @ near).mean(axis=1) * np.take_along_axis(self._remoteness, after, axis=1)
        errors = np.where(is_crossed, misses / slopes, np.nan)
        return Crossings(_SHARES[after] - high / slopes, np.fmin(errors, _ANYWHERE))


def _basis(places: Floats, nodes: Floats) -> Floats:
    x, y = np.moveaxis(places, 2, 0)
    powers = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=2)
    return np.concatenate([np.linalg.norm(places[:, :, None] - nodes[:, None], axis=3) ** 5, powers], axis=2)
