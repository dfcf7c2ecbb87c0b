"""The paths on which values at scattered points, interpolated linearly over their triangles, cross zero."""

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


def bending(points: Floats, triangles: Indices, heights: Floats) -> float:
    """How far the heights are from a plane near their zeros, whatever their scale.

    Each corner of a triangle that holds a zero adds the variance of the gradients around it, over their mean square.
    """
    triangles = triangles[~np.isnan(heights[triangles]).any(axis=1)]
    places, values = (points / np.ptp(points, axis=0))[triangles], heights[triangles]
    gradients = np.linalg.solve(places[:, 1:] - places[:, :1], (values[:, 1:] - values[:, :1])[..., None])[..., 0]
    near = np.unique(triangles[(values < 0).any(axis=1) & (values >= 0).any(axis=1)])
    terms = np.ones(len(gradients)), *gradients.T, (gradients**2).sum(axis=1)
    count, x, y, squares = (np.bincount(triangles.ravel(), term.repeat(3), len(points))[near] for term in terms)
    return float(np.sum(1 - (x**2 + y**2) / (count * squares)))


def level_paths(points: Floats, triangles: Indices, heights: Floats) -> list[Floats]:
    """A closed path repeats its first point. Others end at the rim, or at a triangle with a height of NaN."""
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
            below, above = np.array(edges).T
            shares = heights[below] / (heights[below] - heights[above])
            paths.append(points[below] + shares[:, None] * (points[above] - points[below]))
    return paths
