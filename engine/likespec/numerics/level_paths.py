"""The paths on which values at scattered points cross zero, as the edges of their triangles that are crossed."""

import itertools
from collections import defaultdict

import numpy as np

from likespec.arrays import Floats, Indices

_SLIVER = 1e-12  # of the unit square; rounding makes such triangles out of points in a line

Edge = tuple[int, int]  # a point below zero, and one that is not


def triangles_of(points: Floats) -> Indices:
    """Delaunay's, with both axes scaled to one length. There are none if the points lie in a line."""
    from scipy.spatial import Delaunay

    scaled = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    if np.linalg.matrix_rank(scaled - scaled[0], tol=_SLIVER**0.5) < 2:
        return np.empty((0, 3), dtype=int)
    triangles = Delaunay(scaled).simplices
    return triangles[np.abs(np.linalg.det(scaled[triangles[:, 1:]] - scaled[triangles[:, :1]])) > _SLIVER]


def crossed_edges(triangles: Indices, heights: Floats) -> list[Indices]:
    """Those of each path in turn. A closed one repeats its first; others end at the rim, or at a height of NaN."""
    neighbours: dict[Edge, list[Edge]] = defaultdict(list)
    is_below = heights < 0
    for corners in triangles[~np.isnan(heights[triangles]).any(axis=1)].tolist():
        if crossed := [(a, b) for a, b in itertools.permutations(corners, 2) if is_below[a] and not is_below[b]]:
            neighbours[crossed[0]].append(crossed[1])
            neighbours[crossed[1]].append(crossed[0])
    paths = []
    for start in sorted(neighbours, key=lambda edge: (len(neighbours[edge]), edge)):  # open ends come first
        edges = [start]
        while neighbours[edges[-1]]:
            edges.append(neighbours[edges[-1]].pop())
            neighbours[edges[-1]].remove(edges[-2])
        if len(edges) > 1:
            paths.append(np.array(edges))
    return paths


def on_edges(points: Floats, edges: Indices, shares: Floats | float) -> Floats:
    return points[edges[:, 0]] + np.reshape(shares, (-1, 1)) * (points[edges[:, 1]] - points[edges[:, 0]])
