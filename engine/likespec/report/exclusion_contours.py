"""Where a p-value crosses its threshold on the plane of a sweep. Results and figures show the same paths."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import boxcox, ndtr, ndtri

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.crossings import Crossings, Splines
from likespec.numerics.level_paths import crossed_edges, on_edges, triangles_of
from likespec.report.gallery import Headline

_PULLS = np.linspace(-4, 4, 81)  # of the data above the background, in standard deviations
_POWERS = np.linspace(0, 1, 11)  # from the logarithm of the signal to itself
_SQUARES = np.linspace(0, 0.8, 17)  # the share of the signal that goes as the significance squared: a small background
_GROWTHS = (0, 0.1, 0.2, 0.3, 0.45)  # of ln signal with the significance: an uncertain efficiency
_RIVALS = 10  # the next best transforms, whose crossings show how well the best is determined
_EDGES_TO_CHOOSE = 32
_BLIND = 1 - 1e-6  # a p-value above it tells only that there is next to no signal
_LOGARITHMIC_FROM = 10  # the ratio of an axis's ends

At = Mapping[str, float | str]
Paths = list[list[list[float]]]


@dataclass(frozen=True)
class Contours:
    coordinates: list[str]  # the names of x and y
    observed: Paths
    expected: list[Paths]  # from −2σ to +2σ
    error: float | None = None  # of their points, as a share of the step between two points of the sweep


def coordinates_of(points: Sequence[At]) -> dict[str, list[Any]]:
    """The numbers that change along the sweep."""
    columns = {name: [point.get(name) for point in points] for name in points[0]}
    return {
        name: column
        for name, column in columns.items()
        if all(isinstance(value, int | float) for value in column) and len(set(column)) > 1
    }


def is_plane(coordinates: Mapping[str, list[Any]]) -> bool:
    return len(coordinates) == 2 and len(set(places := list(zip(*coordinates.values(), strict=True)))) == len(places)


class Plane(NamedTuple):
    """The points of a sweep as they are interpolated: in the logarithm along an axis that `is_log`."""

    places: Floats
    is_log: Mask
    triangles: Indices

    def inward(self, points: Floats) -> Floats:
        return np.log(points, where=self.is_log, out=points.astype(float))

    def outward(self, points: Floats) -> Floats:
        return np.exp(points, where=self.is_log, out=points.astype(float))


def plane_of(coordinates: Mapping[str, list[Any]]) -> Plane:
    places = np.array(list(coordinates.values()), dtype=float).T
    is_log = np.array([is_logarithmic(np.unique(axis)) for axis in places.T])
    places[:, is_log] = np.log(places[:, is_log])
    return Plane(places, is_log, triangles_of(places) if np.isfinite(places).all() else np.empty((0, 3), dtype=int))


def _significances(p: Floats, median: Floats, near: Indices, alpha: float) -> Floats:
    """The z for which CLs = Φ(k − z)/Φ(k), with the data k above the background, over that on the contour.

    One k serves all points: that for which z agrees best, `near` the contour, with the z of the `median` CLs.
    An observed k may count as z where it is more, since a statistic for limits is 0 below the best fit.
    """

    def solved(cls: Floats | float, k: Floats | float, is_capped: bool) -> Floats:
        cls = np.clip(cls, np.min(p, where=p > 0, initial=alpha / 2), _BLIND)
        return np.fmin(k - ndtri(cls * ndtr(k)), ndtri(0.5 / np.maximum(cls, 0.5)) if is_capped else np.inf)

    tried = np.array([solved(p[near], _PULLS[:, None], is_capped) for is_capped in (False, True)])
    capped, k = divmod(int(np.abs(np.log(tried / solved(median[near], 0, False))).sum(axis=2).argmin()), len(_PULLS))
    return solved(p, _PULLS[k], bool(capped)) / solved(alpha, _PULLS[k], bool(capped))


def _crossings(plane: Plane, edges: Indices, p: Floats, median: Floats, alpha: float) -> Crossings:
    """The signal is smooth in the plane where a p-value is not, but only the significance is known at each point.

    So of the ways in which that may follow from the signal, the one is taken with which the splines predict best.
    """
    is_known = (p > 0) & (p < _BLIND)
    is_known = is_known if is_known.any() else ~np.isnan(p)
    ends = np.unique(edges)
    significances = _significances(p, median, ends[is_known[ends]], alpha)
    steps = np.abs(plane.places[plane.triangles] - plane.places[np.roll(plane.triangles, 1, axis=1)]).reshape(-1, 2)
    places = plane.places / [np.median(step[step > 0]) for step in steps.T]

    def under(transforms: Floats, some: Indices) -> Crossings:
        splines, (growth, square, power) = Splines(places, some, is_known), transforms.T
        z = significances[splines.used, None]
        return splines.crossings(-boxcox(z * (1 - square + square * z) * np.exp(growth * (z - 1)), power))

    # Too few points to tell the transforms apart leave the first: a power law if an axis suggests one, or else a line.
    every = np.array(list(itertools.product(_GROWTHS, _SQUARES, _POWERS if plane.is_log.any() else _POWERS[::-1])))
    misses = under(every, edges[:: 1 + len(edges) // _EDGES_TO_CHOOSE]).errors.mean(axis=0)
    shares, errors = under(every[np.argsort(misses, kind="stable")[: 1 + _RIVALS]], edges)
    return Crossings(shares[:, 0], np.maximum(errors[:, 0], np.abs(shares - shares[:, :1]).max(axis=1)))


def exclusion_contours(coordinates: Mapping[str, list[Any]], headlines: Sequence[Headline | None]) -> Contours | None:
    """A point that failed has no headline, and no path comes near it."""
    first = next(filter(None, headlines), None)
    if first is None or (alpha := first.excluded_below) is None or first.expected is None:
        return None
    if not len((plane := plane_of(coordinates)).triangles):
        return None
    unknown = [np.nan] * (1 + len(first.expected))
    p_values = np.array([[h.observed, *(h.expected or ())] if h else unknown for h in headlines], dtype=float)
    contours: list[Paths] = []
    errors: list[float] = []
    for p in p_values.T:
        paths = crossed_edges(plane.triangles, p - alpha)
        if not paths:
            contours.append([])
            continue
        edges, order = np.unique(np.vstack(paths), axis=0, return_inverse=True)
        found = _crossings(plane, edges, p, p_values[:, 1 + len(first.expected) // 2], alpha)
        points = plane.outward(on_edges(plane.places, edges, found.shares))[order.ravel()]
        contours.append(
            [part.tolist() for part in np.split(points, np.cumsum([len(path) for path in paths[:-1]], dtype=int))]
        )
        errors.extend(found.errors)
    error = float(np.sqrt(np.mean(np.square(errors)))) if errors else None
    return Contours(list(coordinates), contours[0], contours[1:], error)


def is_logarithmic(values: Floats) -> bool:
    """Whether these rising values are spaced more evenly in their logarithm."""
    if len(values) < 3 or not 0 < _LOGARITHMIC_FROM * values[0] <= values[-1]:
        return False
    plain, logarithmic = (np.diff(axis) for axis in (values, np.log(values)))
    return bool(logarithmic.std() / logarithmic.mean() < plain.std() / plain.mean())
