"""Where a p-value crosses its threshold on the plane of a sweep. Results and figures show the same paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from likespec.arrays import Floats, Indices, Mask
from likespec.numerics.level_paths import level_paths, triangles_of
from likespec.report.gallery import Headline

_LOGARITHMIC_FROM = 10  # the ratio of an axis's ends

At = Mapping[str, float | str]
Paths = list[list[list[float]]]


@dataclass(frozen=True)
class Contours:
    coordinates: list[str]  # the names of x and y
    observed: Paths
    expected: list[Paths]  # from −2σ to +2σ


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


def heights_of(p: Floats, alpha: float) -> Floats:
    """As a two-sided significance, CLs is nearly proportional to the signal. A 0 counts as the least above it."""
    return ndtri(np.maximum(p, np.min(p, where=p > 0, initial=alpha / 2)) / 2) - ndtri(alpha / 2)


def exclusion_contours(coordinates: Mapping[str, list[Any]], headlines: Sequence[Headline | None]) -> Contours | None:
    """A point that failed has no headline, and no path comes near it."""
    first = next(filter(None, headlines), None)
    if first is None or (alpha := first.excluded_below) is None or first.expected is None:
        return None
    if not len((plane := plane_of(coordinates)).triangles):
        return None
    unknown = [np.nan] * (1 + len(first.expected))
    p_values = np.array([[h.observed, *(h.expected or ())] if h else unknown for h in headlines], dtype=float)
    observed, *expected = (
        [plane.outward(path).tolist() for path in level_paths(plane.places, plane.triangles, heights_of(p, alpha))]
        for p in p_values.T
    )
    return Contours(list(coordinates), observed, expected)


def is_logarithmic(values: Floats) -> bool:
    """Whether these rising values are spaced more evenly in their logarithm."""
    if len(values) < 3 or not 0 < _LOGARITHMIC_FROM * values[0] <= values[-1]:
        return False
    plain, logarithmic = (np.diff(axis) for axis in (values, np.log(values)))
    return bool(logarithmic.std() / logarithmic.mean() < plain.std() / plain.mean())
