"""Exclusion contours: curves through the points of the reported paths, and the band between two of them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.tri import Triangulation
from scipy.interpolate import PchipInterpolator

from likespec.arrays import Floats, Mask
from likespec.numerics.level_paths import crossed_edges, on_edges
from likespec.report.exclusion_contours import Contours, Plane
from likespec.report.figures.canvas import RED, YELLOW, Entry
from likespec.report.figures.panels import legend_with_room
from likespec.report.tables import percent

_STEPS = 8  # of a curve, from one point of a path to the next
_SAME = 1e-9  # of the plane's size


def draw_exclusion(axes: Axes, plane: Plane, contours: Contours, p_values: Floats, alpha: float) -> None:
    """`p_values` has the observed one and the five of the band, at each point of the plane."""

    def lines(paths: Sequence[Sequence[Sequence[float]]], label: str, **style: object) -> list[Entry]:
        curves = (plane.outward(_curve(plane.inward(np.array(path)), plane)) for path in paths)
        return [(axes.plot(*curve.T, **style)[0], label) for curve in curves][:1]  # type: ignore[arg-type]

    def region(rings: Sequence[Floats], label: str, **style: Any) -> list[Entry]:
        outline = Path.make_compound_path(*(Path(plane.outward(ring), closed=True) for ring in rings))
        return [(axes.add_patch(PathPatch(outline, linewidth=0, **style)), label)] if rings else []

    limits, heights = (axes.get_xlim(), axes.get_ylim()), np.where(p_values == alpha, 1, np.sign(p_values - alpha)).T
    # A region and its holes turn in opposite senses, so the one less the other is the two in opposite senses.
    wide, narrow = (_outlines(axes, plane, heights[1 + at], contours.expected[at]) for at in (1, 3))
    entries = lines(contours.observed, f"Observed {percent(1 - alpha)} CL", color=RED, linewidth=2.2, zorder=3)
    entries += lines(contours.expected[2], "Expected", color="black", linestyle="--")
    entries += region([*wide, *(ring[::-1] for ring in narrow)], "Expected ± 1σ", facecolor=YELLOW, zorder=0.5)
    entries += region(_outlines(axes, plane, heights[0], contours.observed), "Excluded", facecolor="0.9", zorder=0.4)
    (nodes,) = axes.plot(*plane.outward(plane.places).T, ".", color="0.55", markersize=3, zorder=1)
    axes.set(xlim=limits[0], ylim=limits[1])
    legend_with_room(axes, [*entries, (nodes, "Tested points")])


def _curve(points: Floats, plane: Plane) -> Floats:
    """A monotone cubic in the length along the path, which stays within the box of each of its steps."""
    steps = np.linalg.norm(np.diff(points, axis=0) / np.ptp(plane.places, axis=0), axis=1)
    points, lengths = points[np.r_[True, steps > _SAME]], np.r_[0, np.cumsum(steps[steps > _SAME])]
    if len(points) < 3:
        return points
    fine = np.append(np.linspace(lengths[:-1], lengths[1:], _STEPS, endpoint=False, axis=1), lengths[-1])
    return PchipInterpolator(lengths, points)(fine)


def _outlines(axes: Axes, plane: Plane, heights: Floats, paths: Sequence[Sequence[Sequence[float]]]) -> list[Floats]:
    """Of the region in which the heights are −1 and not 1: along its paths as curves, and straight along the rim."""
    triangles = plane.triangles[~np.isnan(heights[plane.triangles]).any(axis=1)]
    if not len(triangles) or (lowest := heights[triangles].min()) >= 0:
        return []
    x, y = plane.places.T
    filled = axes.tricontourf(Triangulation(x, y, triangles), np.nan_to_num(heights), [lowest - 1, 0])
    filled.remove()
    # That outline halves each edge that it crosses, and the paths tell where it really does.
    crossed, rings = crossed_edges(plane.triangles, heights), []
    middles = np.vstack([np.empty((0, 2)), *(on_edges(plane.places, edges, 0.5) for edges in crossed)])
    points = np.vstack([np.empty((0, 2)), *(plane.inward(np.array(path)) for path in paths)])
    is_inner = np.array([0 < at < len(edges) - 1 for edges in crossed for at in range(len(edges))], dtype=bool)
    for polygon in filled.get_paths()[0].to_polygons():
        ring = np.array(polygon)[:-1]
        is_same = np.abs((ring[:, None] - middles) / np.ptp(plane.places, axis=0)).max(axis=2) < _SAME
        vertices, among = np.nonzero(is_same)
        ring[vertices] = points[among]
        rings.append(_rounded(ring, ~is_same[:, is_inner].any(axis=1), plane))
    return rings


def _rounded(ring: Floats, is_corner: Mask, plane: Plane) -> Floats:
    first = int(is_corner.argmax())
    ring, corners = np.roll(ring, -first, axis=0), [0, *np.flatnonzero(np.roll(is_corner, -first))[1:], len(ring)]
    closed = np.vstack([ring, ring[:1]])
    return np.vstack([_curve(closed[start : end + 1], plane) for start, end in itertools.pairwise(corners)])
